"""fastText's lines, `__label__a __label__b some text`. Without labels they are plain lines of text."""

import re
from collections.abc import Iterator

from streamml.readers.reader import BadRow, Block, FormatReader, ReadOptions, filled_lines, parse_each
from streamml.readers.source import NOT_UTF8, Source
from streamml.wire.documents import EMPTY, Document
from streamml.wire.labels import MAX_LABEL_LENGTH, checked
from streamml.wire.values import InvalidRecord

PREFIX = "__label__"

_FEW = 20  # up to this many leading labels, splitting them off is quicker than a search
_ANYWHERE = re.compile(rf"(?<!\S){PREFIX}(\S*)\s*")


class FastText(FormatReader):
    no_labels = f"has no labels: each is written {PREFIX}name"

    def __init__(self, source: Source, options: ReadOptions) -> None:
        super().__init__(source, options)
        source.look_for(rb"\S")
        self.description = "fastText" if PREFIX.encode() in source.pending else "lines of text"

    def read(self) -> Iterator[Block | BadRow]:
        for records, lines in filled_lines(self.source):
            yield from parse_each(_parse, records, lines)


def _parse(record: bytes) -> Document:
    try:
        line = record.decode()
    except UnicodeDecodeError:
        raise InvalidRecord(NOT_UTF8) from None
    labels: list[str] = []
    text = line
    while text.startswith(PREFIX) and len(labels) < _FEW and len(parts := text.split(None, 1)) == 2:
        labels.append(parts[0][len(PREFIX) :])
        text = parts[1]
    if "_" in text and PREFIX in text:
        labels += _ANYWHERE.findall(text)
        text = _ANYWHERE.sub("", text)
    if not (text := text.strip()):
        raise InvalidRecord(f"{EMPTY}: the line has no text")
    if "" in labels:
        raise InvalidRecord(f"{PREFIX} must be followed by a name, with no space between")
    if len(labels) > 1 or len(line) - len(text) > MAX_LABEL_LENGTH:
        labels = checked(labels)
    return tuple.__new__(Document, (None, text, None, labels or None))  # twice as fast as calling it
