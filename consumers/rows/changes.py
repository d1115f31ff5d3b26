"""What a batch of change events did, besides bringing documents to tag."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import orjson

from consumers.join.matching import Joined, Outcome
from consumers.journal.format import Progress
from consumers.rows.table import Row, RowBlock, Served
from consumers.topics.document_columns import DocumentColumns
from streamml.wire.documents import Document


class Relabelling(NamedTuple):
    """Labels to learn that came without new text."""

    row: Row
    document: Document
    first: bool  # since the row was tagged
    served: str | None = None  # the tags that it was given by an earlier batch


@dataclass
class RowChanges:
    write_back: bool
    rows: dict[str, Row] = field(default_factory=dict)  # as they now stand
    tagged: dict[tuple[str, int], Row] = field(default_factory=dict)  # one for each document, by key and offset
    earlier: list[Relabelling] = field(default_factory=list)  # of rows that were tagged before this batch
    recent: list[Relabelling] = field(default_factory=list)  # of rows that it tags
    own_tags: int = 0

    def before_tagging(self, progress: Progress) -> Joined:
        """Learned first, so that a row whose text changes next is tagged in their light."""
        return _joined(progress, self.earlier)

    def after_tagging(self, progress: Progress, messages: Sequence[bytes]) -> Joined:
        """Learned last, so that no document's labels reach its own prediction."""
        served = dict(zip(self.tagged, messages, strict=True)) if self.recent else {}
        recent = [each._replace(served=_tags_in(served[each.row.key, each.row.tagged])) for each in self.recent]
        return _joined(progress, recent)

    def states(self) -> list[bytes]:
        return RowBlock(rows=list(self.rows.values())).pack()

    def served(self, messages: Sequence[bytes], since: int) -> list[bytes]:
        """`since` is an offset that the partition had reached before the predictions were sent."""
        pairs = zip(self.tagged.values(), messages, strict=True)
        return RowBlock(served=[Served(row.key, since, _tags_in(message), row.id) for row, message in pairs]).pack()


def as_json(labels: Iterable[str]) -> str:
    """The form in which label sets are stored and compared."""
    return orjson.dumps(sorted(labels)).decode()


def _tags_in(message: bytes) -> str:
    return as_json(orjson.loads(message)["labels"])


def _joined(progress: Progress, relabellings: Sequence[Relabelling]) -> Joined:
    """What is scored has no mark for audit: a table shows only the tags that people change, never a random sample."""
    cells = [(row.id, row.offset, row.timestamp, *document[1:]) for row, document, _, _ in relabellings]
    outcomes = [
        Outcome(b'{"labels":%b}' % served.encode(), document.labels, row.timestamp)
        for row, document, first, served in relabellings
        if first and served
    ]
    examples = DocumentColumns(*zip(*cells, strict=True))  # type: ignore[arg-type]
    examples.vectors = examples.vectors if any(examples.vectors or ()) else None
    return Joined(progress, examples=examples, outcomes=outcomes)
