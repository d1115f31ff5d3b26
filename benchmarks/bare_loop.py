"""The service's peers: a Kafka client in the shortest loop, with no group, commits or saved state.

`python -m benchmarks.bare_loop CLIENT ADDRESS PARTITIONS SETTING LABEL...` tags and learns with Vowpal Wabbit. Without
a setting it only passes each document's id on, as soon as it can.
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


def echo(value: bytes) -> bytes:
    return orjson.dumps({"id": orjson.loads(value)["id"]})


def kafka_python(address: str, partitions: int, answer: Answer, linger_ms: int) -> None:
    from kafka import KafkaConsumer, KafkaProducer, TopicPartition

    common = {"bootstrap_servers": address, "metrics_enabled": False}
    consumer = KafkaConsumer(**common, auto_offset_reset="earliest", fetch_max_wait_ms=10, max_poll_records=2000)
    producer = KafkaProducer(**common, linger_ms=linger_ms, batch_size=2**18)
    consumer.assign([TopicPartition("documents", number) for number in range(partitions)])
    while True:
        for source, records in consumer.poll(100).items():
            for record in records:
                producer.send("predictions", answer(record.value), partition=source.partition)


def librdkafka(address: str, partitions: int, answer: Answer, linger_ms: int) -> None:
    from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

    common = {"bootstrap.servers": address, "socket.nagle.disable": True}
    reading = {"enable.auto.commit": False, "fetch.wait.max.ms": 10, "fetch.queue.backoff.ms": 10}
    consumer = Consumer({**common, "group.id": "bare", **reading})
    producer = Producer({**common, "linger.ms": linger_ms})
    consumer.assign([TopicPartition("documents", number, OFFSET_BEGINNING) for number in range(partitions)])
    while True:
        for record in consumer.consume(1, 0.1) + consumer.consume(2000, 0):  # it waits for all that it is asked for
            producer.produce("predictions", answer(record.value() or b""), partition=record.partition() or 0)
        producer.poll(0)


LOOPS = {"kafka-python": kafka_python, "librdkafka": librdkafka}

if __name__ == "__main__":
    client, address, partitions, *model = sys.argv[1:]
    if model:
        LOOPS[client](address, int(partitions), answerer(model[0], model[1:]), linger_ms=5)
    else:
        LOOPS[client](address, int(partitions), echo, linger_ms=1)
