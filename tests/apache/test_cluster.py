from contextlib import closing

import pytest

from consumers.kafka.connect import connect
from consumers.kafka.settings import KafkaSettings
from tests.apache.cluster import VERSIONS, ApacheKafka
from tests.service.brokers import eventually, read_all, send


@pytest.mark.slow
@pytest.mark.parametrize("version", VERSIONS)
def test_a_record_goes_through_a_real_broker(version, tmp_path):
    with (
        closing(ApacheKafka(tmp_path, version)) as kafka,
        closing(connect(KafkaSettings(client="librdkafka", bootstrap_servers=kafka.address))) as cluster,
    ):
        cluster.create("words", 1, {})
        eventually(lambda: cluster.partitions("words"))
        send(cluster, "words", [b"wheat"])
        assert [list(records.values) for records in read_all(cluster, "words")] == [[b"wheat"]]
