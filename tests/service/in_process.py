"""A fixture that runs workers on threads of this process."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from consumers.commands.serve import serve
from consumers.kafka.connect import connect
from consumers.kafka.settings import KafkaSettings
from consumers.settings import ServeSettings
from consumers.worker.status import Status
from streamml.cli.app import main
from streamml.errors import UserError
from tests.service.brokers import eventually, read_all, send


class Service:
    """Workers on threads of this process, over real sockets."""

    def __init__(self, broker, cluster, folder):
        self.broker, self.cluster, self.folder, self.names = broker, cluster, folder, broker.names()
        self._options = broker.options() | self.names | {"client": "librdkafka"}

    def settings(self, state="state", **changes):
        return ServeSettings(**self._options | {"state_dir": self.folder / state, "http_port": 0} | changes)

    @contextmanager
    def running(self, **changes):
        """Gives the worker's status, with `until` to wait on it."""
        stop, status = threading.Event(), Status()
        with ThreadPoolExecutor(1) as pool:
            work = pool.submit(serve, self.settings(**changes), stop, status)
            status.until = lambda condition: eventually(lambda: work.result() if work.done() else condition(), 120)
            try:
                status.until(lambda: status.state == "ready")
                yield status
            finally:
                stop.set()
            work.result()

    def refusal(self, **changes):
        with pytest.raises(UserError) as caught, self.running(**changes) as status:
            status.until(lambda: False)
        assert "\n" not in str(caught.value)
        return str(caught.value)

    def command(self, name, *arguments, **changes):
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in (self._options | changes).items()]
        return main([name, *flags, *map(str, arguments)])

    def send(self, topic, values, **columns):
        topic = self.names[f"{topic}_topic"]
        self.cluster.create(topic, None, {})
        encoded = [json.dumps(value).encode() if isinstance(value, dict) else value for value in values]
        send(self.cluster, topic, encoded, **columns)

    def records(self, topic):
        """Keys, values and headers."""
        batches = read_all(self.cluster, self.names[f"{topic}_topic"])
        return [row for each in batches for row in zip(each.keys, each.values, each.headers, strict=True)]

    def predictions(self):
        return [json.loads(value) for _, value, _ in self.records("predictions")]


@pytest.fixture
def service(broker, tmp_path):
    with closing(connect(KafkaSettings(client="librdkafka", **broker.options()))) as cluster:
        yield Service(broker, cluster, tmp_path)
