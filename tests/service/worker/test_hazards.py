import pytest
from confluent_kafka import Producer

from tests.service.worker.corpus import documents


def test_expired_text_leaves_the_state_folder_of_a_quiet_worker(service, tmp_path):
    def on_disk():
        return any(b"confidential" in path.read_bytes() for path in (tmp_path / "state").glob("join*"))

    with service.running(join_window="1s") as status:
        service.send("documents", [{"text": "wheat"}])
        service.send("feedback", [{"id": "nobody", "labels": ["confidential"]}])
        status.until(on_disk)
        status.until(lambda: status.counters.unmatched_feedback and not on_disk())


@pytest.mark.slow
def test_a_batch_that_inflates_to_900_mb_is_a_dead_letter(service, client):
    topic, limit = service.names["documents_topic"], 10**9
    service.cluster.create(topic, 1, {})
    options = {"bootstrap.servers": service.broker.address, "compression.type": "zstd", "message.max.bytes": limit}
    producer = Producer(options)
    producer.produce(topic, b" " * 900_000_000, partition=0)
    assert not producer.flush(120)
    service.send("documents", documents(1))
    with service.running(client=client) as status:
        status.until(lambda: status.counters.predictions and status.counters.dead_letters)
    [(_, _, headers)] = service.records("dead_letters")
    assert dict(headers)["reason"].startswith(b"too large")
