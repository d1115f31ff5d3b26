"""Rows of cells to documents, once each column has its role. CSV and ARFF differ only in the steps before."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import count, pairwise

import numpy as np

from streamml.data.batch import Batch, Numbers, Partial, Truth
from streamml.readers import scanner
from streamml.readers.cells import Cells
from streamml.readers.columns import ColumnRoles, Role
from streamml.readers.reader import BadRow, Block
from streamml.wire import numerals
from streamml.wire.documents import EMPTY, MAX_ID_LENGTH
from streamml.wire.labels import MAX_LABELS, checked, split_labels
from streamml.wire.values import InvalidRecord, listing, quoted

UNKNOWN = frozenset(("?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N"))


@dataclass(frozen=True)
class Spelling:
    """How a file writes its cells."""

    unquote: Callable[[str], str]
    point: str | None = "."  # None: no cell has shown it yet
    separator: str | None = None
    separator_is_guessed: bool = True
    empty_is_unknown: bool = False  # whether an empty label cell says nothing, or else "no"
    declared: Mapping[int, Sequence[str]] = field(default_factory=dict)  # a column's values; an empty cell is the first


class Table:
    def __init__(self, roles: ColumnRoles, spelling: Spelling) -> None:
        self._names = tuple(roles.names)
        self._roles = roles.roles
        self._spelling = spelling
        self._texts, self._ids = roles.texts, roles.having(Role.ID)
        self._feature_actions = self._actions(roles, Role.NUMBER, Role.CATEGORY)
        self._label_actions = self._actions(roles, Role.FLAG, Role.LABELS)
        self._label_columns = np.count_nonzero(self._label_actions)
        self._flags = {column: roles.names[column] for column in roles.having(Role.FLAG)}
        self._may_repeat = self._label_columns > max(1, len(self._flags))
        self._sets = {column: [name] for column, name in self._flags.items()}  # the labels that an entry stands for
        self._allowed = {column: frozenset(values) for column, values in spelling.declared.items()}
        self._split = lru_cache(2**14)(
            partial(split_labels, separator=spelling.separator, guessed=spelling.separator_is_guessed)
        )

    def blocks(self, cells: Cells) -> Iterator[Block | BadRow]:
        batch = Batch(self._read_texts(cells), self._read_features(cells), self._read_truths(cells))
        return cells.blocks(batch, self._read_ids(cells))

    def _actions(self, roles: ColumnRoles, numeric: Role, worded: Role) -> np.ndarray:
        actions = np.full(len(self._roles), scanner.SKIP, np.uint8)
        actions[roles.having(numeric)], actions[roles.having(worded)] = scanner.NUMBER, scanner.WORD
        return actions

    def _read_ids(self, cells: Cells) -> list[str | None]:
        if not self._ids:
            return [None] * len(cells)
        ids = list(map(self._spelling.unquote, cells.column(self._ids[0])))
        if max(map(len, ids)) > MAX_ID_LENGTH:
            for row in (row for row, own in enumerate(ids) if len(own) > MAX_ID_LENGTH):
                cells.faults.setdefault(row, f"the id is longer than the limit of {MAX_ID_LENGTH:,} characters")
        return [own or None for own in ids]

    def _read_texts(self, cells: Cells) -> list[str]:
        parts = [list(map(self._spelling.unquote, cells.column(column))) for column in self._texts]
        if not parts:
            return [""] * len(cells)
        texts = parts[0] if len(parts) == 1 else ["\n".join(filter(None, row)) for row in zip(*parts, strict=True)]
        if not self._feature_actions.any():
            for row in [row for row, text in enumerate(texts) if not text or text.isspace()]:
                empty = listing(self._names[column] for column in self._texts)
                cells.faults.setdefault(row, f"{EMPTY}: no text in {empty}")
        return texts

    def _read_features(self, cells: Cells) -> Numbers | None:
        if not self._feature_actions.any():
            return None
        categories: dict[str, int] = {}  # only this block's, so that ever-new values cost no memory

        def resolve(column: int, cell: str) -> tuple[int, float]:
            word = self._word(column, cell)
            if self._roles[column] is Role.NUMBER:
                value = self._number(column, word)
                return column, 0.0 if math.isnan(value) else value
            if not word or (word in UNKNOWN and column not in self._allowed):
                return column, 0.0
            return len(self._names) + categories.setdefault(f"{self._names[column]}={word}", len(categories)), 1.0

        numbers = cells.numbers(self._feature_actions, self._spelling.point or ".", resolve)
        numbers.names = (*self._names, *categories) if categories else self._names
        return numbers

    def _read_truths(self, cells: Cells) -> list[Truth]:
        if not self._label_columns:
            return [None] * len(cells)
        sets, spare = self._sets, count(len(self._names))  # each block's label cells overwrite the last block's

        def resolve(column: int, cell: str) -> tuple[int, float]:
            word = self._word(column, cell)
            if not word:
                return column, math.nan if cell == "?" or self._spelling.empty_is_unknown else 0.0
            if self._roles[column] is Role.FLAG:
                return column, self._number(column, word)
            if word in UNKNOWN and column not in self._allowed:
                return column, math.nan
            sets[place := next(spare)] = [word] if column in self._allowed else self._split(word)
            return place, 1.0

        marks = cells.numbers(self._label_actions, self._spelling.point or ".", resolve)
        for entry in np.flatnonzero((marks.values != 1) & ~np.isnan(marks.values)).tolist():
            name, value = quoted(self._names[marks.columns[entry]]), marks.values[entry]
            cells.refuse_entry(marks.starts, entry, f"label column {name} holds {value:g}, which is not 0 or 1")
        present, unknown = _columns_by_row(marks, marks.values == 1), np.isnan(marks.values)
        wholes = [[name for column in columns for name in sets[column]] for columns in present]
        for row in [row for row, labels in enumerate(wholes) if self._may_repeat or len(labels) > MAX_LABELS]:
            try:
                wholes[row] = checked(wholes[row])
            except InvalidRecord as error:
                cells.faults.setdefault(row, str(error))
        return list(map(self._known_part, wholes, _columns_by_row(marks, unknown)) if unknown.any() else wholes)

    def _known_part(self, labels: list[str], unknown: list[int]) -> Truth:
        """What a row says about its labels when some of its label cells say nothing."""
        if len(unknown) == self._label_columns:
            return None
        if self._flags.keys().isdisjoint(unknown):
            return labels
        undecided = {*labels, *(self._names[column] for column in unknown)}
        return Partial(labels, [name for name in self._flags.values() if name not in undecided])

    def _word(self, column: int, cell: str) -> str:
        word = self._spelling.unquote(cell).strip()
        if column not in self._allowed:
            return word
        values = self._spelling.declared[column]
        if cell != "?" and cell and word not in self._allowed[column]:
            raise InvalidRecord(f"{quoted(self._names[column])} holds {quoted(word)}, not one of {listing(values)}")
        return word if cell else values[0]

    def _number(self, column: int, word: str) -> float:
        try:
            return numerals.number(word, self._spelling.point)
        except InvalidRecord as error:
            raise InvalidRecord(f"column {quoted(self._names[column])} {error}") from None


def _columns_by_row(rows: Numbers, wanted: np.ndarray) -> Iterator[list[int]]:
    entries = np.flatnonzero(wanted)
    columns = rows.columns[entries].tolist()
    return (columns[start:end] for start, end in pairwise(entries.searchsorted(rows.starts).tolist()))
