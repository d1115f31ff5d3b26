"""`pytest --kafka VERSION` runs the service's tests on Apache Kafka. Without it, those marked `kafka` are left out."""

import os
from contextlib import closing

import pytest

from tests.apache.cluster import VERSIONS, ApacheKafka
from tests.apache.security import SecureKafka


def pytest_addoption(parser):
    parser.addoption("--kafka", metavar="VERSION", help=f"start Apache Kafka, such as {' or '.join(VERSIONS)}")


def pytest_configure(config):
    config.addinivalue_line("markers", "kafka: needs Apache Kafka; run by `make test-kafka`")
    config.addinivalue_line("markers", "broker: uses whichever broker there is; given to tests with that fixture")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """A test that asks for a cluster needs no mark. One that has only the mark can run on a cluster named outside."""
    left_out = []
    for item in items:
        fixtures = getattr(item, "fixturenames", ())
        if "broker" in fixtures:
            item.add_marker("broker")
        if starts_kafka := "kafka_version" in fixtures:
            item.add_marker("kafka")
        available = config.getoption("kafka") or (os.environ.get("STREAMML_TEST_BOOTSTRAP") and not starts_kafka)
        if item.get_closest_marker("kafka") and not available:
            left_out.append(item)
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


@pytest.fixture(scope="session")
def kafka_version(request):
    return request.config.getoption("kafka")


@pytest.fixture(scope="session")
def kafka(kafka_version, tmp_path_factory):
    """One broker for all tests. It makes topics on first use, as Kafka does by default."""
    with closing(ApacheKafka(tmp_path_factory.mktemp("kafka"), kafka_version)) as kafka:
        yield kafka


@pytest.fixture(scope="module")
def three_brokers(kafka_version, tmp_path_factory):
    with closing(ApacheKafka(tmp_path_factory.mktemp("kafka"), kafka_version, size=3)) as kafka:
        yield kafka


@pytest.fixture(scope="module")
def secure_kafka(kafka_version, tmp_path_factory):
    """One broker, which does not make topics on first use."""
    with closing(SecureKafka(tmp_path_factory.mktemp("kafka"), kafka_version)) as kafka:
        yield kafka
