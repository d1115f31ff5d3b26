"""A record's features: many numbers in one field, and single numbers and categories in fields of their own."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from math import isfinite
from operator import itemgetter
from typing import Any

import msgspec

from streamml.data.vectors import pack
from streamml.errors import UserError
from streamml.wire import numerals
from streamml.wire.values import UNKNOWN, InvalidRecord, find

MAX_FEATURES = 1_000_000

FeatureValues = dict[str, float] | list[float]


def checked_features(value: Any, path: str) -> FeatureValues | None:
    """The numbers in one field. A null is a missing value, and a missing value counts as zero."""
    if value is None:
        return None
    if isinstance(value, dict | list) and len(value) > MAX_FEATURES:
        raise InvalidRecord(f"{path} holds more numbers than the limit of {MAX_FEATURES:,}")
    if isinstance(value, dict) and None in value.values():
        value = {name: number for name, number in value.items() if number is not None}
    elif isinstance(value, list) and None in value:
        value = [0 if number is None else number for number in value] if value.count(None) < len(value) else []
    try:
        numbers: FeatureValues = msgspec.convert(value, FeatureValues)
        finite = all(map(isfinite, numbers.values() if isinstance(numbers, dict) else numbers))
    except msgspec.ValidationError as error:
        if not str(error).startswith("Number out of range"):
            raise InvalidRecord(f"{path} must be numbers, by name or as a list") from None
        finite = False
    if not finite:
        raise InvalidRecord(f"{path} holds NaN or an infinite number")
    return numbers


class EmbeddingReader:
    """Reads embeddings from lists of numbers, or from such lists written out, as in a cell or by pgvector."""

    def __init__(self, name: str | None, *, adopts_width: bool) -> None:
        self._adopts_width = adopts_width
        self.expect(name, 0)

    def expect(self, name: str | None, width: int) -> None:
        """The field to read, if any, and the width that all must have, or 0 for any."""
        self._name, self.paths, self.width = name, (name,) if name else (), width

    def read(self, value: Any) -> bytes:
        if isinstance(value, str):
            words = [] if value.strip() in UNKNOWN else value.strip(" \n[]{}()").replace(",", " ").split()
            try:
                value = list(map(float, words))
            except ValueError:
                raise InvalidRecord(f"{self._name} must be a list of numbers") from None
        try:
            vector = pack(None if isinstance(value, float) and value != value else value)  # pandas has NaN for a blank
        except UserError as error:
            raise InvalidRecord(f"{self._name}: {error}") from None
        if vector and self.width not in (0, len(vector)):
            raise InvalidRecord(f"{self._name} has {len(vector):,} numbers, but embeddings here have {self.width:,}")
        if vector and self._adopts_width:
            self.width = len(vector)
        return vector


def category_feature(field: str, value: Any) -> str | None:
    """The feature that stands for a category, the same from a cell, from JSON and from Python. None if it is missing.

    >>> category_feature("plan", " pro"), category_feature("tier", 3.0), category_feature("paid", "TRUE")
    ('plan=pro', 'tier=3', 'paid=true')
    """
    word = "" if value is None else str(value).strip()
    if not word or word in UNKNOWN:
        return None
    if word.lower() in ("true", "false"):
        word = word.lower()
    elif word.endswith(".0") and re.fullmatch(r"-?\d+\.0", word):  # pandas has no whole numbers in a column with gaps
        word = word[:-2]
    return f"{field}={unicodedata.normalize('NFC', word)}"


def with_features(features: Any, more: dict[str, float]) -> Any:
    """A row's features, by name or as a list, and some more."""
    if not more or not features:
        return more or features
    named = features if isinstance(features, dict) else {str(place): value for place, value in enumerate(features)}
    return named | more


def merged_names(learned: Sequence[str], given: Sequence[str]) -> list[str]:
    """A feature is known by its exact name, so the spelling that a model learned comes first."""
    known = {name.casefold() for name in learned}
    return [*learned, *(name for name in given if name.casefold() not in known)]


class FeatureColumns:
    """Fields that each hold one feature, as a table's columns do. A name matches in any case, as a column's does."""

    def __init__(self, numbers: Sequence[str], categories: Sequence[str], *, words_are_categories: bool) -> None:
        self._numbers, self._categories = _Fields(numbers), _Fields(categories)
        self._words_are_categories = words_are_categories
        self._number_names, self._all_numbers = numbers, itemgetter(*numbers) if len(numbers) > 1 else None

    def numbers(self, record: dict[str, Any]) -> dict[str, float]:
        with suppress(KeyError, TypeError, OverflowError):  # a full row of plain numbers needs no look at each
            if self._all_numbers and isfinite(sum(values := self._all_numbers(record))):
                return dict(zip(self._number_names, map(float, values), strict=True))
        features = {}
        for name, value in self._numbers.found_in(record):
            if type(value) is not float or not isfinite(value):
                name, value = self._unusual_number(name, value)
            features[name] = value
        return features

    def categories(self, record: dict[str, Any]) -> dict[str, float]:
        features: dict[str, float] = {}
        for name, value in self._categories.found_in(record):
            values = value if isinstance(value, list | tuple | set) else [value]
            if len(values) > MAX_FEATURES or any(isinstance(one, dict | list) for one in values):
                raise InvalidRecord(f"{name} must be a category, or a list of at most {MAX_FEATURES:,}")
            features |= {feature: 1.0 for one in values if (feature := category_feature(name, one))}
        return features

    def _unusual_number(self, name: str, value: Any) -> tuple[str, float]:
        try:
            if isinstance(value, str):
                number = numerals.number(value, None)
            else:
                number = float(value) if isinstance(value, int | float | Decimal) else float("inf")
        except (InvalidRecord, OverflowError):
            if isinstance(value, str) and self._words_are_categories and (feature := category_feature(name, value)):
                return feature, 1.0
            number = float("inf")
        if abs(number) == float("inf"):
            raise InvalidRecord(f"{name} must be a finite number")
        return name, number if number == number else 0.0


class _Fields:
    def __init__(self, names: Collection[str]) -> None:
        self._names = {name.casefold(): name for name in names} | {name: name for name in names}
        self._paths = [name for name in names if "." in name]

    def found_in(self, record: dict[Any, Any]) -> Iterator[tuple[str, Any]]:
        """It goes through the record, since a model may know thousands of columns of which a record has few."""
        names = self._names
        for key, value in record.items() if names else ():
            if value is not None and (name := names.get(key) or names.get(str(key).casefold())):
                yield name, value
        for path in self._paths:
            if path not in record and (value := find(record, [path])) is not None:
                yield path, value
