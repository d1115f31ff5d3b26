"""Throws random faults at real workers on three Apache Kafka brokers, and audits the guarantees after each round.

Each client has a group of its own under traffic. The groups share the cluster, so one fault tries them all.
"""

import argparse
import random
import shutil
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from consumers.commands.session import interrupt_on_termination
from tests.apache.cluster import VERSIONS, ApacheKafka
from tests.service.brokers import CLIENTS, Broker
from tests.service.faults.cluster import ClusterFaults, fault_names
from tests.service.faults.rig import Rig
from tests.service.worker.interrupted import STEPS

FAULTS_A_ROUND = 50
MOST_WORKERS, MOST_PARTITIONS = 3, 6
WEIGHTS = {"rolling_restart": 0.3}  # against 1 for any other, as it takes many times as long


class Faults:
    """Each public method is a fault of one group. It returns False if it could not be applied."""

    def __init__(self, rig, rng):
        self._rig, self._rng = rig, rng

    def kill(self, worker):
        worker.kill()
        worker.start()

    def terminate(self, worker):
        self._rig.await_log(worker, "Restored")  # before that, it may not have its signal handler
        worker.terminate()
        worker.start()

    def kill_at_a_step(self, worker):
        worker.kill()
        worker.start(interrupt=(self._rng.choice(list(STEPS)), 1, "KILL"))
        struck = self._within(30, lambda: worker.process.poll() is not None)
        assert not struck or worker.wait() < 0, worker.log
        self.kill(worker)
        return struck

    def freeze(self, worker):
        worker.freeze()
        time.sleep(self._rng.uniform(0.2, 3) * self._rig.session_seconds)
        worker.thaw()

    def lose_disk(self, worker):
        worker.kill()
        shutil.rmtree(worker.folder, ignore_errors=True)
        worker.start()

    def damage_checkpoint(self, worker):
        worker.kill()
        if exists := worker.checkpoint.exists():
            worker.damage_checkpoint()
        worker.start()
        return exists

    def fill_disk(self, worker):
        self._rig.await_log(worker, "Restored")
        worker.fill_disk()
        worker.halted()
        worker.start()

    def add_worker(self, _):
        idle = [worker for worker in self._rig.workers if not worker.should_run]
        return len(self._rig.running()) < MOST_WORKERS and (idle[0] if idle else self._rig.worker()).start()

    def lose_worker(self, worker):
        return len(self._rig.running()) > 1 and worker.kill()

    def add_partition(self, _):
        return self._rig.traffic.partitions < MOST_PARTITIONS and self._rig.add_partition()

    def rebuild(self, worker):
        """Often with a second fault while the workers learn the copy, or move to it."""
        with self._rig.rebuilding():
            time.sleep(self._rng.uniform(0, 4))
            if second := self._rng.choice([None, None, self.kill, self.freeze, self.lose_disk, self.add_worker]):
                second(worker)

    def _within(self, seconds, condition):
        deadline = time.monotonic() + seconds
        self._rig.until(lambda: condition() or time.monotonic() > deadline, "a deadline")
        return condition()


class Group:
    """One client's workers, for one round."""

    def __init__(self, rig, seed):
        self.rig, self.applied = rig, Counter()
        self._rng = random.Random(seed)
        self._faults = Faults(rig, self._rng)

    def strike(self, name):
        """If that fault cannot be applied now, another is."""
        while getattr(self._faults, name)(self._rng.choice(self.rig.running())) is False:
            name = self._rng.choice(fault_names(Faults))
        self.applied[name] += 1

    def finish(self):
        for worker in self.rig.workers:
            self.rig.await_log(worker if worker.should_run else worker.start(), "Restored")
        audit = self.rig.finish()
        return (
            f"{len(audit.documents)} documents answered ({audit.repeats} repeats), "
            f"{audit.examples.total()} examples learned once by each of {len(self.rig.workers)} workers"
        )


def run_round(kafka, clients, seed, count, folder):
    """Gives the faults that each client met."""
    rng, names = random.Random(seed), fault_names(Faults) + fault_names(ClusterFaults)
    with ExitStack() as stack:
        groups = []
        for client in clients:
            rig = stack.enter_context(closing(Rig(Broker(kafka), client, folder / client, rate=30, seed=seed)))
            groups.append(Group(rig, seed))
        pool = stack.enter_context(ThreadPoolExecutor())

        def in_each(action):
            return list(pool.map(action, groups))

        cluster = ClusterFaults(kafka, lambda: [topic for each in groups for topic in each.rig.broker.topics()], rng)
        in_each(lambda group: group.rig.start_work(2))
        for name in rng.choices(names, [WEIGHTS.get(name, 1) for name in names], k=count):
            print(f"  {time.strftime('%X')} {name}", flush=True)
            if hasattr(cluster, name):
                getattr(cluster, name)()
                for group in groups:
                    group.applied[name] += 1
            else:
                in_each(partial(Group.strike, name=name))
            time.sleep(rng.uniform(0, 1))
            if rng.random() < 0.4:  # or else the next fault comes during the recovery
                in_each(lambda group: group.rig.await_work())
        for client, result in zip(clients, in_each(Group.finish), strict=True):
            print(f"{client}, seed {seed}: {result}", flush=True)
    return {client: group.applied for client, group in zip(clients, groups, strict=True)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--client", choices=CLIENTS, help="default: both")
    parser.add_argument("--kafka", default=VERSIONS[0], metavar="VERSION", help="default: %(default)s")
    parser.add_argument("--faults", type=int, default=300, help="how many on each client (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="of the first round's choices")
    options = parser.parse_args()
    interrupt_on_termination()
    totals = {client: Counter() for client in ([options.client] if options.client else CLIENTS)}
    for seed, done in enumerate(range(0, options.faults, FAULTS_A_ROUND), options.seed):
        folder = Path(tempfile.mkdtemp(prefix="streamml-chaos-"))
        print(f"Seed {seed}: logs and state stay in {folder} if it fails", flush=True)
        with closing(ApacheKafka(folder, options.kafka, size=3)) as kafka:
            count = min(FAULTS_A_ROUND, options.faults - done)
            for client, applied in run_round(kafka, list(totals), seed, count, folder).items():
                totals[client] += applied
        shutil.rmtree(folder)
    for client, applied in totals.items():
        print(f"{client} kept every guarantee through {applied.total()} faults: {dict(applied.most_common())}")


if __name__ == "__main__":
    main()
