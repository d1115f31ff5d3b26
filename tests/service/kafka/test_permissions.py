"""A worker needs exactly the permissions that the manual lists, on a broker that makes no topic on first use."""

from contextlib import closing

import pytest

from consumers.kafka.connect import connect
from consumers.kafka.settings import KafkaSettings
from tests.service.brokers import TOPICS, Broker
from tests.service.in_process import Service
from tests.service.kafka.permissions import documented

NEEDED = documented({name: name for name in ["group", *(f"{each}_topic" for each in TOPICS)]})


@pytest.fixture
def service(secure_kafka, tmp_path):
    with (
        closing(Broker(secure_kafka)) as broker,
        closing(connect(KafkaSettings(client="librdkafka", **broker.options()))) as cluster,
    ):
        yield Service(broker, cluster, tmp_path)


def make_topics(service):
    for topic in TOPICS:
        service.cluster.create(service.names[f"{topic}_topic"], 1, {"retention.ms": "-1"})


def send_one_of_each(service):
    service.send("documents", [{"id": "a", "text": "wheat"}, b"{cut"])
    service.send("feedback", [{"id": "a", "labels": ["grain"]}])


def work_through(service, **settings):
    with service.running(**settings) as status:
        send_one_of_each(service)
        counters = status.counters
        status.until(lambda: (counters.predictions, counters.dead_letters, counters.matched_feedback) == (1, 1, 1))


def test_those_that_are_needed_suffice(secure_kafka, service, client):
    make_topics(service)
    user = secure_kafka.new_user(documented(service.names))
    work_through(service, client=client, **secure_kafka.login(user))


def test_with_all_of_them_it_makes_its_topics_and_is_never_denied(secure_kafka, service, client):
    user = secure_kafka.new_user(documented(service.names, optional=True))
    work_through(service, client=client, **secure_kafka.login(user))
    assert [line for line in secure_kafka.denials(user) if "resource = Cluster" not in line] == []


@pytest.mark.slow
@pytest.mark.parametrize(("operation", "kind", "purpose"), NEEDED)
def test_a_missing_one_is_named(secure_kafka, service, client, operation, kind, purpose):
    make_topics(service)
    send_one_of_each(service)
    missing = operation, kind, service.names[purpose]
    user = secure_kafka.new_user([each for each in documented(service.names) if each != missing])
    reason = service.refusal(client=client, **secure_kafka.login(user))
    assert operation.title() in reason and f"on the {kind} {service.names[purpose]}" in reason


def test_topics_that_it_may_not_make_are_named(secure_kafka, service, client, caplog):
    reason = service.refusal(client=client, **secure_kafka.login(secure_kafka.new_user(documented(service.names))))
    assert all(service.names[f"{topic}_topic"] in reason for topic in TOPICS)
    assert f"ACL Create on the topic {service.names['journal_topic']}" in caplog.text
