"""`streamml produce`: a file to a topic."""

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cache

from tqdm import tqdm

from consumers.commands.encoding import aliases_of, corrections, document_values, key_of
from consumers.commands.sender import Sender
from consumers.commands.session import open_cluster
from consumers.commands.settings import ProduceSettings
from consumers.kafka.port import Cluster, KafkaError
from streamml.errors import UserError
from streamml.readers import open_dataset
from streamml.readers.source import open_source
from streamml.wire.documents import InvalidRecord, Parser

log = logging.getLogger(__name__)

Part = tuple[str, Sequence[bytes | None], Sequence[bytes]]
"""A topic, with keys and values for it."""


def run(settings: ProduceSettings) -> None:
    topic = settings.topic or settings.documents_topic
    read = _lines if settings.raw else _feedback if topic == settings.feedback_topic else _documents
    if read is not _documents and not settings.labels:
        raise UserError("--no-labels cannot go with --raw or with feedback, whose lines are sent as they are")
    with open_cluster(settings) as cluster, closing(cluster.writer()) as writer:
        sender = Sender(writer)
        try:
            _send_all(read(settings, topic), cluster, sender, {topic: settings.rate})
        except (KafkaError, UserError) as error:
            sent = sender.acknowledged[topic]
            progress = f"; stopped after {sent:,} row{'s' * (sent > 1)} had been sent" if sent else ""
            raise UserError(f"{error}{progress}") from None
    for name, sent in sender.acknowledged.items():
        log.info("Sent %s records to %s", f"{sent:,}", name)
    if not sender.acknowledged:
        log.warning("%s has no rows, so nothing was sent", settings.file)


def _send_all(parts: Iterator[Part], cluster: Cluster, sender: Sender, rates: dict[str, float | None]) -> None:
    create = cache(lambda topic: cluster.create(topic, None, {}))
    try:
        with tqdm(desc="Sending", unit=" rows", leave=False, delay=1, disable=not sys.stderr.isatty()) as bar:
            for topic, keys, values in parts:
                if values:
                    create(topic)
                    sender.send(topic, keys, values, rates.get(topic))
                    bar.update(len(values))
    except UserError:
        sender.wait()  # so that the user knows where to go on from
        raise
    sender.wait()


def _documents(settings: ProduceSettings, topic: str) -> Iterator[Part]:
    with open_dataset(settings.file, settings, labelled=False) as dataset:
        log.info("Reading %s", dataset.description)
        aliases = aliases_of(settings)
        for block in dataset.blocks():
            values = document_values(block, labels=settings.labels, aliases=aliases)
            yield topic, list(map(key_of, block.ids)), values
            if settings.labels:
                yield settings.feedback_topic, *corrections(block)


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
                keys.extend(key_of(parser.feedback(line).id) for line in lines)
            except InvalidRecord as error:
                yield topic, keys, lines[: len(keys)]
                raise source.error(str(error), numbers[len(keys)]) from None
            yield topic, keys, lines
