"""Losses that no worker can make up for: it must stop, and say why."""

import pytest

from consumers.errors import Halt
from consumers.kafka.port import Partition
from tests.service.simulation.world import JOURNAL, World

DOCUMENTS, FEEDBACK = Partition("documents", 0), Partition("feedback", 0)


@pytest.fixture
def world():
    """After a whole schedule, with one worker left, which is not running."""
    world = World(0)
    world.run()
    assert world.broker.logs[DOCUMENTS] and world.broker.logs[FEEDBACK]
    world.broker.append(DOCUMENTS, b'{"text": "0:0 waits"}')
    world.tick(4)
    for machine in world.machines:
        machine.kill()
    del world.machines[1:]
    return world


@pytest.mark.parametrize("lose_database", [False, True])
@pytest.mark.parametrize("partition", [DOCUMENTS, FEEDBACK])
def test_input_made_anew(world, partition, lose_database):
    world.broker.logs[partition].clear()
    world.broker.starts[partition] = 0
    if lose_database:
        world.machines[0].disk.lose_database()
    with pytest.raises(Halt, match="made anew"):
        world.tick(20)


def test_documents_made_anew_and_grown_past_the_old_position(world):
    log = world.broker.logs[DOCUMENTS]
    count = len(log) + 5
    log.clear()
    for _ in range(count):
        world.broker.append(DOCUMENTS, b"other")
    with pytest.raises(Halt, match="made anew"):
        world.tick(20)


def test_waiting_documents_deleted_and_the_disk_lost(world):
    world.broker.starts[DOCUMENTS] = len(world.broker.logs[DOCUMENTS])
    world.machines[0].disk.lose_database()
    with pytest.raises(Halt, match="--skip-deleted"):
        world.tick(20)


def test_unread_input_is_skipped_only_on_request(world):
    world.broker.starts[DOCUMENTS] = world.broker.append(DOCUMENTS, b"lost") + 1
    world.broker.append(DOCUMENTS, b'{"text": "0:0 kept"}')
    with pytest.raises(Halt, match="--skip-deleted"):
        world.tick(20)
    world.machines[0].kill()
    world.settings = world.settings.model_copy(update={"skip_deleted": True})
    world.tick(20)
    assert world.machines[0].status.counters.predictions == 1


def test_a_checkpoint_ahead_of_the_journal(world):
    del world.broker.logs[Partition(JOURNAL, 0)][2:]
    with pytest.raises(Halt, match="of the journal"):
        world.tick(20)


def test_group_offsets_ahead_of_the_journal(world):
    world.broker.committed[0] += 1
    with pytest.raises(Halt, match="has read further"):
        world.tick(20)
