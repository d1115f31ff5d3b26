"""Many records of a file at once, from the values of each field. That takes a fraction of the time of one by one."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache, partial
from itertools import count
from types import NoneType
from typing import Any

import numpy as np
from msgspec import Raw

from streamml.data.batch import Batch, Numbers, Truth
from streamml.wire.documents import LONG_TEXT, MAX_ID_LENGTH, Id, Parser, checked_id, checked_text
from streamml.wire.features import category_feature, checked_features
from streamml.wire.values import InvalidRecord, follow

Columns = Mapping[str, Any]


class ColumnParser(Parser):
    """For a file, in which each role has one path.

    >>> batch, ids = ColumnParser().rows({"text": ["Oil", "Gas"], "labels": ["a;b", None]}, 2)
    >>> batch.texts, batch.truths, ids
    (['Oil', 'Gas'], [['a', 'b'], None], [None, None])
    """

    @property
    def label_path(self) -> str | None:
        """The field that holds all of a record's labels, if one does."""
        return None if self._label_columns else next(iter(self._label_field), None)

    def rows(self, columns: Columns, size: int, features: Numbers | None = None) -> tuple[Batch, list[Id | None]]:
        """What `document_of` gives for each record. If any needs that method, this raises `InvalidRecord`.

        A column of single numbers may be an array, with NaN for the missing, and the labels may still be raw JSON.
        `features` stands for the column of that field.
        """
        if len(set(self.paths)) < len(self.paths):  # a bag of words may have a column called "id"
            raise InvalidRecord
        at = partial(_values_at, columns, [None] * size)
        others = (*self._corrections, *(self._label_field if self._label_columns else ()))  # ways to give labels
        if any(at(path).count(None) < size for path in others):
            raise InvalidRecord
        if (values := at(self.features_paths[0])).count(None) < size:
            features = Numbers.from_rows([checked_features(value, "") for value in values])
        if features and self.column_paths:
            raise InvalidRecord
        numbers = self._table(columns, size) if self.column_paths else features
        vectors = list(map(self.embeddings.read, at(self.embeddings.paths[0]))) if self.embeddings.paths else []
        texts = _joined([at(path) for path in self.text_paths])
        if not all(texts) or any(map(str.isspace, texts)):
            filled: list[Any] = np.diff(numbers.starts).tolist() if numbers else vectors or [False] * size
            if not all(other or text.strip() for text, other in zip(texts, filled, strict=True)):
                raise InvalidRecord
        if self._label_columns:
            truths = self._truths([at(path) for path in self._label_columns])
        elif type((labels := at(self.label_path))[0]) is Raw:
            truths = self._labels.read_json(list(map(bytes, labels)))
        else:
            truths = list(map(self._labels.read, labels))
        return Batch(texts, numbers, truths, vectors if any(vectors) else None), _ids(at(self.id_paths[0]))

    def _truths(self, columns: Sequence[Sequence[Any]]) -> list[Truth]:
        read = cache(lambda values: self._labels.read_columns(dict(zip(self._label_columns, values, strict=True))))
        try:
            return list(map(read, zip(*columns, strict=True)))
        except TypeError:  # lists cannot be remembered
            raise InvalidRecord from None

    def _table(self, columns: Columns, size: int) -> Numbers:
        """The fields that each hold one number or one category."""
        if not all(path in columns for path in self.column_paths):  # it is spelt in another case, or lies deeper
            raise InvalidRecord
        places: dict[str | None, int] = defaultdict(count(len(self.number_paths)).__next__)
        values, indices = np.ones((size, len(self.column_paths))), np.tile(np.arange(len(self.column_paths)), (size, 1))
        for column, path in enumerate(self.column_paths):
            own = columns[path]
            if column < len(self.number_paths):
                if not (isinstance(own, np.ndarray) or _types(own) <= {float}):
                    raise InvalidRecord
                values[:, column] = own
            elif _types(own) <= {str, int, float, bool, NoneType}:
                feature = lru_cache(typed=True)(partial(category_feature, path))
                indices[:, column] = list(map(places.__getitem__, map(feature, own)))
            else:
                raise InvalidRecord
        if np.isinf(values).any():
            raise InvalidRecord
        present = ~np.isnan(values) & (indices != places.get(None, -1))
        names = (*self.number_paths, *(name or "" for name in places))
        return Numbers(np.concatenate(([0], present.sum(axis=1).cumsum())), indices[present], values[present], names)


def _types(values: Sequence[Any]) -> set[type]:
    return set(map(type, values))


def _values_at(columns: Columns, nothing: list[None], path: str | None) -> Any:
    """What `find` gives for each record."""
    if path is None:
        return nothing
    top, *steps = path.split(".")
    values = columns.get(path, nothing)
    if not steps or top not in columns:
        return values
    return [follow(outer, steps) if own is None else own for own, outer in zip(values, columns[top], strict=True)]


def _ids(values: list[Any]) -> list[Id | None]:
    types = _types(values)
    is_plain = types <= {int, NoneType} or (types == {str} and max(map(len, values)) <= MAX_ID_LENGTH)
    return values if is_plain else [checked_id(value, "") for value in values]


def _joined(columns: Sequence[list[Any]]) -> list[str]:
    parts = [own if _types(own) == {str} else [checked_text(value, "") for value in own] for own in columns]
    texts = parts[0] if len(parts) == 1 else ["\n".join(filter(None, row)) for row in zip(*parts, strict=True)]
    if max(map(len, texts)) > LONG_TEXT:
        raise InvalidRecord
    return texts
