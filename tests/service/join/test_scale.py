import json
from random import Random

import pytest

from consumers.kafka.port import Partition
from tests.service.brokers import eventually
from tests.service.faults.rig import Worker

WAITING, BATCH = 1_000_000, 2000


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_a_million_waiting_documents_add_under_200_mb_and_the_first_still_joins(broker, service, tmp_path):
    random = Random(0)
    texts = [" ".join(f"w{random.randrange(20_000)}" for _ in range(120)) for _ in range(BATCH)]
    options = broker.options() | service.names | {"client": "librdkafka", "http_port": 0, "checkpoint_interval": "1s"}
    partitions = [Partition(service.names["documents_topic"], number) for number in range(4)]
    service.cluster.create(service.names["documents_topic"], len(partitions), {})
    service.cluster.create(service.names["predictions_topic"], len(partitions), {})
    predictions = [Partition(service.names["predictions_topic"], each.number) for each in partitions]

    def answered():
        return sum(end for _, end in service.cluster.bounds(predictions).values())

    worker, reader, megabytes = Worker(tmp_path / "state", options).start(), service.cluster.reader(), []
    try:
        for partition in predictions:
            reader.start(partition, 0)  # the embedded broker makes room only for what has been read
        for first in range(0, WAITING, BATCH):
            values = [json.dumps({"id": f"d{first + row}", "text": text}).encode() for row, text in enumerate(texts)]
            service.send("documents", values, partition=first // BATCH % len(partitions))
            eventually(lambda first=first: not reader.poll(0, 100_000) and answered() > first - 2 * BATCH, 120)
            megabytes += [worker.resources()[0]] if first >= 2 * BATCH else []
        service.send("feedback", [{"id": "d0", "labels": ["found"]}])
        eventually(lambda: worker.model().labels == ["found"], 120, every=0.5)
    finally:
        reader.close()
        worker.kill()
    print(f"{megabytes[0]:.0f} MB at first, at most {max(megabytes):.0f} MB")
    assert max(megabytes) - megabytes[0] < 200
