"""How a file writes its labels, told from its first rows, and whether the result is plausible."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from statistics import mode
from typing import Any

from streamml.settings.groups import FieldSettings
from streamml.wire.labels import SEPARATORS, clean_name, is_vector, split, structure_in
from streamml.wire.values import UNKNOWN, InvalidRecord, quoted

log = logging.getLogger(__name__)

_ENOUGH_ROWS = 10  # to say that labels seldom repeat
_MANY_ROWS = 100
_USUAL_MARKS = (*SEPARATORS, " ", "/", "#")
_WHOLE = "or pass --label-separator ';' to keep such names whole"


def find_label_style(values: Iterable[Any], given: FieldSettings, inherited: FieldSettings) -> dict[str, Any]:
    """The settings by which to read these label values. Raises `InvalidRecord` if they would give junk."""
    cells: list[str] = []
    structures = []
    for value in values:
        with suppress(InvalidRecord):  # it is named when its turn comes
            if isinstance(value, list | dict):
                structures.append(value)
            elif (cell := "" if value is None else str(value).strip()) not in ("", given.unknown_label, *UNKNOWN):
                structure = structure_in(cell)
                cells.append(cell) if structure is None else structures.append(structure)
    if (multi_hot := given.multi_hot) is None:
        multi_hot = inherited.multi_hot or _is_multi_hot(cells, structures)
    separator = given.label_separator or inherited.label_separator
    if not (separator or multi_hot):
        separator = _likeliest_separator(cells)
        if complaint := _implausible(cells, separator, may_be_digits=given.multi_hot is None):
            raise InvalidRecord(f"has labels such as {complaint}")
        if example := _joined_in_lists(structures):
            raise InvalidRecord(
                f"has lists of one string such as {quoted(example)}: list each label by itself, {_WHOLE}"
            )
    return {
        "label_separator": separator,
        "multi_hot": multi_hot,
        "label_threshold": given.label_threshold or inherited.label_threshold,
        "unknown_label": given.unknown_label or inherited.unknown_label,
    }


def _likeliest_separator(cells: Sequence[str]) -> str | None:
    if any(" " in cell for cell in cells) and all(re.fullmatch("[0-9 ]+", cell) for cell in cells):
        return " "
    return next((mark for mark in SEPARATORS if any(mark in cell for cell in cells)), None)


def _is_multi_hot(cells: Sequence[str], structures: Sequence[Any]) -> bool | None:
    """Whether the rows are 0/1 vectors of one width, or None if nothing shows."""
    digits = [list(map(int, cell)) for cell in cells if re.fullmatch("[01]{2,}", cell)]
    vectors = [value for value in structures if is_vector(value) and all(-1 <= (mark or 0) <= 1 for mark in value)]
    vectors += digits if any(row[0] == 0 for row in digits) else []  # else they may be classes such as 10 and 11
    if not vectors:
        return None
    width = mode(map(len, vectors))
    share = sum(len(vector) == width for vector in vectors) / (len(cells) + sum(map(bool, structures)))
    if width > 2:
        return share > 0.5
    return share == 1 and any(vector != [0, 1] for vector in vectors)


def _implausible(cells: Sequence[str], separator: str | None, *, may_be_digits: bool) -> str | None:
    """An example of a label that cannot be meant, its cause, and the flag that mends it."""
    uses = Counter(clean_name(name) for cell in cells for name in split(cell, separator))
    names = sorted(uses)
    if may_be_digits and len(names) > 2 and all(re.fullmatch("[01]+", n) for n in names) and max(map(len, names)) > 2:
        return (
            f"{quoted(names[-1])}, which look like a 0 or 1 for every label whose leading zeros were lost: "
            "save the column as text, or pass --no-multi-hot if they are names"
        )
    fractions = [name for name in names if re.fullmatch(r"-?0\.\d*[1-9]\d*", name)]
    if 2 * len(fractions) > len(names):
        return (
            f"{quoted(fractions[0])}, which are fractions: name the column with --label-columns "
            f"and pass --label-threshold, {_WHOLE}"
        )
    for mark in _USUAL_MARKS if separator else (*_USUAL_MARKS, *_marks_between_words(names)):
        if name := _joined_by(mark, uses) or (not separator and mark in (" ", "_") and _rare_combination(mark, uses)):
            return f"{quoted(name)}, which may be one or several: split them with --label-separator {mark!r}, {_WHOLE}"
    if separator and (example := _cut_in_pieces(set(cells), separator)):
        return f"{quoted(example)}, which {separator!r} may cut in pieces: name what separates labels, {_WHOLE}"
    if len(cells) >= _MANY_ROWS and 0.9 * uses.total() < len(names):
        log.warning("Hardly any label occurs twice, as with %s: is --label-field the right one?", quoted(names[0]))
    return None


def _marks_between_words(names: Iterable[str]) -> list[str]:
    marks = Counter(mark for name in names for mark in re.findall(r"(?<=[^\W_])(?: and |[\W_]++)(?=[^\W_])", name))
    return [mark for mark, _ in marks.most_common(5) if mark not in _USUAL_MARKS]


def _joined_by(mark: str, uses: Counter[str]) -> str | None:
    """A name with the mark in it, if most such names look like several labels."""
    compounds = {name: parts for name in sorted(uses) if len(parts := split(name, mark)) > 1}
    if not compounds:
        return None
    sharers = Counter(part for name in uses for part in set(split(name, mark)))
    later = {part for parts in compounds.values() for part in parts[1:]}
    seldom_repeat = uses.total() >= _ENOUGH_ROWS and 3 * sum(uses[name] == 1 for name in compounds) > uses.total()

    def is_joined(name: str, parts: Sequence[str]) -> bool:
        if mark == "#" and re.search(r"\w#[^\W\d]", name):  # as doccano writes, and unlike c# or "bug #3"
            return True
        if mark == " " and seldom_repeat and name.islower():  # a long tail of tags, each beside a common one
            return any(sharers[part] > 1 for part in parts)
        if mark not in (*SEPARATORS, "#") and parts[0] not in later and parts[0] not in uses:
            return False  # it only ever leads, as "very" does in "very good" and "very bad"
        stands_alone = mark in _USUAL_MARKS or any(part in uses for part in parts)  # other marks are common in names
        return stands_alone and all(sharers[part] > 1 for part in parts)

    joined = [name for name, parts in compounds.items() if is_joined(name, parts)]
    return joined[0] if 2 * len(joined) > len(compounds) else None


def _rare_combination(mark: str, uses: Counter[str]) -> str | None:
    """In a few rows, most labels show only once. A set is then told by being rare beside parts that stand alone."""
    compounds = {name: parts for name in sorted(uses) if len(parts := split(name, mark)) > 1}
    rare = {name: alone for name, parts in compounds.items() if uses[name] == 1 and (alone := uses.keys() & parts)}
    whole = [name for name, alone in rare.items() if len(alone) == len(compounds[name])]
    if whole and 10 * len(whole) >= len(compounds):
        return whole[0]
    are_most = len(rare) > max(len(compounds) / 2, 2)  # "very good" and "very bad" are not enough
    return next(iter(rare)) if are_most and len(set().union(*rare.values())) > 1 else None


def _joined_in_lists(structures: Sequence[Any]) -> str | None:
    """A string of several labels that was put into a list without being split."""
    if not all(isinstance(value, list) and len(value) < 2 for value in structures):
        return None
    uses = Counter(name for value in structures for name in value if isinstance(name, str))
    return next(filter(None, (_joined_by(mark, uses) for mark in SEPARATORS)), None)


def _cut_in_pieces(cells: Collection[str], separator: str) -> str | None:
    """A cell whose separator stands inside brackets, or in a phrase whose parts occur nowhere else."""
    sharers = Counter(part for cell in cells for part in set(split(cell, separator)))
    for cell in sorted(cells):
        if len(parts := split(cell, separator)) > 1:
            is_open = any(part.count(left) > part.count(right) for part in parts for left, right in ("()", "[]"))
            if is_open or (separator == "," and re.match("(and|or|&) ", parts[-1]) and sharers[parts[-1]] == 1):
                return cell
    return None
