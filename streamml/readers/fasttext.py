"""fastText's lines, `__label__a __label__b some text`. Without labels they are plain lines of text."""

import re

from streamml.readers.label_check import find_label_style
from streamml.readers.reader import SAMPLE_ROWS, FormatReader, Rows, parse_each
from streamml.readers.source import decoded
from streamml.settings.groups import FieldSettings
from streamml.wire.documents import EMPTY, LONG_TEXT, Document, check_length
from streamml.wire.labels import FASTTEXT_PREFIX as PREFIX
from streamml.wire.labels import LabelReader, split
from streamml.wire.values import InvalidRecord, quoted

_FEW = 20  # up to this many leading labels, splitting them off is quicker than a search
_ANYWHERE = re.compile(rf"(?<!\S){PREFIX}(\S*)\s*")
_COMMAS = re.compile(rf"(?:{PREFIX}[^\s,]+[\s,]+)*{PREFIX}[^\s,]+,")  # the labels, if a comma ends them


class FastText(FormatReader):
    no_labels = f"has no labels: each is written {PREFIX}name"

    def choose(self) -> None:
        source = self.source
        source.look_for(rb"\S")
        self.description = "fastText" if PREFIX.encode() in source.pending else "lines of text"
        self._labels, self._separator = LabelReader(), self.settings.label_separator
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
        labels: list[str] = []
        while text.startswith(PREFIX) and len(labels) < _FEW and len(parts := text.split(None, 1)) == 2:
            labels.append(parts[0][len(PREFIX) :])
            text = parts[1]
        if "_" in text and PREFIX in text:
            labels += _ANYWHERE.findall(text)
            text = _ANYWHERE.sub("", text)
        if not (text := text.strip()):
            raise InvalidRecord(f"{EMPTY}: the line has no text")
        if len(text) > LONG_TEXT:
            check_length(text)
        if not self._labels.are_clean(labels) or (
            len(labels) > 1 and (len(labels) > _FEW or len(set(labels)) < len(labels))
        ):
            labels = self._names(labels)
        return tuple.__new__(Document, (None, text, None, labels or None, b""))  # twice as fast as calling it

    def _names(self, written: list[str]) -> list[str]:
        if "" in written:
            raise InvalidRecord(f"{PREFIX} must be followed by a name, with no space between")
        try:
            return self._labels.names(name for part in _unjoined(written) for name in split(part, self._separator))
        except InvalidRecord as error:
            raise InvalidRecord(f"the line {error}") from None


def _unjoined(written: list[str]) -> list[str]:
    """Without the commas that people put between labels."""
    return [name.rstrip(",;") for part in written for name in part.split(PREFIX)]
