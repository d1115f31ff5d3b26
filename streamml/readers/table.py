"""Rows of cells to documents, once each column has its role. CSV and ARFF differ only in the steps before."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise

import numpy as np

from streamml.data.batch import Batch, Numbers, Partial, Truth
from streamml.readers import scanner
from streamml.readers.cells import Cells
from streamml.readers.columns import ColumnRoles, Role
from streamml.readers.reader import Rows
from streamml.wire import numerals
from streamml.wire.documents import EMPTY, LONG_TEXT, MAX_ID_LENGTH, check_length, checked_id
from streamml.wire.features import EmbeddingReader, category_feature
from streamml.wire.labels import MAX_LABELS, TOO_MANY, LabelReader, clean_name, corrections
from streamml.wire.values import InvalidRecord, about, listing, quoted


@dataclass(frozen=True)
class Spelling:
    """How a file writes its cells."""

    unquote: Callable[[str], str]
    labels: LabelReader
    point: str | None = "."  # None: no cell has shown it yet
    label_path: Sequence[str] = ()  # the steps to the labels inside a cell
    ticked: Collection[int] = ()  # the 0/1 columns in which a blank cell means no
    declared: Mapping[int, Sequence[str]] = field(default_factory=dict)  # a column's values; an empty cell is the first


class Table:
    def __init__(self, roles: ColumnRoles, spelling: Spelling) -> None:
        self._names = tuple(roles.names)
        self._roles = roles.roles
        self._spelling = spelling
        self._texts, self._ids = roles.texts, roles.having(Role.ID)
        self._embedding = roles.having(Role.EMBEDDING)
        self._embeddings = EmbeddingReader(listing(roles.names_of(Role.EMBEDDING)), adopts_width=True)
        self._feature_actions = self._actions(roles, Role.NUMBER, Role.CATEGORY)
        self._flag_actions = self._actions(roles, Role.FLAG)
        self._flags = {column: clean_name(roles.names[column]) for column in roles.having(Role.FLAG)}
        self._label_columns = roles.having(Role.LABELS)
        self._corrections = sorted(roles.having(Role.CORRECTIONS), key=self._names.__getitem__)  # add, then remove
        self._allowed = {column: frozenset(values) for column, values in spelling.declared.items()}

    def blocks(self, cells: Cells) -> Rows:
        vectors = self._read_vectors(cells)
        batch = Batch(self._read_texts(cells, vectors), self._read_features(cells), self._read_truths(cells), vectors)
        return cells.blocks(batch, self._read_ids(cells))

    def _actions(self, roles: ColumnRoles, numeric: Role, *worded: Role) -> np.ndarray:
        actions = np.full(len(self._roles), scanner.SKIP, np.uint8)
        actions[roles.having(numeric)], actions[roles.having(*worded)] = scanner.NUMBER, scanner.WORD
        return actions

    def _read_ids(self, cells: Cells) -> list[str | None]:
        if not self._ids:
            return [None] * len(cells)
        ids = list(map(self._spelling.unquote, cells.column(self._ids[0])))
        if max(map(len, ids)) > MAX_ID_LENGTH:
            cells.each(lambda own: checked_id(own, "the id"), ids)
        return [own or None for own in ids]

    def _read_vectors(self, cells: Cells) -> list[bytes] | None:
        if not self._embedding:
            return None
        return cells.each(self._embeddings.read, list(map(self._spelling.unquote, cells.column(self._embedding[0]))))

    def _read_texts(self, cells: Cells, vectors: list[bytes] | None) -> list[str]:
        parts = [list(map(self._spelling.unquote, cells.column(column))) for column in self._texts]
        if not parts:
            return [""] * len(cells)
        texts = parts[0] if len(parts) == 1 else ["\n".join(filter(None, row)) for row in zip(*parts, strict=True)]
        if len(cells.data) > LONG_TEXT:
            cells.each(check_length, texts)
        if not self._feature_actions.any():
            for row in [row for row, text in enumerate(texts) if not text or text.isspace()]:
                if not (vectors and vectors[row]):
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
            name = self._names[column]
            feature = f"{name}={word}" if word and column in self._allowed else category_feature(name, word)
            if feature is None:
                return column, 0.0
            return len(self._names) + categories.setdefault(feature, len(categories)), 1.0

        numbers = cells.numbers(self._feature_actions, self._spelling.point or ".", resolve)
        numbers.names = (*self._names, *categories) if categories else self._names
        return numbers

    def _read_truths(self, cells: Cells) -> list[Truth]:
        parts = [self._read_labels(cells, column) for column in self._label_columns]
        parts += [self._read_flags(cells)] if self._flags else []
        truths: list[Truth] = parts[0] if parts else [None] * len(cells)
        if len(parts) > 1:
            truths = cells.each(self._spelling.labels.union, list(zip(*parts, strict=True)))
        if len(self._corrections) < 2:
            return truths
        changes = list(zip(*(self._read_labels(cells, column) for column in self._corrections), strict=True))
        partials = cells.each(lambda change: corrections(*change), changes)
        return [truth if truth or partial is None else partial for truth, partial in zip(truths, partials, strict=True)]

    def _read_labels(self, cells: Cells, column: int) -> list[Truth]:
        labels, path, subject = self._spelling.labels, self._spelling.label_path, self._subject(column)

        def read(cell: str) -> Truth:
            word = self._word(column, cell)
            with about(subject):
                if cell == "?" or column in self._allowed:
                    return None if cell == "?" else labels.names([word])
                return labels.read_inside(word, path) if path else labels.read(word)

        return cells.each(cache(read), cells.column(column))

    def _read_flags(self, cells: Cells) -> list[Truth]:
        def resolve(column: int, cell: str) -> tuple[int, float]:
            word = self._word(column, cell)
            if not word:
                return column, 0.0 if column in self._spelling.ticked else math.nan
            return column, math.nan if self._spelling.labels.is_unknown(word) else self._number(column, word)

        marks = cells.numbers(self._flag_actions, self._spelling.point or ".", resolve)
        for entry in np.flatnonzero((marks.values != 1) & ~np.isnan(marks.values)).tolist():
            try:
                answer = self._spelling.labels.mark(marks.values[entry].item())
                marks.values[entry] = math.nan if answer is None else answer
            except InvalidRecord as error:
                cells.refuse_entry(marks.starts, entry, f"label {self._subject(marks.columns[entry])} {error}")
        wholes = [list(map(self._flags.__getitem__, columns)) for columns in _columns_by_row(marks, marks.values == 1)]
        for row in [row for row, labels in enumerate(wholes) if len(labels) > MAX_LABELS]:
            cells.faults.setdefault(row, f"the row {TOO_MANY}")
        unknown = np.isnan(marks.values)
        if not unknown.any() and not self._spelling.ticked:
            return list(wholes)
        return list(map(self._known_part, wholes, _columns_by_row(marks, unknown)))

    def _known_part(self, labels: list[str], unknown: list[int]) -> Truth:
        """What a row says about its labels when some of its 0/1 cells may say nothing."""
        silent = len(unknown) + (len(self._spelling.ticked) if self._spelling.labels.blank is None else 0)
        if not labels and silent >= len(self._flags):
            return None
        if not unknown:
            return labels
        undecided = {*labels, *map(self._flags.__getitem__, unknown)}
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
        with about(self._subject(column)):
            return numerals.number(word, self._spelling.point)

    def _subject(self, column: int) -> str:
        return f"column {quoted(self._names[column])}"


def _columns_by_row(rows: Numbers, wanted: np.ndarray) -> Iterator[list[int]]:
    entries = np.flatnonzero(wanted)
    columns = rows.columns[entries].tolist()
    return (columns[start:end] for start, end in pairwise(entries.searchsorted(rows.starts).tolist()))
