"""The real copy and handover of `streamml rebuild`, with the world going on whenever it waits."""

import math
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest

from consumers.journal.exclusions import Exclusions
from consumers.journal.rewrite import Rewrite
from consumers.journal.topic import JournalTopic, patiently
from consumers.settings import LeaveOutSettings
from consumers.topics.setup import prepare_journal
from tests.service.simulation.kafka import Connection
from tests.service.simulation.machine import Crash


class Rebuilder:
    def __init__(self, world):
        self._world, self._attempts = world, 0
        self.running = self._may_crash = False

    def run(self, *, may_crash=False):
        """Gives the group another seed. It crashes only before the seal, as after it a person must step in."""
        world, old = self._world, self._world.manifest
        self._attempts += 1
        changed = replace(old, recipe=old.recipe | {"seed": self._attempts})
        manifest = changed.rebuilt(old.topic, f"journal-{self._attempts}", restarted_input=False)
        self.running, self._may_crash = True, may_crash
        with pytest.MonkeyPatch.context() as patch:
            time = SimpleNamespace(monotonic=world.clock.monotonic, sleep=lambda seconds: world.tick(1))
            patch.setattr("consumers.journal.topic.time", time)
            patch.setattr("consumers.journal.rewrite.time", time)
            patch.setattr("consumers.journal.topic._PATIENCE_SECONDS", math.inf)
            try:
                self._rebuild(Connection(world.broker, self._hazard), old, manifest)
                world.manifest = manifest
            except Crash:
                pass
            finally:
                self.running = False

    def _rebuild(self, cluster, old, manifest):
        source, target = JournalTopic(cluster, old.topic), JournalTopic(cluster, manifest.topic)
        with closing(source), closing(target):
            patiently(lambda: prepare_journal(cluster, target.name, len(source.partitions())))
            patiently(lambda: target.manifest() or target.begin(manifest))
            rewrite = Rewrite(source, target, Exclusions(LeaveOutSettings()), lambda rows: None)
            seal = rewrite._seal
            rewrite._seal = lambda handover: (setattr(self, "_may_crash", False), seal(handover))
            rewrite.run(manifest.id, with_notice=True)

    def _hazard(self):
        chance = self._world.random.random()
        if chance < 0.003 and self._may_crash:
            raise Crash
        if chance < 0.1:
            self._world.tick(1)
