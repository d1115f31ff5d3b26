"""Real `streamml serve` processes on a broker, with traffic to feed them."""

import json
import resource
import signal
import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from consumers.kafka.connect import connect
from consumers.kafka.port import Partition, Unavailable
from consumers.kafka.settings import KafkaSettings
from streamml.cli.app import main
from streamml.errors import ModelFileError
from streamml.model import Model
from tests.service.brokers import eventually
from tests.service.faults.audit import Audit
from tests.service.faults.traffic import Traffic

ROOT = Path(__file__).parents[3]
PATIENCE = 240  # seconds; the first worker may have kernels to compile


def flags(settings):
    return [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]


class Worker:
    """One state folder, and the process that is on it now."""

    def __init__(self, folder, settings):
        self.folder, self._settings = folder, settings | {"state_dir": folder}
        self.checkpoint = folder / "checkpoint.model"
        self.process, self.runs = None, 0
        self.should_run = False
        self._loaded = None, None

    def start(self, *extra, interrupt=None):
        """`interrupt` is a step, a count and KILL or STOP, as in `tests.service.worker.interrupted`."""
        module = ["tests.service.worker.interrupted", *map(str, interrupt)] if interrupt else ["streamml"]
        self.runs += 1
        self._log = self.folder.with_suffix(f".{self.runs}.log")
        with self._log.open("wb") as log:
            command = [sys.executable, "-m", *module, "serve", *flags(self._settings), *extra]
            self.process = subprocess.Popen(command, cwd=ROOT, stdout=log, stderr=log)
        self.should_run = not (interrupt and interrupt[-1] == "KILL")
        return self

    @property
    def log(self):
        """Of the latest run."""
        return self._log.read_text()

    @property
    def frozen(self):
        return self._proc("stat").rpartition(") ")[2].startswith("T")

    def resources(self):
        """Megabytes in memory, threads and open files."""
        status = dict(line.split(":") for line in self._proc("status").splitlines())
        files = len(list(Path(f"/proc/{self.process.pid}/fd").iterdir()))
        return int(status["VmRSS"].split()[0]) / 1024, int(status["Threads"]), files

    def model(self):
        """The newest checkpoint's. It is loaded again only when the file has changed."""
        with suppress(FileNotFoundError, ModelFileError):
            if (written := self.checkpoint.stat().st_mtime_ns) != self._loaded[0]:
                self._loaded = written, Model.load(self.checkpoint)
            return self._loaded[1]

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def fill_disk(self):
        """From now on no file of its can grow past 50 kB."""
        self.should_run = False
        resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, (50_000, 50_000))

    def damage_checkpoint(self):
        data = bytearray(self.checkpoint.read_bytes())
        data[len(data) // 2] ^= 1
        self.checkpoint.unlink()  # the one before may be a link to it
        self.checkpoint.write_bytes(data)

    def kill(self):
        self.process.kill()
        self.wait()

    def terminate(self):
        self.process.terminate()
        assert self.wait() == 0, self.log

    def wait(self):
        self.should_run = False
        return self.process.wait(PATIENCE)

    def halted(self):
        """Wait for it to stop of its own accord, and give the line that says why."""
        assert self.wait() == 2 and "Traceback" not in self.log, self.log
        return self.log.splitlines()[-1]

    def _proc(self, name):
        return Path(f"/proc/{self.process.pid}/{name}").read_text()


class Rig:
    def __init__(self, broker, client, folder, partitions=3, **traffic):
        self.broker, self.names, self.workers = broker, broker.names(), []
        self._folder, self.model_seed = folder, 0
        folder.mkdir(exist_ok=True)
        options = broker.options() | {"session_timeout_ms": max(3000, broker.session_timeout_ms)}
        self.session_seconds = options["session_timeout_ms"] / 1000
        self._group = options | self.names | {"client": client}
        self._settings = self._group | {"http_port": 0, "checkpoint_interval": "1s"}
        address = broker.kafka.address if broker.kafka else broker.address  # past the faults of the network
        self.cluster = connect(KafkaSettings(client="librdkafka", bootstrap_servers=address))
        self.cluster.create(documents := self.names["documents_topic"], partitions, {})
        self.cluster.create(self.names["feedback_topic"], 2, {})
        self.traffic = Traffic(self.cluster, self.names, self.cluster.partitions(documents), **traffic)

    def worker(self, **settings):
        self.workers.append(Worker(self._folder / f"worker-{len(self.workers)}", self._settings | settings))
        return self.workers[-1]

    def start_work(self, count=1):
        """Workers that share the partitions and have checkpoints, under traffic."""
        workers = [self.worker().start() for _ in range(count)]
        for worker in workers:
            self.await_log(worker, "Took over")
        self.traffic.start()
        self.until(lambda: all((model := each.model()) and model.learned for each in workers), "checkpoints")
        return workers

    def running(self):
        return [worker for worker in self.workers if worker.should_run]

    def until(self, condition, what):
        """Wait, through outages, and fail at once if a worker has stopped unasked."""

        def holds():
            for worker in self.running():
                assert worker.process.poll() is None, f"{worker.folder} stopped:\n{worker.log[-3000:]}"
            with suppress(Unavailable):
                return condition()

        return eventually(holds, PATIENCE, what, every=0.25)

    def await_log(self, worker, text, times=1):
        self.until(lambda: worker.log.count(text) >= times, f"'{text}' from {worker.folder}")

    def await_work(self):
        """Wait until all that has been sent so far is in the journal."""
        group = self.names["group"]
        ends = self.until(lambda: self.cluster.bounds(self.partitions()), "the broker")

        def done():
            committed = self.cluster.committed(group, ends)
            return all(committed.get(partition, 0) >= end for partition, (_, end) in ends.items())

        self.until(done, "the end of the documents")

    def add_partition(self):
        topic, count = self.names["documents_topic"], self.traffic.partitions + 1
        self.until(
            lambda: self.cluster.create(topic, count, {}) or self.cluster.partitions(topic) == count, "a partition"
        )
        self.traffic.partitions += 1

    @contextmanager
    def rebuilding(self):
        """Give the group another seed, which no worker is told. The block runs once the copy has been made."""
        self.model_seed += 1
        log = self._folder / f"rebuild-{self.model_seed}.log"
        command = [sys.executable, "-m", "streamml", "rebuild", *flags(self._group | {"seed": self.model_seed})]
        with log.open("wb") as output, subprocess.Popen(command, cwd=ROOT, stdout=output, stderr=output) as process:
            try:
                self.until(lambda: "Copied" in log.read_text() or process.poll() is not None, "the rebuild's copy")
                yield
                self.until(lambda: process.poll() is not None, "the end of the rebuild")
            finally:
                process.kill()
        assert process.returncode == 0, log.read_text()

    def finish(self):
        """Stop the traffic, let the workers finish and stop them, then check every guarantee."""
        self.traffic.stop()
        self.await_work()
        audit, workers = Audit(self.cluster, self.names), self.running()
        assert workers and audit.examples
        try:
            for worker in workers:
                self.until(
                    partial(self._has_learned, worker, audit.examples.total()),
                    f"a checkpoint of {worker.folder} with all {audit.examples.total()} examples",
                )
        except AssertionError:
            audit.check_journal()  # which says more
            raise
        for worker in workers:
            worker.terminate()
            audit.check_model(worker.model(), worker.folder.name)
        audit.check_journal()
        audit.check_tested_first()
        audit.repeats = audit.check_answered()
        return audit

    def _has_learned(self, worker, count):
        return (model := worker.model()) and model.learned >= count and model.recipe.seed == self.model_seed

    def check_reproducible(self, audit):
        """Of one worker on one partition: every prediction is that of `evaluate`, and the model is that of `train`."""
        rows, expected, model = (self._folder / name for name in ("rows.jsonl", "expected.jsonl", "trained.model"))
        rows.write_text("".join(json.dumps(document) + "\n" for document in audit.documents.values()))
        assert main(["evaluate", str(rows), "--predictions", str(expected)]) == 0
        assert main(["train", str(rows), "--out", str(model)]) == 0
        by_id = {each["id"]: each for each in map(json.loads, expected.read_text().splitlines())}
        only_served = {"source": None, "model": None}
        for prediction in audit.predictions():  # repeats too
            assert prediction | only_served == by_id[prediction["id"]] | only_served
        assert self.workers[0].model().fingerprint() == Model.load(model).fingerprint()

    def close(self):
        with closing(self.cluster):
            for worker in self.workers:
                if worker.process:
                    worker.kill()
            self.traffic.stop()

    def partitions(self, topic="documents_topic"):
        return [Partition(self.names[topic], number) for number in range(self.traffic.partitions)]
