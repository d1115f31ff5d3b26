"""What the reader of every format provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from streamml.data.batch import Batch
from streamml.readers.source import Source
from streamml.settings.groups import FileSettings
from streamml.wire.documents import Document, batch_of
from streamml.wire.usage import Usage
from streamml.wire.values import InvalidRecord

SAMPLE_ROWS = 1000  # the most rows that choices are based on


class Block(NamedTuple):
    """Consecutive rows of a file."""

    batch: Batch
    ids: Sequence[Any]  # a row's own as written, else its number from 1; a reader leaves None for the latter


class BadRow(NamedTuple):
    line: int
    reason: str


Rows = Iterator[Block | BadRow]
Faults = dict[int, str]
"""The first complaint about each bad row, by its place."""


@dataclass(frozen=True)
class ReadOptions:
    """What the caller knows about a file before it is read."""

    settings: FileSettings
    labelled: bool  # whether a file without labels is a mistake
    like: "FormatReader | None"  # the reader of the training file
    label_names: Sequence[str]  # the labels of the model that will tag the file
    trained: Usage  # of its training file, in any format; empty if that is not known


class FormatReader(ABC):
    """Makes its choices from the start of the source when it is built, then yields rows and bad rows in order."""

    description: str
    declared_labels: Sequence[str] | None = None
    labels_are_cells = False  # whether each row's are one string or number, and not a list
    no_labels = "has no labelled rows"  # the complaint, should the file end without any

    def __init__(self, source: Source, options: ReadOptions) -> None:
        self.source, self.options, self.settings = source, options, options.settings
        self.usage = Usage()
        self.choose()

    @abstractmethod
    def choose(self) -> None: ...

    @abstractmethod
    def read(self) -> Rows: ...

    def override(self, **settings: Any) -> None:
        self.settings = self.settings.model_copy(update=settings)


def each(read: Callable[[Any], Any], values: Sequence[Any], faults: Faults) -> list[Any]:
    """Read a value of each row. One that is refused gives None, and is the row's fault unless it has one."""
    results: list[Any] = []
    remaining = iter(values)
    while len(results) < len(values):
        try:
            results.extend(map(read, remaining))
        except InvalidRecord as error:
            faults.setdefault(len(results), str(error))
            results.append(None)
    return results


def around_faults(block_of: Callable[[slice], Block], faults: Faults, lines: Sequence[int]) -> Rows:
    """The bad rows, and a block of the rows between each two."""
    start = 0
    for end in [*sorted(faults), len(lines)]:
        if start < end and len((block := block_of(slice(start, end))).batch):
            yield block
        if end < len(lines):
            yield BadRow(int(lines[end]), faults[end])
        start = end + 1


def parse_each(parse: Callable[[Any], Document | None], records: Sequence[Any], lines: Sequence[int]) -> Rows:
    """Turn records that each hold one document, or none, into blocks."""

    def block_of(rows: slice) -> Block:
        documents = list(filter(None, parsed[rows]))
        return Block(batch_of(documents), [document.id for document in documents])

    faults: Faults = {}
    parsed = each(parse, records, faults)
    return around_faults(block_of, faults, lines)
