"""Rows on their way to a model, held by column so that kernels can take many at once."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, chain, count
from typing import Any, NamedTuple, Self

import numpy as np

from streamml.errors import UserError

Features = Mapping[Any, float] | Sequence[float]
"""One row's numbers, by name or as a list. `[0.5, 2]` and `{"0": 0.5, "1": 2}` are the same row."""


class Partial(NamedTuple):
    """Feedback about some labels, which says nothing about the others."""

    add: Sequence[str] = ()
    remove: Sequence[str] = ()


Truth = Sequence[str] | Partial | None
"""What is known about a row's labels: the whole set, part of it, or nothing."""


@dataclass(slots=True)
class Numbers:
    """The numeric features of several rows, in compressed sparse rows. A zero equals an absent feature."""

    starts: np.ndarray  # int64, one more than there are rows; begins at 0
    columns: np.ndarray  # int64
    values: np.ndarray  # float64, finite
    names: Sequence[str] | None = None  # None names each column by its number; reuse one tuple and it is hashed once

    @classmethod
    def from_rows(cls, rows: Sequence[Features | None]) -> Self:
        """Gather rows given by name or as lists."""
        present = [row for row in rows if row is not None]
        starts = np.array([0, *accumulate(0 if row is None else len(row) for row in rows)])
        if present and _are_alike(present):  # as the rows of a table are, and a single one
            first = present[0]
            names = tuple(map(str, first)) if type(first) is dict else _numbered(len(first))
            columns = np.arange(len(first))[None].repeat(len(present), axis=0).ravel()
        else:
            column_of: defaultdict[Any, int] = defaultdict(count().__next__)
            keys = chain.from_iterable(row if isinstance(row, Mapping) else range(len(row)) for row in present)
            columns = np.fromiter(map(column_of.__getitem__, keys), np.int64, starts[-1])
            names = tuple(map(str, column_of))
        values = (row.values() if isinstance(row, Mapping) else row for row in present)
        try:
            flat = np.fromiter(chain.from_iterable(values), np.float64, len(columns))
        except (TypeError, ValueError, OverflowError) as error:
            raise UserError(f"features must be numbers: {error}") from None
        return cls(starts, columns, flat, names)

    def name(self, column: int) -> str:
        return str(column) if self.names is None else self.names[column]

    def name_at(self, entry: int) -> str:
        return self.name(self.columns.item(entry))

    def row(self, index: int) -> dict[str, float]:
        """One row by name."""
        span = slice(self.starts[index], self.starts[index + 1])
        return dict(zip(map(self.name, self.columns[span].tolist()), self.values[span].tolist(), strict=True))

    def take(self, rows: Sequence[int]) -> "Numbers":
        indices = np.asarray(rows, np.int64)
        lengths = self.starts[indices + 1] - self.starts[indices]
        starts = np.concatenate(([0], np.cumsum(lengths)))
        entries = np.arange(starts[-1]) + np.repeat(self.starts[indices] - starts[:-1], lengths)
        return Numbers(starts, self.columns[entries], self.values[entries], self.names)


@lru_cache(maxsize=1)
def _numbered(width: int) -> tuple[str, ...]:
    return tuple(map(str, range(width)))


def _are_alike(rows: Sequence[Features]) -> bool:
    """Whether all are lists of one length, or dicts with the same names in the same order."""
    if type(rows[0]) is dict:
        names = list(rows[0])
        return all(type(row) is dict and list(row) == names for row in rows[1:])
    return all(type(row) is list and len(row) == len(rows[0]) for row in rows)


@dataclass(slots=True)
class Batch:
    """Rows in stream order. A row with a truth is tagged first and learned afterwards."""

    texts: Sequence[str]  # "" where a row has no text
    numbers: Numbers | None
    truths: Sequence[Truth]
    vectors: Sequence[bytes] | None = None  # embeddings, as `vectors.pack` gives them; b"" where a row has none

    @classmethod
    def of(
        cls,
        texts: Sequence[str],
        features: Sequence[Features | None],
        truths: Sequence[Truth],
        vectors: Sequence[bytes] | None = None,
    ) -> Self:
        """Build a batch from each row's text, features, truth and vector."""
        has_numbers = any(row is not None for row in features)
        return cls(texts, Numbers.from_rows(features) if has_numbers else None, truths, vectors)

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, rows: Sequence[int]) -> "Batch":
        """The given rows, in that order; a row may be taken twice."""
        numbers = self.numbers and self.numbers.take(rows)
        vectors = self.vectors and [self.vectors[row] for row in rows]
        return Batch([self.texts[row] for row in rows], numbers, [self.truths[row] for row in rows], vectors)

    def unlabelled(self) -> "Batch":
        """The same rows, to be tagged but not learned."""
        return self.with_truths([None] * len(self))

    def with_truths(self, truths: Sequence[Truth]) -> "Batch":
        return Batch(self.texts, self.numbers, truths, self.vectors)

    @staticmethod
    def join(batches: Sequence["Batch"]) -> "Batch":
        """The rows of several batches, one after another."""
        texts = [text for batch in batches for text in batch.texts]
        truths = [truth for batch in batches for truth in batch.truths]
        vectors = None
        if any(batch.vectors for batch in batches):
            vectors = [vector for batch in batches for vector in batch.vectors or [b""] * len(batch)]
        parts = [batch.numbers for batch in batches if batch.numbers]
        if not parts:
            return Batch(texts, None, truths, vectors)
        sizes = [np.diff(batch.numbers.starts) if batch.numbers else np.zeros(len(batch), int) for batch in batches]
        starts = np.concatenate([[0], *sizes]).cumsum()
        columns, names = _common_columns(parts)
        numbers = Numbers(starts, np.concatenate(columns), np.concatenate([part.values for part in parts]), names)
        return Batch(texts, numbers, truths, vectors)


def _common_columns(parts: Sequence[Numbers]) -> tuple[list[np.ndarray], Sequence[str] | None]:
    """Each part's columns under one list of names."""
    if all(part.names == parts[0].names for part in parts):
        return [part.columns for part in parts], parts[0].names
    column_of: defaultdict[str, int] = defaultdict(count().__next__)
    columns = []
    for part in parts:
        used, places = np.unique(part.columns, return_inverse=True)
        columns.append(np.fromiter(map(column_of.__getitem__, map(part.name, used.tolist())), np.int64)[places])
    return columns, tuple(column_of)
