"""Numbers, and yes or no, as people and spreadsheets write them. The scanner reads the plain ones."""

import math
import re
from collections.abc import Iterable
from itertools import islice

from streamml.wire.values import InvalidRecord, quoted

MISSING = frozenset(("", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n", "-", "\N{EN DASH}"))
YES_OR_NO = {
    **dict.fromkeys(("true", "t", "yes", "y", "x", "wahr", "vrai", "verdadero", "\N{CHECK MARK}"), 1.0),
    **dict.fromkeys(("false", "f", "no", "n", "falsch", "faux", "falso"), 0.0),
}

_DECORATION = re.compile("^'|[$€£¥%\\s]|(?<=\\d)['\N{RIGHT SINGLE QUOTATION MARK}](?=\\d{3})")
_EXPONENT = r"(?:[eE][-+]?\d+)?"
_SHAPES = {
    ".": re.compile(rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:,\d\d)*(?:,\d{{3}})+)(?:\.\d*)?|\.\d+){_EXPONENT}"),
    ",": re.compile(rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:\.\d{{3}})+)(?:,\d*)?|,\d+){_EXPONENT}"),
}


def readings(cell: str) -> dict[str, float]:
    """The value that a cell has under each decimal mark that makes it a number.

    >>> readings("1,234"), readings("-0,5"), readings("12%"), readings("soon")
    ({'.': 1234.0, ',': 1.234}, {',': -0.5}, {'.': 0.12, ',': 0.12}, {})
    """
    if re.search(r"\d\s+(?!\d{3}(?!\d))\d", cell):
        return {}  # several numbers, not groups of thousands
    bare = _DECORATION.sub("", cell).replace("\N{MINUS SIGN}", "-")
    if bare.startswith("(") and bare.endswith(")"):
        bare = "-" + bare[1:-1]
    scale = 100 if "%" in cell else 1
    return {
        point: float(bare.replace("," if point == "." else ".", "").replace(",", ".")) / scale
        for point, shape in _SHAPES.items()
        if shape.fullmatch(bare)
    }


def find_point(cells: Iterable[str]) -> str | None:
    """The decimal mark of most of the first cells that can be read in only one way."""
    votes = list(islice((next(iter(found)) for found in map(readings, cells) if len(found) == 1), 100))
    return max(_SHAPES, key=votes.count) if votes else None


def is_number(cell: str) -> bool:
    return bool(_SHAPES["."].fullmatch(cell) or readings(cell))


def is_yes_or_no(cell: str) -> bool:
    return cell.casefold() in YES_OR_NO or bool(re.fullmatch(r"[01](?:[.,]0*)?(?:[eE]\+0+)?", cell))


def is_no(cell: str) -> bool:
    return YES_OR_NO.get(cell.casefold()) == 0 or 0 in readings(cell).values()


def number(cell: str, point: str | None) -> float:
    """A cell's value, or NaN if it is missing."""
    word = cell.strip().casefold()
    if word in MISSING:
        return math.nan
    if word in YES_OR_NO:
        return YES_OR_NO[word]
    found = readings(cell)
    values = {value for mark, value in found.items() if point in (mark, None)}
    if len(values) > 1 or (found and not values):
        raise InvalidRecord(f"holds {quoted(cell)}, whose decimal mark is in doubt: pass --decimal point or comma")
    if not values or not math.isfinite(value := values.pop()):
        raise InvalidRecord(f"holds {quoted(cell)}, which is not a finite number")
    return value
