"""The service's peer: a Kafka client and Vowpal Wabbit in the shortest loop, with no group, commits or durability.

Run as `python -m benchmarks.bare_loop CLIENT ADDRESS PARTITIONS SETTING LABEL...`.
"""

import sys
from collections.abc import Callable, Sequence

import orjson

from benchmarks.vowpal import features, workspace

Answer = Callable[[bytes], bytes]


def answerer(setting: str, labels: Sequence[str]) -> Answer:
    """One parse and one call a document: VW keeps the prediction that it made before it learned."""
    model, ids = workspace(setting, len(labels)), {label: place for place, label in enumerate(labels)}

    def answer(value: bytes) -> bytes:
        document = orjson.loads(value)
        numbers = ",".join(map(str, sorted(ids[label] for label in document["labels"])))
        example = model.parse(f"{numbers} {features(document['text'])}")
        model.learn(example)
        chosen = [labels[number] for number in example.get_multilabel_predictions()]
        model.finish_example(example)
        return orjson.dumps({"id": document["id"], "labels": chosen})

    return answer


def kafka_python(address: str, partitions: int, answer: Answer) -> None:
    from kafka import KafkaConsumer, KafkaProducer, TopicPartition

    common = {"bootstrap_servers": address, "metrics_enabled": False}
    consumer = KafkaConsumer(**common, auto_offset_reset="earliest", fetch_max_wait_ms=10, max_poll_records=2000)
    producer = KafkaProducer(**common, linger_ms=5, batch_size=2**18)
    consumer.assign([TopicPartition("documents", number) for number in range(partitions)])
    while True:
        for source, records in consumer.poll(100).items():
            for record in records:
                producer.send("predictions", answer(record.value), partition=source.partition)


def librdkafka(address: str, partitions: int, answer: Answer) -> None:
    from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

    common = {"bootstrap.servers": address, "socket.nagle.disable": True}
    consumer = Consumer({**common, "group.id": "bare", "enable.auto.commit": False, "fetch.wait.max.ms": 10})
    producer = Producer(common)
    consumer.assign([TopicPartition("documents", number, OFFSET_BEGINNING) for number in range(partitions)])
    while True:
        for record in consumer.consume(2000, 0.01):
            producer.produce("predictions", answer(record.value() or b""), partition=record.partition() or 0)
        producer.poll(0)


LOOPS = {"kafka-python": kafka_python, "librdkafka": librdkafka}

if __name__ == "__main__":
    client, address, partitions, setting, *labels = sys.argv[1:]
    LOOPS[client](address, int(partitions), answerer(setting, labels))
