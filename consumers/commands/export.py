"""`streamml export`: the journal's examples as JSON Lines."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from datetime import UTC, datetime

import orjson

from consumers.commands.session import open_journal
from consumers.journal.exclusions import Exclusions
from consumers.journal.format import Entry
from consumers.journal.manifest import Manifest
from consumers.journal.topic import JournalTopic
from consumers.kafka.port import Unavailable
from consumers.settings import ExportSettings
from consumers.topics.document_columns import DocumentColumns
from streamml.data.batch import Partial
from streamml.data.vectors import unpack

log = logging.getLogger(__name__)

_FOLLOW_SECONDS = 0.25


def run(settings: ExportSettings) -> None:
    exclusions = Exclusions(settings)
    with open_journal(settings) as (journal, manifest):
        for number, entry in _follow(journal) if settings.follow else journal.entries():
            if entry.blocks:
                rows = exclusions.examples(DocumentColumns.unpack(entry.blocks))
                sys.stdout.buffer.writelines(_lines(rows, manifest, number))
                sys.stdout.buffer.flush()
    log.info("Exported %d examples and left out %d", exclusions.kept, exclusions.left_out)


def _follow(journal: JournalTopic) -> Iterator[tuple[int, Entry]]:
    """Entries without end, through outages. After a rebuild, only those that are new."""
    copied = True
    with ExitStack() as stack:
        while True:
            try:
                successor = _finished_successor(journal) if journal.sealed else None
                yield from journal.entries(copied=copied)
            except Unavailable as error:
                log.warning("Waiting for Kafka: %s", error)
                successor = None
            if successor:
                log.info("The journal was rebuilt: going on from %s", successor)
                journal.close()
                journal, copied = stack.enter_context(closing(JournalTopic(journal.cluster, successor))), False
            time.sleep(_FOLLOW_SECONDS)


def _finished_successor(journal: JournalTopic) -> str | None:
    for name in filter(journal.cluster.partitions, reversed(journal.successors())):
        if JournalTopic(journal.cluster, name).is_claimed():
            return name
    return None


def _lines(rows: DocumentColumns, manifest: Manifest, partition: int) -> Iterator[bytes]:
    """Only a producer's embeddings are written, since an encoder can make its own again."""
    topic, field = manifest.documents_topic, manifest.recipe.get("embedding_field", "")
    vectors = (field and rows.vectors) or [b""] * len(rows)
    columns = rows.ids, rows.offsets, rows.timestamps, rows.texts, rows.features, vectors, rows.truths
    for name, offset, timestamp, text, features, vector, truth in zip(*columns, strict=True):
        example: dict[str, object] = {
            "id": name,
            "text": text,
            **({"features": features} if features else {}),
            **({field: unpack(vector)} if vector else {}),
            **(truth._asdict() if isinstance(truth, Partial) else {"labels": truth}),
            "time": datetime.fromtimestamp(timestamp / 1000, UTC).isoformat(timespec="milliseconds"),
            "source": {"topic": topic, "partition": partition, "offset": offset},
        }
        yield orjson.dumps(example, option=orjson.OPT_APPEND_NEWLINE)
