"""fastText's lines, `__label__a __label__b some text`. Without labels they are plain lines of text."""

import re
from collections.abc import Iterator

from streamml.documents import Document, InvalidRecord
from streamml.readers.label_cells import checked
from streamml.readers.reader import BadRow, Block, Reader, Request, parse_lines
from streamml.readers.source import NOT_UTF8, Source

PREFIX = "__label__"

_LEADING = re.compile(rf"\s*(?:{PREFIX}\S*\s*)*")
_ANYWHERE = re.compile(rf"(?<!\S){PREFIX}(\S*)\s*")


class FastText(Reader):
    no_labels = f"has no labels: each is written {PREFIX}name"

    def __init__(self, source: Source, request: Request) -> None:
        super().__init__(source, request)
        self.description = "fastText" if PREFIX.encode() in source.pending else "lines of text"

    def read(self) -> Iterator[Block | BadRow]:
        return parse_lines(_parse, self.source)


def _parse(record: bytes) -> Document:
    try:
        line = record.decode()
    except UnicodeDecodeError:
        raise InvalidRecord(NOT_UTF8) from None
    end = leading.end() if (leading := _LEADING.match(line)) else 0
    labels, text = [word[len(PREFIX) :] for word in line[:end].split()], line[end:]
    if "_" in text and PREFIX in text:
        labels += _ANYWHERE.findall(text)
        text = _ANYWHERE.sub("", text)
    if not (text := text.rstrip()):
        raise InvalidRecord("nothing to classify: the line has no text")
    if "" in labels:
        raise InvalidRecord(f"{PREFIX} must be followed by a name, with no space between")
    return Document(None, text, None, checked(labels) if labels else None)
