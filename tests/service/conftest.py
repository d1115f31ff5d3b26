from contextlib import closing

import pytest

from consumers.kafka.connect import connect
from consumers.kafka.settings import KafkaSettings
from tests.service.brokers import CLIENTS, Broker


@pytest.fixture
def broker(request):
    """A broker with Kafka's limit on message size. Parametrise it indirectly to choose a kind."""
    with closing(Broker(getattr(request, "param", None))) as broker:
        yield broker


@pytest.fixture(params=CLIENTS)
def client(request):
    return request.param


@pytest.fixture
def cluster(broker, client):
    """The port to that broker, once with each client."""
    with closing(connect(KafkaSettings(client=client, **broker.options()))) as cluster:
        yield cluster
