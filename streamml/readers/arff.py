"""ARFF, dense or sparse, whose labels are named by a Mulan XML file or counted by MEKA's `-C`."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from streamml.errors import UserError
from streamml.readers import scanner
from streamml.readers.cells import Cells, scan
from streamml.readers.columns import Kind, Role, Schema, TableReader
from streamml.readers.reader import Rows
from streamml.readers.source import decoded
from streamml.readers.table import Spelling, Table
from streamml.wire import numerals
from streamml.wire.labels import LabelReader
from streamml.wire.literals import STRING_LITERAL
from streamml.wire.values import InvalidRecord, listing, quoted

MAX_ATTRIBUTES = 2_000_000

_ATTRIBUTE = re.compile(
    rf"(?i)@attribute\s+({STRING_LITERAL}|[^\s{{]+)\s*(?:\{{((?:{STRING_LITERAL}|[^}}])*+)\}}|(?<=\s)(\w+))"
)
_NUMERIC_ATTRIBUTE = re.compile(rb"@attribute ([\w.-]+) numeric\n", re.IGNORECASE)  # most lines of a wide header
_VALUE = re.compile(rf"\s*({STRING_LITERAL}|[^,]+)")
_LABEL_COUNT = re.compile(r"""[\s:'"]-[Cc]\s*(-?\d{1,9})\b""")
_REORDERED = re.compile(r"weka\.filters\.\S*Reorder-R(?!1\b|first)")
_ESCAPE = re.compile(r"\\(u(?![dD][89a-fA-F])[0-9a-fA-F]{4}|.)")
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r"}
_KINDS = {
    **dict.fromkeys(("numeric", "real", "integer"), Kind.NUMBER),
    "string": Kind.PROSE,
    "date": Kind.CODE,
}


def unquote(cell: str) -> str:
    """A value without its quotes and escapes. A missing value is empty."""
    if len(cell) < 2 or cell[0] not in "'\"" or cell[-1] != cell[0]:
        return "" if cell == "?" else cell
    inside = cell[1:-1]
    if "\\" not in inside:
        return inside
    if "\\\\" not in inside and "\\u" not in inside:  # several times as fast as the general way
        return inside.replace("\\n", "\n").replace("\\t", "\t").replace("\\r", "\r").replace("\\", "")
    return _ESCAPE.sub(lambda m: chr(int(m[1][1:], 16)) if len(m[1]) > 1 else _ESCAPED.get(m[1], m[1]), inside)


_Attribute = tuple[str, Kind, Sequence[str]]  # the last holds a nominal attribute's values


class Arff(TableReader):
    def choose(self) -> None:
        self._relation = ""
        self._attributes: list[_Attribute] = []
        self._read_header()
        names, kinds, _ = zip(*self._attributes, strict=True)
        title, labels = self._declared_labels()
        self.choose_roles(Schema(names, kinds, typed=True, labels=labels))
        self._refuse_classes()
        self.description = f"{title}; {self.columns.describe()}"

    def read(self) -> Rows:
        source, width = self.source, len(self._attributes)
        declared = {column: values for column, (_, _, values) in enumerate(self._attributes) if values}
        table = Table(self.columns, Spelling(unquote, LabelReader(self.settings), declared=declared))
        # What a sparse row omits is the first value, which for a nominal attribute need not mean nothing.
        worded = (Role.CATEGORY, Role.LABELS)
        implied = [c for c, values in declared.items() if values[0] != "0" or self.columns.roles[c] in worded]
        first = source.look_for(rb"^[ \t]*[^%\s].*\n")
        delimiter = "\t" if first and b"\t" in first[0].strip() and not re.search(rb"[,{]", first[0]) else ","
        scanning = ord(delimiter), np.array(implied, np.int64), np.empty(width, np.int64)
        complaints = {
            scanner.WRONG_WIDTH: f"the row does not have a value for each of the {width:,} attributes",
            scanner.OPEN_QUOTE: "a quote is not closed",
            scanner.EMPTY_VALUE: "a value is empty; a missing one is written ?",
            scanner.BAD_PAIR: "a sparse row must hold pairs such as {3 1, 8 0.5}",
            scanner.BAD_INDEX: f"an index is past the last attribute, which is {width - 1}",
            scanner.REPEATED_INDEX: "an index is repeated",
            scanner.OPEN_BRACE: "a comma or the closing brace is missing",
            scanner.TRAILING: "something follows the last value, or a quoted one; weights are not supported",
        }
        for cells in scan(source, lambda: Cells(source, scanner.split_arff, *scanning, spare=width), complaints):
            yield from table.blocks(cells)

    def _read_header(self) -> None:
        for _ in self.source.rounds():
            lines = self.source.whole_lines().splitlines(keepends=True)
            for place, line in enumerate(lines):
                if (plain := _NUMERIC_ATTRIBUTE.fullmatch(line)) and len(self._attributes) < MAX_ATTRIBUTES:
                    self._attributes.append((plain[1].decode(), Kind.NUMBER, ()))
                    continue
                if line.lstrip()[:5].lower() == b"@data" and self._attributes:
                    self.source.consume(sum(map(len, lines[: place + 1])), place + 1)
                    return
                try:
                    self._declare(line.strip())
                except InvalidRecord as error:
                    raise self.source.error(str(error), self.source.line + place) from None
            self.source.consume(sum(map(len, lines)), len(lines))
        raise self.source.error("has no @data line")

    def _declare(self, line: bytes) -> None:
        if not line or line.startswith(b"%"):
            return
        if line[:9].lower() == b"@relation":
            self._relation = line.decode(errors="replace")
            return
        if not (match := _ATTRIBUTE.match(decoded(line))):
            raise InvalidRecord("expected @relation, @attribute with a name and a type, or @data after them")
        if len(self._attributes) == MAX_ATTRIBUTES:
            raise InvalidRecord(f"more attributes than the limit of {MAX_ATTRIBUTES:,}")
        name = unquote(match[1]) or match[1]
        if match[3] is not None:
            if match[3].lower() not in _KINDS:
                raise InvalidRecord(f"attributes of type {quoted(match[3])} are not supported")
            self._attributes.append((name, _KINDS[match[3].lower()], ()))
            return
        values = [unquote(value.strip()).strip() for value in _VALUE.findall(match[2])]
        self._attributes.append((name, Kind.BINARY if {*values} <= {"0", "1"} else Kind.CATEGORY, values))

    def _refuse_classes(self) -> None:
        for name, _, values in (self._attributes[column] for column in self.columns.having(Role.FLAG)):
            if not all(numerals.is_yes_or_no(value) or numerals.is_number(value) for value in values):
                raise self.source.error(
                    f"is a multi-target data set: its target {quoted(name)} is one of {listing(values, 6)}, "
                    "and not 0 or 1; learn one target with --label-field, or several with --label-columns"
                )

    def _declared_labels(self) -> tuple[str, list[int]]:
        """The flavour of ARFF, and the attributes that it says are labels. A `-C` may be older than their order."""
        settings = self.settings
        xml = settings.labels_xml or _xml_beside(self.source.path)
        if settings.labels_xml or not (count := _LABEL_COUNT.search(self._relation)):
            return self._mulan_labels(xml) if xml else ("ARFF", [])
        with suppress(UserError):  # the XML file beside it may belong to something else
            if xml and (declared := self._mulan_labels(xml))[1]:
                return declared
        return "MEKA ARFF", self._meka_labels(int(count[1]), self._relation[count.end() :])

    def _meka_labels(self, count: int, later_filters: str) -> list[int]:
        width, settings = len(self._attributes), self.settings
        if abs(count) >= width:
            raise self.source.error(f"says -C {count}, but has only {width:,} attributes")
        if count > 0 and _REORDERED.search(later_filters):
            if settings.label_field or settings.label_columns:
                return []
            raise self.source.error(
                f"says -C {count}, but its attributes were reordered afterwards: "
                "name the labels with --labels-xml or --label-columns"
            )
        return list(range(count) if count >= 0 else range(width + count, width))

    def _mulan_labels(self, xml: Path) -> tuple[str, list[int]]:
        places = {name: column for column, (name, _, _) in enumerate(self._attributes)}
        labels = _labels_in(xml)
        absent = [label for label in labels if label not in places]
        if absent and (self.options.labelled or len(absent) < len(labels)):
            raise self.source.error(f"has no attribute {quoted(absent[0])}, which {xml} names as a label")
        return f"Mulan ARFF with {xml.name}", sorted(places[label] for label in labels if label in places)


def _xml_beside(path: Path | None) -> Path | None:
    """For `yeast-train.arff.gz`, `yeast-train.xml` or else `yeast.xml`."""
    if path is None:
        return None
    stem = re.sub(r"(?i)(\.arff)?(\.(gz|bz2|xz))?$", "", path.name)
    ends = [len(stem), *reversed([match.start() for match in re.finditer(r"[-_. ]", stem)])]
    return next(filter(Path.is_file, (path.with_name(f"{stem[:end]}.xml") for end in ends)), None)


def _labels_in(xml: Path) -> list[str]:
    try:
        elements = ElementTree.parse(xml).iterfind(".//{*}label")
    except (OSError, ElementTree.ParseError, LookupError, ValueError) as error:
        raise UserError(f"cannot read the labels in {xml}: {error}") from None
    labels = [element.get("name", "") for element in elements]
    if not labels:
        raise UserError(f'{xml} names no labels: each is written <label name="...">')
    return labels
