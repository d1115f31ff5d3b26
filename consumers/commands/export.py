"""`streamml export`: the journal's examples as JSON Lines."""

import logging
import sys
from collections.abc import Iterator
from datetime import UTC, datetime

import orjson

from consumers.journal.exclusions import Exclusions
from consumers.journal.topic import open_journal
from consumers.settings import ExportSettings
from consumers.topics.document_columns import DocumentColumns
from streamml.data.batch import Partial

log = logging.getLogger(__name__)


def run(settings: ExportSettings) -> None:
    exclusions = Exclusions(settings)
    with open_journal(settings, settings.journal) as (journal, manifest):
        for number, entry in journal.entries():
            rows = exclusions.examples(DocumentColumns.unpack(entry.blocks))
            sys.stdout.buffer.writelines(_lines(rows, manifest.documents_topic, number))
    log.info("Exported %d examples and left out %d", exclusions.kept, exclusions.left_out)


def _lines(rows: DocumentColumns, topic: str, partition: int) -> Iterator[bytes]:
    columns = rows.ids, rows.offsets, rows.timestamps, rows.texts, rows.features, rows.truths
    for name, offset, timestamp, text, features, truth in zip(*columns, strict=True):
        example = {
            "id": name,
            "text": text,
            **({"features": features} if features else {}),
            **(truth._asdict() if isinstance(truth, Partial) else {"labels": truth}),
            "time": datetime.fromtimestamp(timestamp / 1000, UTC).isoformat(timespec="milliseconds"),
            "source": {"topic": topic, "partition": partition, "offset": offset},
        }
        yield orjson.dumps(example, option=orjson.OPT_APPEND_NEWLINE)
