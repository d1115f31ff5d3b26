"""How a command starts and ends."""

import logging
import signal
from collections.abc import Iterator
from contextlib import closing, contextmanager

from consumers.errors import unfinished_rebuild
from consumers.journal.discovery import current_journal
from consumers.journal.manifest import Manifest
from consumers.journal.topic import JournalTopic, patiently
from consumers.kafka.connect import connect
from consumers.kafka.port import Cluster, KafkaError
from consumers.kafka.settings import KafkaSettings
from consumers.settings import ExportSettings, RebuildSettings
from streamml.errors import UserError

log = logging.getLogger(__name__)


@contextmanager
def open_cluster(settings: KafkaSettings) -> Iterator[Cluster]:
    """A cluster for a command that ends in one line if Kafka fails."""
    try:
        with closing(connect(settings)) as cluster:
            yield cluster
    except KafkaError as error:
        raise UserError(str(error)) from None


@contextmanager
def open_journal(settings: ExportSettings | RebuildSettings) -> Iterator[tuple[JournalTopic, Manifest]]:
    with open_cluster(settings) as cluster:
        name = patiently(lambda: current_journal(cluster, settings))
        with closing(JournalTopic(cluster, name)) as journal:
            if not cluster.partitions(name) or (manifest := patiently(journal.manifest)) is None:
                raise UserError(f"there is no journal in the topic {name}: check --group and --journal-topic")
            if not patiently(journal.is_claimed) and manifest.ancestors:
                raise unfinished_rebuild(name)
            for gone in patiently(journal.successors):
                log.warning("%s was rebuilt into %s, which is gone: it lacks all that was learned since", name, gone)
            yield journal, manifest


def interrupt_on_termination() -> None:
    """Let SIGTERM unwind the command as Ctrl-C does."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
