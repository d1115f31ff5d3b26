"""fastText's lines, `__label__a __label__b some text`. Without labels they are plain lines of text."""

import re
from functools import lru_cache

from streamml.readers.label_check import find_label_style
from streamml.readers.reader import SAMPLE_ROWS, FormatReader, Rows, parse_each
from streamml.readers.source import decoded
from streamml.settings.groups import FieldSettings
from streamml.wire.documents import EMPTY, Document, check_length
from streamml.wire.labels import FASTTEXT_PREFIX as PREFIX
from streamml.wire.labels import REMEMBERED_CELLS, LabelReader, split
from streamml.wire.values import InvalidRecord, about, quoted

_LEADING = re.compile(rf"(?:{PREFIX}\S*\s*)*+")
_ANYWHERE = re.compile(rf"(?<!\S){PREFIX}(\S*)\s*")
_COMMAS = re.compile(rf"(?:{PREFIX}[^\s,]+[\s,]+)*{PREFIX}[^\s,]+,")  # the labels, if a comma ends them


class FastText(FormatReader):
    no_labels = f"has no labels: each is written {PREFIX}name"

    def choose(self) -> None:
        source = self.source
        source.look_for(rb"\S")
        self.description = "fastText" if PREFIX.encode() in source.pending else "lines of text"
        self._names, self._separator = LabelReader().names, self.settings.label_separator
        self._truth = lru_cache(REMEMBERED_CELLS)(self._read_labels)
        lines = source.pending.decode(errors="replace").split("\n", SAMPLE_ROWS)[:SAMPLE_ROWS]
        labelled = [line for line in lines if line.startswith(PREFIX) and " " in line]
        self._is_csv = bool(labelled) and not self._separator and all(map(_COMMAS.match, labelled))
        if self._is_csv:
            self.description += ", with a comma before the text"
        elif not self._separator:
            self._refuse_joined([name for line in labelled for name in _unjoined(_ANYWHERE.findall(line))])

    def read(self) -> Rows:
        for records, lines in self.source.line_blocks():
            yield from parse_each(self._parse, records, lines)

    def _refuse_joined(self, names: list[str]) -> None:
        try:
            separator = find_label_style(names, FieldSettings(multi_hot=False), FieldSettings())["label_separator"]
        except InvalidRecord as error:
            raise self.source.error(str(error)) from None
        distinct = set(names)
        compounds = sorted(name for name in distinct if separator and separator in name)
        joined = [name for name in compounds if not distinct.isdisjoint(split(name, separator))]
        if joined:
            raise self.source.error(
                f"has labels such as {quoted(joined[0])}, which may be one or several: "
                f"split them with --label-separator {separator!r}"
            )

    def _parse(self, record: bytes) -> Document:
        text = decoded(record)
        if self._is_csv and (start := _COMMAS.match(text)):
            text = f"{start[0]} {text[start.end() :]}"
        labels = _LEADING.match(text)[0]  # type: ignore[index]
        text = text[len(labels) :]
        if "_" in text and PREFIX in text:
            labels += " ".join(PREFIX + name for name in _ANYWHERE.findall(text))
            text = _ANYWHERE.sub("", text)
        if not (text := text.strip()):
            raise InvalidRecord(f"{EMPTY}: the line has no text")
        check_length(text)
        return tuple.__new__(Document, (None, text, None, self._truth(labels), b""))  # twice as fast as calling it

    def _read_labels(self, labels: str) -> list[str] | None:
        if "" in (written := _ANYWHERE.findall(labels)):
            raise InvalidRecord(f"{PREFIX} must be followed by a name, with no space between")
        with about("the line"):
            return self._names(name for part in _unjoined(written) for name in split(part, self._separator)) or None


def _unjoined(written: list[str]) -> list[str]:
    """Without the commas that people put between labels."""
    return [name.rstrip(",;") for part in written for name in part.split(PREFIX)]
