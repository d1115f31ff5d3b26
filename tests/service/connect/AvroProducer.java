import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Properties;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.io.DecoderFactory;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;

/** Sends lines of a long key, a schema and a value, separated by tabs. Arguments: the topic, then NAME=VALUE. */
public class AvroProducer {
    public static void main(String[] arguments) throws Exception {
        var properties = new Properties();
        properties.put("key.serializer", "org.apache.kafka.common.serialization.LongSerializer");
        properties.put("value.serializer", "io.apicurio.registry.serde.avro.AvroKafkaSerializer");
        // The serializer remembers one schema for each topic, unless it is told to look again.
        properties.put("apicurio.registry.check-period-ms", "0");
        for (int i = 1; i < arguments.length; i++) {
            String[] setting = arguments[i].split("=", 2);
            properties.put(setting[0], setting[1]);
        }
        var lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        try (var producer = new KafkaProducer<Long, Object>(properties)) {
            for (String line; (line = lines.readLine()) != null; ) {
                String[] cells = line.split("\t");
                Schema schema = new Schema.Parser().parse(cells[1]);
                var decoder = DecoderFactory.get().jsonDecoder(schema, cells[2]);
                Object value = new GenericDatumReader<>(schema).read(null, decoder);
                producer.send(new ProducerRecord<>(arguments[0], Long.valueOf(cells[0]), value)).get();
            }
        }
    }
}
