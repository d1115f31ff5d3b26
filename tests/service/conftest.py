from contextlib import closing

import pytest

from consumers.kafka.connect import connect
from consumers.kafka.settings import KafkaSettings
from tests.service.brokers import CLIENTS, Broker


@pytest.fixture
def broker(request):
    """Apache Kafka under `--kafka`, else the embedded broker. The indirect parameter `embedded` insists on that one."""
    embedded = getattr(request, "param", None) == "embedded"
    kafka = request.getfixturevalue("kafka") if request.config.getoption("kafka") and not embedded else None
    with closing(Broker(kafka, embedded=embedded)) as broker:
        yield broker


@pytest.fixture(params=CLIENTS)
def client(request):
    return request.param


@pytest.fixture
def cluster(broker, client):
    """The port to that broker, once with each client."""
    with closing(connect(KafkaSettings(client=client, **broker.options()))) as cluster:
        yield cluster
