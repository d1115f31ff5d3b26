"""A label value, from a cell or a field, to label names."""

import ast
import json
import re
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any

from streamml.wire.values import InvalidRecord, quoted

MAX_LABELS = 1000
MAX_LABEL_LENGTH = 500
SEPARATORS = (";", "|", ",")  # the less likely one is to be part of a name, the earlier

STRING_LITERAL = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ITEM = re.compile(rf"""\s*(?:({STRING_LITERAL})|np\.\w+\(({STRING_LITERAL}|\d+)\)|([^\s,;'"][^,;]*))\s*[,;]?""")


class LabelReader:
    def __init__(self, separator: str | None = None) -> None:
        self._separator = separator
        self._clean: set[str] = set()
        self.are_clean = self._clean.issuperset  # whether names are known to need no work

    def read(self, value: Any) -> list[str] | None:
        if value is None:
            return None
        if isinstance(value, str) or type(value) is int:
            if not self._separator:
                raise InvalidRecord("must be a list of label names, or a string when --label-separator is set")
            return split_labels(str(value), self._separator)
        if not isinstance(value, list) or not {str, int}.issuperset(map(type, value)):
            raise InvalidRecord("must be a list of label names")
        if len(value) > 2 and {0, 1}.issuperset(value):
            raise InvalidRecord("must list the labels that apply, not a 0 or 1 for every label")
        if "" in value:
            raise InvalidRecord("holds an empty name")
        labels = checked(list(map(str, value)))
        if len(self._clean) < 2**17:
            self._clean.update(labels)
        return labels


def is_list(cell: str) -> bool:
    """Whether a cell is a list, set or tuple as Python, JSON, NumPy or PostgreSQL print one."""
    return (
        (cell[:1] + cell[-1:] in ("[]", "{}") and not re.match(r"\[[^'\"\]]*\].", cell))
        or cell in ("()", "set()")
        or (cell.startswith(("('", '("')) and cell.endswith(")"))
    )


def find_separator(cells: Iterable[str]) -> str | None:
    """The separator that a sample of cells uses, if any. Raises `InvalidRecord` if it seems to use two."""
    distinct = {cell for cell in map(str.strip, cells) if not is_list(cell)}
    found = next((mark for mark in SEPARATORS if any(mark in cell for cell in distinct)), None)
    names = {name for cell in distinct for name in _split_on(found, cell)}
    for mark in (*SEPARATORS, " ", "/"):
        if example := _joined_by(mark, names):
            raise InvalidRecord(
                f"has labels such as {quoted(example)}, which may be one or several: "
                "say what separates labels with --label-separator"
            )
    return found


def _joined_by(mark: str, names: Collection[str]) -> str | None:
    """A name with the mark in it, if most such names consist of parts that also occur elsewhere."""
    uses = Counter(part for name in names for part in set(_split_on(mark, name)))
    compound = sorted(name for name in names if mark in name)
    joined = [name for name in compound if all(uses[part] > 1 for part in _split_on(mark, name))]
    return joined[0] if 2 * len(joined) > len(compound) else None


def split_labels(cell: str, separator: str | None, *, guessed: bool = False) -> list[str]:
    """The labels in a cell. A guessed separator must not be contradicted by a likelier one.

    >>> split_labels("grain; wheat;", ";"), split_labels("['grain', 'oil, crude']", None)
    (['grain', 'wheat'], ['grain', 'oil, crude'])
    """
    cell = cell.strip()
    if is_list(cell):
        return checked(_items("" if cell == "set()" else cell[1:-1].strip()))
    if cell.startswith(("['", '["')):
        raise InvalidRecord("the list of labels is not closed")
    if guessed:
        mark = next((mark for mark in SEPARATORS if mark in cell or mark == separator), None)
        if separator and mark != separator:
            raise InvalidRecord(
                f"labels are separated by {mark!r} here and by {separator!r} above: pass --label-separator"
            )
        separator = mark
    return checked(_split_on(separator, cell))


def checked(labels: list[str]) -> list[str]:
    """The distinct labels, within the limits that documents have."""
    labels = list(dict.fromkeys(labels))
    if len(labels) > MAX_LABELS:
        raise InvalidRecord(f"more labels than the limit of {MAX_LABELS:,}")
    if labels and max(map(len, labels)) > MAX_LABEL_LENGTH:
        raise InvalidRecord(f"a label is longer than the limit of {MAX_LABEL_LENGTH} characters")
    return labels


def _split_on(separator: str | None, cell: str) -> list[str]:
    parts = (cell.replace(separator, "\n") if separator else cell).split("\n")
    return [name for part in parts if (name := " ".join(part.split()))]


def _items(inside: str) -> list[str]:
    if re.fullmatch(r"[\d.\s]+", inside):
        inside = ",".join(inside.split())
    items, position = [], 0
    while position < len(inside):
        if not (match := _ITEM.match(inside, position)):
            raise InvalidRecord("the list of labels is malformed")
        items.append(_unquoted(match[match.lastindex or 0].strip()))
        position = match.end()
    if len(items) > 2 and set(items) <= {"0", "1", "0.", "1.", "0.0", "1.0"}:
        raise InvalidRecord("a cell must list the labels that apply, not a 0 or 1 for every label")
    return list(filter(None, items))


def _unquoted(item: str) -> str:
    if item[0] not in "'\"":
        return item
    if "\\" not in item:
        return item[1:-1]
    try:
        name: str = json.loads(item) if item[0] == '"' else ast.literal_eval(item)
        name.encode()
    except (ValueError, SyntaxError):
        raise InvalidRecord("the list of labels has a malformed escape") from None
    return name
