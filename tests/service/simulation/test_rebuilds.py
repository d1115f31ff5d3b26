"""A rebuild while all is calm. The random schedules have it among their faults."""

from types import SimpleNamespace

import orjson
import pytest

from consumers.errors import Halt
from consumers.journal.rewrite import Rewrite
from consumers.kafka.port import Partition
from tests.service.simulation.machine import Crash, Machine, RecordingModel
from tests.service.simulation.world import JOURNAL

SLOW_SECONDS = 100


def crash(*_):
    raise Crash


def test_documents_are_answered_while_the_workers_slowly_learn_the_new_journal(world):
    def slow_model(manifest):
        ready_at = world.clock.now + SLOW_SECONDS
        return SimpleNamespace(
            done=lambda: world.clock.now > ready_at, result=lambda: RecordingModel(world.audit, manifest)
        )

    def produce():
        sent[name := f"0:{world.clock.now}"] = 1000 * world.clock.now
        world.broker.append(Partition("documents", 0), orjson.dumps({"text": name}))

    for machine in world.machines:
        machine.worker._new_model = slow_model
    workers, sent, world.traffic.produce = [machine.worker for machine in world.machines], {}, produce
    world.rebuilder.run()
    world.tick(20)
    world.traffic.produce = lambda: None
    world.tick(5)

    answers = reversed(list(world.broker.records("predictions")))
    answered = {orjson.loads(record.value)[1]: record.timestamp for _, _, record in answers}
    assert len(sent) > SLOW_SECONDS and max(answered[name] - time for name, time in sent.items()) < 15_000
    assert [machine.worker for machine in world.machines] == workers
    assert all(machine.served_model.manifest == world.manifest for machine in world.machines)


def test_a_new_worker_takes_the_groups_settings_though_the_first_journal_is_deleted(world):
    for _ in range(2):
        world.rebuilder.run()
        world.tick(20)
    del world.broker.counts[JOURNAL]
    world.machines.append(new := Machine(world))
    world.run()
    assert new.served_model.manifest.recipe["seed"] == world.manifest.recipe["seed"] > 0


def test_workers_give_up_a_rebuild_that_dies_before_the_seal(world, monkeypatch):
    monkeypatch.setattr(Rewrite, "_seal", crash)
    world.rebuilder.run()
    assert all(machine.worker._successor for machine in world.machines)
    world.tick(70)
    assert not any(machine.worker._successor for machine in world.machines)
    world.run()


def test_workers_stop_when_a_rebuild_dies_after_the_seal(world, monkeypatch):
    monkeypatch.setattr(Rewrite, "_finish", crash)
    world.rebuilder.run()
    world.tick(20)
    assert {machine.status.state for machine in world.machines} == {"restoring"}
    with pytest.raises(Halt, match="has not finished"):
        world.tick(120)
