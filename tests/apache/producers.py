"""Writes with Apache Kafka's own Java client."""

import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.apache.jars import JAVA


class JavaProducer:
    def __init__(self, kafka, log):
        self._address, self._log = kafka.address, log
        command = [*JAVA, "-cp", kafka.jars, Path(__file__).with_name("Producers.java")]
        with log.open("w") as errors:
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, encoding="utf-8"
            )

    def open(self, properties):
        """Go on with a new producer."""
        properties = {"bootstrap.servers": self._address, "linger.ms": "1000"} | properties
        self._ask("open", *(word for pair in properties.items() for word in pair))

    def send(self, topic, records):
        """Write keys and values, as text, to the first partition."""
        for key, value in records:
            self._ask("send", topic, key, value)
        self._ask("flush")

    @contextmanager
    def transaction(self, ending="commit"):
        self._ask("begin")
        yield
        self._ask(ending)

    def close(self):
        with self._process:
            self._process.kill()

    def _ask(self, *words):
        print(*words, sep="\t", file=self._process.stdin, flush=True)
        assert self._process.stdout.readline() == "ok\n", self._log.read_text()[-3000:]
