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
BLOCK_ROWS = 1000  # of a format that is not cut up by bytes


class Block(NamedTuple):
    """Consecutive rows of a file."""

    batch: Batch
    ids: Sequence[Any]  # a row's own as written, else its number from 1; a reader leaves None for the latter


class BadRow(NamedTuple):
    line: int
    reason: str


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
        self.source = source
        self.options = options
        self.usage = Usage()

    @abstractmethod
    def read(self) -> Iterator[Block | BadRow]: ...


def parse_each(
    parse: Callable[[Any], Document | None], records: Sequence[Any], lines: Sequence[int]
) -> Iterator[Block | BadRow]:
    """Turn records that each hold one document, or none, into blocks."""
    parsed: list[Document | None] = []
    remaining = iter(records)
    done = 0
    while done < len(records):
        try:
            parsed.extend(map(parse, remaining))
        except InvalidRecord as error:
            reason = str(error)
        done += len(parsed)
        if documents := list(filter(None, parsed)):
            yield Block(batch_of(documents), [document[0] for document in documents])
        parsed.clear()
        if done < len(records):
            yield BadRow(lines[done], reason)
            done += 1


def filled_lines(source: Source) -> Iterator[tuple[Sequence[bytes], Sequence[int]]]:
    """Yield the lines that are not blank, in lists, with their numbers."""
    for first, lines in source.line_blocks():
        numbers: Sequence[int] = range(first, first + len(lines))
        if not all(lines) or any(map(bytes.isspace, lines)):
            numbers = [number for number, line in zip(numbers, lines, strict=True) if line.strip()]
            lines = [line for line in lines if line.strip()]
        yield lines, numbers
