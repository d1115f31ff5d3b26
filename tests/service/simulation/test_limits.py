"""One worker with the default join window, under conditions that once cost it dearly."""

import orjson
import pytest

from consumers.kafka.port import Partition
from tests.service.simulation.machine import Machine
from tests.service.simulation.world import JOURNAL, World

DAY = 86_400


def quiet_world(partitions):
    world = World(0)
    world.settings = world.settings.model_copy(update={"join_window": "3d"})
    world.broker.counts |= dict.fromkeys(["documents", "feedback", JOURNAL], partitions)
    world.traffic.produce, world.traffic.stories, world.audit.scoring = lambda: None, [], lambda outcomes: None
    world.machines = [Machine(world)]
    world.clock.now += DAY  # past the faults
    return world


def send(world, topic, partition, **fields):
    world.broker.append(Partition(topic, partition), orjson.dumps(fields))


@pytest.mark.parametrize("restarted", [False, True])
@pytest.mark.parametrize("error", [4 * DAY, -4 * DAY])
def test_a_wrong_clock_drops_no_waiting_document(error, restarted):
    world = quiet_world(1)
    [machine] = world.machines
    send(world, "documents", 0, id="before", text="before")
    world.tick(10)
    world.clock.now += DAY
    world.tick(10)
    world.clock.error = error
    if restarted:
        machine.kill()
    else:
        send(world, "documents", 0, id="during", text="during")
    world.tick(130)
    world.clock.error = 0
    world.tick(70)
    for name in "before", "during":
        send(world, "feedback", 0, id=name, labels=["label"])
    world.tick(10)
    assert [each.text for each in machine.served_model.examples] == ["before", "during"][: 1 if restarted else 2]


def test_documents_do_expire_on_a_quiet_worker():
    world = quiet_world(1)
    send(world, "documents", 0, text="waiting")
    world.tick(10)
    assert world.machines[0].status.waiting_documents == 1
    world.clock.now += 4 * DAY
    world.tick(130)
    assert world.machines[0].status.waiting_documents == 0


def journal_bytes(partitions):
    """For a hundred documents, each with feedback on some partition, once the group has begun."""
    world = quiet_world(partitions)
    world.tick(20)
    size = -sum(len(record.value) for _, _, record in world.broker.records(JOURNAL))
    for number in range(100):
        send(world, "documents", world.random.randrange(partitions), id=number, text=f"story {number}")
        send(world, "feedback", world.random.randrange(partitions), id=number, labels=["label"])
        world.tick(1)
    world.tick(5)
    assert world.machines[0].served_model.learned == 100
    return size + sum(len(record.value) for _, _, record in world.broker.records(JOURNAL))


def test_the_journal_does_not_grow_with_the_partitions():
    assert journal_bytes(64) < 1.2 * journal_bytes(4)
