"""How a command starts and ends."""

import signal
from collections.abc import Iterator
from contextlib import closing, contextmanager

from consumers.kafka.connect import connect
from consumers.kafka.port import Cluster, KafkaError
from consumers.kafka.settings import KafkaSettings
from streamml.errors import UserError


@contextmanager
def open_cluster(settings: KafkaSettings) -> Iterator[Cluster]:
    """A cluster for a command that ends in one line if Kafka fails."""
    try:
        with closing(connect(settings)) as cluster:
            yield cluster
    except KafkaError as error:
        raise UserError(str(error)) from None


def interrupt_on_termination() -> None:
    """Let SIGTERM unwind the command as Ctrl-C does."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
