"""A label value to what it says about a row's labels, for a cell of a file and a field of a record alike.

A reason for refusing a value reads on from the name of its field, and never quotes the value.
"""

import html
import logging
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import compress, count
from typing import Any

from streamml.data.batch import Partial, Truth
from streamml.settings.groups import FieldSettings
from streamml.wire import numerals
from streamml.wire.literals import MAX_DEPTH, MAX_ITEMS, TOO_LONG, parse_literal
from streamml.wire.values import UNKNOWN, InvalidRecord, follow, load_json, quoted

log = logging.getLogger(__name__)

MAX_LABELS = 1000
MAX_LABEL_LENGTH = 500
MAX_CELL_LENGTH = 2**20  # of labels that are written as one string
SEPARATORS = (";", "；", "|", "｜", ",", "，", "、")  # the less likely one is to be part of a name, the earlier
FASTTEXT_PREFIX = "__label__"

_NAME_KEYS = ("name", "label", "class", "tag", "term", "title", "value", "text", "display_name", "slug", "description")
_MARK_KEYS = ("score", "confidence", "probability", "value", "selected")
_WRAPPER_KEYS = (
    *("choices", "taxonomy", "labels", "tags"),  # of labelling tools and web services
    *("nodes", "edges", "node", "value", "values", "list", "element"),  # of GraphQL, Jira and Parquet
)
_ENCLOSED = re.compile(r"(?:<[^<>]+>\s*)++|(?:\[[^\[\]]+\]\s*)++")  # <a><b>, as Stack Exchange writes tags, or [a][b]
_VECTOR = re.compile(r"[01](?:\.[0-9]*)?(?:[\s,;|]+[01](?:\.[0-9]*)?)++")
_SPACES = re.compile(r"[^\S\n]+")
_INVISIBLE = dict.fromkeys(map(ord, "\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}"))
_REMEMBERED_NAMES, REMEMBERED_CELLS, _SHORT_CELL = 2**17, 2**14, 1000
TOO_MANY = f"holds more labels than the limit of {MAX_LABELS:,}"


class LabelReader:
    """Reads lists, objects, 0/1 vectors, and strings that hold any of these. Raises `InvalidRecord`.

    >>> read = LabelReader().read
    >>> read("grain; wheat"), read("<oil><gas>"), read([{"id": 4, "name": "oil"}]), read({"oil": 1, "gas": 0})
    (['grain', 'wheat'], ['oil', 'gas'], ['oil'], ['oil'])
    >>> read([0, 1, 1]), read("[]"), read("")
    (['1', '2'], [], None)
    """

    def __init__(self, given: FieldSettings | None = None, found: FieldSettings | None = None) -> None:
        """What is not `given` may have been `found` in the first rows of a file, or in a model's training file."""
        given, found = given or FieldSettings(), found or FieldSettings()
        self.blank: Truth = [] if given.empty_labels == "none" else None
        self._separator = given.label_separator or found.label_separator
        self._may_guess = not given.label_separator and self._separator in (None, *SEPARATORS)
        self._multi_hot = found.multi_hot if given.multi_hot is None else given.multi_hot
        self._threshold = given.label_threshold or found.label_threshold
        self._unknown = given.unknown_label or found.unknown_label
        self._read_short_cell = lru_cache(REMEMBERED_CELLS)(self._read_cell)
        self._read_short_json = lru_cache(REMEMBERED_CELLS)(lambda value: self.read(load_json(value)))
        self._spellings: dict[str, str] = {}  # the first of each group that looks alike
        self._clean: set[str] = set()
        self.are_clean = self._clean.issuperset  # whether these names are known to be good as they are

    def read(self, value: Any) -> Truth:
        if isinstance(value, str):
            return self._read_short_cell(value) if len(value) < _SHORT_CELL else self._read_cell(value)
        if value is None or value != value:
            return None
        if isinstance(value, list | dict) and len(value) > MAX_ITEMS:
            raise InvalidRecord(TOO_LONG)
        if isinstance(value, dict):
            return self._read_object(value) if value else None
        if isinstance(value, list):
            return self._read_usual_list(value) or self._read_list(value)
        return None if self.is_unknown(value) else self.names(self._names_in(value))

    def read_json(self, values: list[bytes]) -> list[Truth]:
        """Many values as JSON. Most have come before, and are not even decoded."""
        read = self._read_short_json if max(map(len, values)) < _SHORT_CELL else self._read_short_json.__wrapped__
        return list(map(read, values))

    def read_inside(self, cell: str, steps: Sequence[str]) -> Truth:
        """The labels at a path inside the list or object that a cell holds."""
        return self.read(follow(_structure(cell.strip()), steps) if cell.strip() else cell)

    def read_marks(self, marks: Mapping[str, Any]) -> Truth:
        """A yes or no for each label. If some are unknown, the row says nothing about the labels that it leaves out."""
        answers = {name: self.mark(value) for name, value in marks.items()}
        relevant = self.names(name for name, answer in answers.items() if answer)
        if None not in answers.values():
            return relevant
        spelt = dict.fromkeys(self._name(name) for name, answer in answers.items() if answer is False)
        irrelevant = [name for name in spelt if name and name not in relevant]
        return Partial(relevant, irrelevant) if relevant or irrelevant else None

    def read_columns(self, values: Mapping[str, Any]) -> Truth:
        """Several fields, which each mark one label yes or no, or else each name labels."""
        are_whole = {int, bool}.issuperset(map(type, values.values()))
        if are_whole and self._unknown is None:  # the many zeros need no look
            return self.read_marks(dict(compress(values.items(), values.values())))
        if not any(isinstance(value, list | dict) or _is_word(value) for value in values.values()):
            return self.read_marks(values)
        return self.union([self.read(value) for value in values.values()])

    def union(self, truths: Sequence[Truth]) -> Truth:
        """What several values say together. Those that say nothing do not count."""
        known = [truth for truth in truths if truth is not None]
        if len(known) < 2:
            return known[0] if known else None
        labels = self.names(name for truth in known for name in (truth.add if isinstance(truth, Partial) else truth))
        partials = [truth for truth in known if isinstance(truth, Partial)]
        removed = [name for truth in partials for name in truth.remove if name not in labels]
        return Partial(labels, removed) if partials else labels

    def mark(self, value: Any) -> bool | None:
        """Whether a label applies, or None if that is unknown."""
        if value is None or self.is_unknown(value):
            return None
        if isinstance(value, str):
            if not value.strip():
                return None if self.blank is None else False
            try:
                value = numerals.number(value, ".")
            except InvalidRecord:
                raise InvalidRecord("holds a word where a label must be marked yes or no") from None
        if not isinstance(value, int | float):
            raise InvalidRecord("must be a list of label names, or mark each label yes or no")
        if value != value:
            return None
        if self._threshold is not None:
            return value >= self._threshold
        if value in (0, 1):
            return value == 1
        if value == -1:
            raise InvalidRecord(
                "holds -1: pass --unknown-label -1 if that means unknown, or --label-threshold 0.5 if it means no"
            )
        what = "a fraction" if 0 < value < 1 else "a number other than 0 or 1"
        raise InvalidRecord(f"holds {what}: say from what value a label applies, as with --label-threshold 0.5")

    def names(self, written: Iterable[str]) -> list[str]:
        """The distinct names, each in its one spelling."""
        labels: dict[str, None] = {}
        for name in written:
            if name in self._clean or (name := self._name(name)):
                labels[name] = None
                if len(labels) > MAX_LABELS:
                    raise InvalidRecord(TOO_MANY)
        return list(labels)

    def _name(self, written: str) -> str:
        if len(written) > MAX_LABEL_LENGTH:
            raise InvalidRecord(f"holds a name longer than the limit of {MAX_LABEL_LENGTH} characters")
        name = clean_name(written)
        if name and name not in self._clean and len(self._clean) < _REMEMBERED_NAMES:
            self._clean.add(name)
            if (other := self._spellings.setdefault(_loosely(name), name)) != name:
                log.warning(
                    "The labels %s and %s differ only in case, width or a full stop: "
                    "if they are one, merge them with --label-map",
                    *map(quoted, (other, name)),
                )
        return name

    def is_unknown(self, value: Any) -> bool:
        return self._unknown is not None and str(value).strip().removesuffix(".0") == self._unknown

    def _read_cell(self, cell: str) -> Truth:
        cell = cell.strip()
        if cell in UNKNOWN or self.is_unknown(cell):
            return None
        structure = structure_in(cell, digits=bool(self._multi_hot))
        if structure is None or (self._separator and is_bracketed_name(cell)):
            return self.names(split(cell, self._separator_in(cell))) or self.blank
        return self.read(structure)

    def _separator_in(self, cell: str) -> str | None:
        """A separator that was only guessed must not be contradicted by a likelier one."""
        if not self._may_guess:
            return self._separator
        mark = next((mark for mark in SEPARATORS if mark in cell or mark == self._separator), None)
        if self._separator and _loosely(self._separator) != _loosely(mark or ""):
            raise InvalidRecord(f"is split by {mark!r} here and by {self._separator!r} before: pass --label-separator")
        return mark

    def _read_object(self, value: dict[Any, Any]) -> Truth:
        if _name_of(value) is not None or any(isinstance(value.get(key), list | dict) for key in _WRAPPER_KEYS):
            return self.names(self._names_in(value))
        return self.read_marks({str(name): mark for name, mark in value.items()})

    def _read_usual_list(self, values: list[Any]) -> list[str] | None:
        """Names that were met before, alone or as the `name` of objects that mark nothing. This only saves time."""
        if values and type(values[0]) is dict:
            values = [type(one) is dict and one.keys().isdisjoint(_MARK_KEYS) and one.get("name") for one in values]
        is_usual = len(values) <= MAX_LABELS and {str}.issuperset(map(type, values)) and self.are_clean(values)
        return list(dict.fromkeys(values)) if is_usual else None

    def _read_list(self, values: list[Any]) -> Truth:
        if len(values) == 1 and isinstance(values[0], list) and is_vector(values[0]):  # as array([...]) is parsed
            values = values[0]
        if is_vector(values) and (self._multi_hot or all(value is None or 0 <= value <= 1 for value in values)):
            may_be_ids = len(values) == 2 and all(type(value) is int for value in values)
            if self._multi_hot or (self._multi_hot is None and not may_be_ids):
                return self._read_positions(values)
            if len(set(values)) < len(values):
                raise InvalidRecord("seems to hold a 0 or 1 for every label, and not their names: pass --multi-hot")
        labels = self.names(self._names_in(values))
        return self.blank if not labels and values and not any(values) else labels

    def _read_positions(self, marks: list[Any]) -> Truth:
        if {0, 1}.issuperset(marks) and self._unknown not in ("0", "1"):  # so the many zeros need no name
            return self.read_marks(dict.fromkeys(map(str, compress(count(), marks)), 1))
        return self.read_marks({str(place): mark for place, mark in enumerate(marks)})

    def _names_in(self, value: Any, depth: int = 0) -> Iterator[str]:
        if depth > MAX_DEPTH:
            raise InvalidRecord(f"holds lists nested deeper than the limit of {MAX_DEPTH} levels")
        if isinstance(value, str):
            yield value
        elif isinstance(value, list):
            if depth and {str} < set(map(type, value)) <= {str, int, float}:
                raise InvalidRecord("holds spans of the text, or pairs of a name and a number, and not a list of names")
            for item in value:
                yield from self._names_in(item, depth + 1)
        elif isinstance(value, dict):
            yield from self._names_in_object(value, depth)
        elif type(value) is int or (type(value) is float and value.is_integer()):
            yield str(int(value))
        elif value is not None:
            raise InvalidRecord("must be a list of label names, and these must be strings or whole numbers")

    def _names_in_object(self, value: dict[Any, Any], depth: int) -> Iterator[str]:
        if isinstance(paths := value.get("taxonomy"), list) and all(isinstance(path, list) for path in paths):
            yield from ("/".join(map(str, path)) for path in paths)  # Label Studio lists the steps to each label
        elif wrapped := [value[key] for key in _WRAPPER_KEYS if isinstance(value.get(key), list | dict)]:
            yield from self._names_in(wrapped[0] if (name := _name_of(value)) is None else name, depth + 1)
        elif (name := _name_of(value)) is None:
            raise InvalidRecord("holds objects with no name: lead to it with a path, as in --label-field tags.code")
        elif all(self.mark(value[key]) for key in _MARK_KEYS if isinstance(value.get(key), int | float)):
            yield name


def _name_of(value: dict[Any, Any]) -> str | None:
    """An object's name, unless it maps labels to yes or no and one of them is called like a name."""
    for key in _NAME_KEYS:
        name = value.get(key, value.get(key.title()))
        if isinstance(name, str) and not (len(value) > 1 and all(map(_is_mark, value.values()))):
            return name
    return None


def _is_word(value: Any) -> bool:
    if not isinstance(value, str) or (word := value.strip()).casefold() in numerals.MISSING:
        return False
    return not (numerals.is_yes_or_no(word) or numerals.is_number(word))


def _is_mark(value: Any) -> bool:
    return isinstance(value, str) and numerals.is_yes_or_no(value)


def _loosely(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().removesuffix(".")


def clean_name(name: str) -> str:
    """Spellings that look the same are the same: spaces are trimmed, and accents composed."""
    composed = name if name.isascii() else unicodedata.normalize("NFC", name.translate(_INVISIBLE))
    return _SPACES.sub(" ", composed.strip())


def split(cell: str, separator: str | None) -> list[str]:
    """A line break always separates labels."""
    parts = (cell.replace(separator, "\n") if separator else cell).split("\n")
    return [name for part in parts if (name := part.strip())]


def structure_in(cell: str, *, digits: bool = False) -> list[Any] | dict[str, Any] | None:
    """The list or object that a trimmed cell spells, if any. With `digits`, `011` is a list too."""
    if (structure := _structure(cell)) is not None:
        return structure
    if _ENCLOSED.fullmatch(tags := html.unescape(cell) if cell.startswith("&lt;") else cell):
        return re.findall(r"<([^<>]+)>" if tags[0] == "<" else r"\[([^\]]+)\]", tags)
    if cell.startswith(FASTTEXT_PREFIX):
        return [name.strip(" ,") for name in cell.split(FASTTEXT_PREFIX)]
    if _VECTOR.fullmatch(cell):
        return parse_literal(f"[{cell.replace('|', ',')}]")
    if re.fullmatch(r"""(?:(['"])[^'"]+\1[\s,;]*)++""", cell):
        return parse_literal(f"[{cell}]")
    return list(map(int, cell)) if digits and re.fullmatch("[01]{2,}", cell) else None


def _structure(cell: str) -> list[Any] | dict[str, Any] | None:
    if len(cell) > MAX_CELL_LENGTH:
        raise InvalidRecord(f"is longer than the limit of {MAX_CELL_LENGTH:,} characters")
    return parse_literal(cell)


def is_bracketed_name(cell: str) -> bool:
    """`[bug]` is a list of one label, unless the labels beside it have a separator, as in `[bug];[ui]`."""
    return bool(re.fullmatch(r"""\[(?![\d\s.]+\])[^\[\]{'",;]+\]""", cell))


def is_vector(value: Any) -> bool:
    """Whether it is a list of several numbers, which may be ids of labels or a mark for each label."""
    types = set(map(type, value)) - {type(None)} if isinstance(value, list) and len(value) > 1 else set()
    return bool(types) and types <= {int, float, bool}


def corrections(add: Truth, remove: Truth) -> Partial | None:
    """What the values of `add` and `remove` say together."""
    added, removed = (list(part.add if isinstance(part, Partial) else part or ()) for part in (add, remove))
    if not set(added).isdisjoint(removed):
        raise InvalidRecord("feedback has the same label in add and remove")
    return Partial(added, removed) if added or removed else None
