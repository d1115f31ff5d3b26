import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.Future;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** Apache Kafka's own producer, driven by lines of tab-separated words. It answers each with "ok". */
public class Producers {
    public static void main(String[] arguments) throws Exception {
        var lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        KafkaProducer<String, String> producer = null;
        List<Future<?>> sent = new ArrayList<>();
        for (String line; (line = lines.readLine()) != null; System.out.println("ok")) {
            String[] words = line.split("\t");
            switch (words[0]) {
                case "open" -> {
                    if (producer != null) producer.close();
                    var properties = new Properties();
                    for (int at = 1; at < words.length; at += 2) properties.put(words[at], words[at + 1]);
                    producer = new KafkaProducer<>(properties, new StringSerializer(), new StringSerializer());
                    if (properties.containsKey("transactional.id")) producer.initTransactions();
                }
                case "send" -> sent.add(producer.send(new ProducerRecord<>(words[1], 0, words[2], words[3])));
                case "flush" -> {
                    producer.flush();
                    for (var each : sent) each.get();
                    sent.clear();
                }
                case "begin" -> producer.beginTransaction();
                case "commit" -> producer.commitTransaction();
                case "abort" -> producer.abortTransaction();
                default -> throw new IllegalArgumentException(line);
            }
        }
    }
}
