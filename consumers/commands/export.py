"""`streamml export`: the journal's examples as JSON Lines."""

import logging
import sys
from collections.abc import Iterator
from datetime import UTC, datetime

import orjson

from consumers.journal.exclusions import Selection
from consumers.journal.topic import open_journal
from consumers.settings import ExportSettings
from consumers.topics.document_columns import Rows
from streamml.data.batch import Partial

log = logging.getLogger(__name__)


def run(settings: ExportSettings) -> None:
    selection = Selection(settings)
    with open_journal(settings, settings.journal) as (journal, charter):
        for number, entry in journal.entries():
            rows = selection.examples(Rows.unpack(entry.blocks))
            sys.stdout.buffer.writelines(_lines(rows, charter.documents_topic, number))
    log.info("Exported %d examples and left out %d", selection.kept, selection.left_out)


def _lines(rows: Rows, topic: str, partition: int) -> Iterator[bytes]:
    for name, offset, timestamp, text, features, truth in zip(*rows.columns(), strict=True):
        example = {
            "id": name,
            "text": text,
            **({"features": features} if features else {}),
            **(truth._asdict() if isinstance(truth, Partial) else {"labels": truth}),
            "time": datetime.fromtimestamp(timestamp / 1000, UTC).isoformat(timespec="milliseconds"),
            "source": {"topic": topic, "partition": partition, "offset": offset},
        }
        yield orjson.dumps(example, option=orjson.OPT_APPEND_NEWLINE)
