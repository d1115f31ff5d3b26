"""What a real cluster does now and then, and a worker must take in its stride."""

from consumers.kafka.port import Partition
from tests.service.simulation.kafka import Connection

DOCUMENTS, FEEDBACK = Partition("documents", 0), Partition("feedback", 0)


def test_a_prediction_is_scored_after_its_partition_has_moved(world):
    scored = []
    world.audit.scoring = scored.extend
    [first] = [machine for machine in world.machines if 0 in machine.status.partitions]
    [second] = [machine for machine in world.machines if machine is not first]
    world.broker.append(DOCUMENTS, b'{"id": "moved", "text": "0:0 moved"}')
    stamp = int(1000 * world.clock.now)
    world.tick(2)
    first.connection.member.coming, second.connection.member.coming = frozenset(), frozenset(range(4))
    while 0 not in second.status.partitions:
        world.clock.now -= 0.9  # or the document would expire meanwhile
        world.tick(1)
    world.broker.append(FEEDBACK, b'{"id": "moved", "labels": ["x"]}', stamp)
    world.tick(10)
    assert [outcome[:2] for outcome in scored if outcome.served] == [(b'["moved","0:0 moved"]', ["x"])]


def test_a_broker_that_does_not_know_the_topics_for_a_while_is_waited_for(world, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Connection, "partitions", lambda self, topic: None)
        world.tick(10)
    assert not any(machine.status.connected for machine in world.machines)
    world.broker.append(DOCUMENTS, b'{"id": "after", "text": "0:0 after"}')
    world.tick(10)
    assert any(b"after" in record.value for _, _, record in world.broker.records("predictions"))


def test_a_document_with_a_host_of_empty_headers_is_a_dead_letter(world):
    offset = world.broker.append(DOCUMENTS, b'{"text": "0:0 heavy"}', headers=[("", None)] * 200_000)
    world.tick(10)
    reasons = [dict(record.headers)["reason"] for _, _, record in world.broker.records("dead-letters")]
    assert world.broker.committed[0] == offset + 1 and any(b"key and headers" in reason for reason in reasons)
