"""Throws random faults at a group of real workers under traffic, and audits the guarantees after each round of them."""

import argparse
import random
import shutil
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from kafka import errors

from tests.service.brokers import CLIENTS, Broker
from tests.service.faults.rig import Rig
from tests.service.worker.interrupted import STEPS

FAULTS_A_ROUND = 20  # so that the topics stay within what the embedded broker keeps
MOST_WORKERS, MOST_PARTITIONS = 3, 6
PASSING_ERRORS = [errors.NotEnoughReplicasError, errors.NotLeaderForPartitionError, errors.RequestTimedOutError]
COMMIT_ERRORS = [errors.NotCoordinatorError, errors.RebalanceInProgressError, errors.OffsetMetadataTooLargeError]


class Faults:
    """Each public method is a fault. It returns False if it could not be applied."""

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
        if not worker.checkpoint.exists():
            return False
        worker.kill()
        worker.damage_checkpoint()
        return worker.start()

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

    def outage(self, _):
        self._rig.broker.faults.go_down()
        time.sleep(self._rng.uniform(0.1, 8))
        self._rig.broker.faults.come_up()

    def refuse_writes(self, _):
        self._rig.broker.faults.fail("produce", self._rng.choice(PASSING_ERRORS).errno, self._rng.randint(2, 12))

    def lose_answers(self, _):
        self._rig.broker.faults.fail("produce", None, self._rng.randint(2, 8))

    def refuse_commits(self, _):
        self._rig.broker.faults.fail("commit", self._rng.choice(COMMIT_ERRORS).errno, self._rng.randint(1, 3))

    def _within(self, seconds, condition):
        deadline = time.monotonic() + seconds
        self._rig.until(lambda: condition() or time.monotonic() > deadline, "a deadline")
        return condition()


def run_round(client, seed, count, folder):
    rng, applied = random.Random(seed), Counter()
    names = [name for name in vars(Faults) if not name.startswith("_")]
    with closing(Broker("managed")) as broker, closing(Rig(broker, client, folder, rate=60, seed=seed)) as rig:
        faults = Faults(rig, rng)
        rig.start_work(2)
        while applied.total() < count:
            name, worker = rng.choice(names), rng.choice(rig.running())
            print(f"  {time.strftime('%X')} {name} ({worker.folder.name})", flush=True)
            if getattr(faults, name)(worker) is False:
                continue
            applied[name] += 1
            time.sleep(rng.uniform(0, 1))
            if rng.random() < 0.6:  # or else the next fault comes during the recovery
                rig.await_work()
        for worker in rig.workers:
            rig.await_log(worker if worker.should_run else worker.start(), "Restored")
        audit = rig.finish()
    print(
        f"{client}, seed {seed}: {len(audit.documents)} documents answered ({audit.repeats} repeats), "
        f"{audit.examples.total()} examples learned once by each of {len(rig.workers)} workers",
        flush=True,
    )
    return applied


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--client", choices=CLIENTS, help="default: one after the other")
    parser.add_argument("--faults", type=int, default=100, help="how many on each client")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="of the first round's choices")
    options = parser.parse_args()
    for client in [options.client] if options.client else CLIENTS:
        applied = Counter()
        for seed, done in enumerate(range(0, options.faults, FAULTS_A_ROUND), options.seed):
            folder = Path(tempfile.mkdtemp(prefix="streamml-chaos-"))
            print(f"{client}, seed {seed}: logs and state stay in {folder} if it fails", flush=True)
            applied += run_round(client, seed, min(FAULTS_A_ROUND, options.faults - done), folder)
            shutil.rmtree(folder)
        print(f"{client} kept every guarantee through {applied.total()} faults: {dict(applied.most_common())}")


if __name__ == "__main__":
    main()
