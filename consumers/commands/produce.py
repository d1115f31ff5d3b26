"""`streamml produce`: a file to a topic."""

import logging
import sys
from collections.abc import Iterator
from contextlib import closing

from tqdm import tqdm

from consumers.commands.encoding import aliases_of, document_values, feedback_values
from consumers.commands.sender import Sender
from consumers.commands.session import open_cluster
from consumers.commands.settings import ProduceSettings
from consumers.kafka.port import Cluster, KafkaError, Writer
from streamml.errors import UserError
from streamml.readers import open_dataset
from streamml.readers.source import open_source
from streamml.wire.documents import Id, InvalidRecord, Parser, id_key

log = logging.getLogger(__name__)

Part = tuple[str, list[bytes | None], list[bytes]]
"""A topic, with keys and values for it."""


def run(settings: ProduceSettings) -> None:
    topic = settings.topic or settings.documents_topic
    read = _lines if settings.raw else _feedback if topic == settings.feedback_topic else _documents
    if read is not _documents and not settings.labels:
        raise UserError("--no-labels cannot go with --raw or with feedback, whose lines are sent as they are")
    with open_cluster(settings) as cluster, closing(cluster.writer()) as writer:
        senders = _Senders(cluster, writer, settings.rate)
        try:
            _send_all(read(settings, topic), senders)
        except (KafkaError, UserError) as error:
            sent = senders[topic].acknowledged if topic in senders else 0
            progress = f"; stopped after {sent:,} row{'s' * (sent > 1)} had been sent" if sent else ""
            raise UserError(f"{error}{progress}") from None
    for name, sender in senders.items():
        log.info("Sent %s records to %s", f"{sender.acknowledged:,}", name)
    if not senders:
        log.warning("%s has no rows, so nothing was sent", settings.file)


class _Senders(dict[str, Sender]):
    """A topic is made when there is something for it."""

    def __init__(self, cluster: Cluster, writer: Writer, rate: float | None) -> None:
        self._cluster, self._writer, self._rate = cluster, writer, rate

    def __missing__(self, topic: str) -> Sender:
        self._cluster.create(topic, None, {})
        return self.setdefault(topic, Sender(self._writer, topic, self._rate))

    def flush(self) -> None:
        for sender in self.values():
            sender.flush()


def _send_all(parts: Iterator[Part], senders: _Senders) -> None:
    try:
        with tqdm(desc="Sending", unit=" rows", leave=False, delay=1, disable=not sys.stderr.isatty()) as bar:
            for topic, keys, values in parts:
                if values:
                    senders[topic].send(keys, values)
                    bar.update(len(values))
    except UserError:
        senders.flush()  # so that the user knows where to go on from
        raise
    senders.flush()


def _documents(settings: ProduceSettings, topic: str) -> Iterator[Part]:
    with open_dataset(settings.file, settings, labelled=False) as dataset:
        log.info("Reading %s", dataset.description)
        aliases = aliases_of(settings)
        for block in dataset.blocks():
            yield (
                topic,
                [_key_of(name) for name in block.ids],
                document_values(block, labels=settings.labels, aliases=aliases),
            )
            if settings.labels:
                feedback = feedback_values(block)
                yield settings.feedback_topic, [None] * len(feedback), feedback


def _lines(settings: ProduceSettings, topic: str) -> Iterator[Part]:
    with open_source(settings.file, settings.encoding) as source:
        for lines, _ in source.line_blocks():
            yield topic, [None] * len(lines), lines


def _feedback(settings: ProduceSettings, topic: str) -> Iterator[Part]:
    """Keyed by id, so that the corrections of one document keep their order."""
    parser = Parser(settings)
    with open_source(settings.file, settings.encoding) as source:
        for lines, numbers in source.line_blocks():
            keys: list[bytes | None] = []
            try:
                keys.extend(_key_of(parser.feedback(line).id) for line in lines)
            except InvalidRecord as error:
                yield topic, keys, lines[: len(keys)]
                raise source.error(str(error), numbers[len(keys)]) from None
            yield topic, keys, lines


def _key_of(name: Id | None) -> bytes:
    if name is None:
        raise InvalidRecord("feedback needs the id of its document")
    return id_key(name).encode()
