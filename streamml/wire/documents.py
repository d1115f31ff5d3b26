"""A record to a validated document or piece of feedback, for topics and files alike.

A reason for refusing a record names the field and never quotes the value, because reasons go to logs.
"""

import logging
import re
import unicodedata
from collections.abc import Callable, Sequence
from decimal import Decimal
from itertools import accumulate
from math import isfinite
from typing import Annotated, Any, NamedTuple
from uuid import UUID

import msgspec

from streamml.data.batch import Batch, Features, Partial, Truth
from streamml.settings.groups import FieldSettings
from streamml.wire.features import (
    EmbeddingReader,
    FeatureColumns,
    FeatureValues,
    checked_features,
    merged_names,
    with_features,
)
from streamml.wire.labels import MAX_LABELS, LabelReader, corrections
from streamml.wire.usage import Usage
from streamml.wire.values import MAX_BYTES, InvalidRecord, find, listing, load_json

log = logging.getLogger(__name__)

MAX_ID_LENGTH = 4096
LONG_TEXT = MAX_BYTES // 18  # a shorter one cannot pass the limit when it is normalised
EMPTY = "nothing to classify"  # how the reason for an empty document begins

Id = str | int | float
_PATTERN = re.compile(r"\*|\.\.")
_new = tuple.__new__  # twice as fast as calling a named tuple


class Document(NamedTuple):
    id: Id | None  # as it was sent
    text: str
    features: Features | None
    labels: Truth  # None: unlabelled
    vector: bytes = b""  # its embedding, packed


class FeedbackMessage(NamedTuple):
    id: Id | None  # None: the record's key must serve
    truth: Sequence[str] | Partial


def id_key(identifier: Id) -> str:
    """The form in which ids are compared: 7, 7.0 and "7" are one document."""
    return str(int(identifier) if isinstance(identifier, float) and identifier.is_integer() else identifier)


def batch_of(documents: Sequence[Document]) -> Batch:
    _, texts, features, labels, vectors = zip(*documents, strict=True) if documents else ((), (), (), (), ())
    return Batch.of(texts, features, labels, vectors if any(vectors) else None)


class Parser:
    """Reads the fields that the settings name, and ignores the others. Every method raises `InvalidRecord`.

    >>> parser = Parser(FieldSettings(text_field=("title", "story.body")))
    >>> parser.document(b'{"id": 7, "title": "Oil", "story": {"body": "Prices fell"}, "labels": ["crude"]}')
    Document(id=7, text='Oil\\nPrices fell', features=None, labels=['crude'], vector=b'')
    >>> parser.feedback_of({"id": "7", "add": ["markets"]})
    FeedbackMessage(id='7', truth=Partial(add=['markets'], remove=[]))
    """

    def __init__(
        self, fields: FieldSettings | None = None, trained: FieldSettings | None = None, *, in_file: bool = False
    ) -> None:
        """A field that is not named is looked for under its plain name, and the one that a model was `trained` on.

        A file has no feedback topic, so `in_file` a document may hold `add` and `remove` in place of its labels.
        """
        fields, trained = fields or FieldSettings(), trained or FieldSettings()
        self.id_paths = _paths(fields.id_field, "id", trained.id_field)
        self.text_paths = fields.text_field or tuple(dict.fromkeys([*trained.text_field, "text"]))
        self.features_paths = _paths(fields.features_field, "features", trained.features_field)
        self.embeddings = EmbeddingReader(fields.embedding_field or trained.embedding_field, adopts_width=in_file)
        categories = merged_names(trained.category_field, fields.category_field)
        inputs = {*self.text_paths, *categories, *fields.feature_columns}  # a row must not be tagged by its own labels
        label_field = _paths(fields.label_field, "labels", trained.label_field)
        self._label_field = tuple(path for path in label_field if path == fields.label_field or path not in inputs)
        self._label_columns = fields.label_columns
        self._corrections = ("add", "remove") if in_file else ()
        self._labels = LabelReader(fields, trained)
        self.label_paths = (*self._label_field, *self._label_columns, *self._corrections)

        # A bag of words may have a column called "text", which must not be looked for in a record.
        taken = {path.casefold() for path in (*self.id_paths, *self.text_paths, *self.label_paths)}
        numbers = fields.feature_columns or [name for name in trained.feature_columns if name.casefold() not in taken]
        self._numbers_are_named = named = bool(fields.feature_columns)
        self._columns = FeatureColumns(numbers, categories, words_are_categories=named and not in_file)
        self.number_paths, self.column_paths = numbers, (*numbers, *categories)
        # For a model that learns from these records, so that `predict` reads files as they were read.
        self.usage = Usage(numbers=[] if named else list(numbers), categories=categories)
        patterns = list(filter(_PATTERN.search, (*fields.feature_columns, *fields.label_columns)))
        if patterns and not in_file:
            log.warning("%s will match nothing: a topic has no header, so name each field in full", listing(patterns))
        self.content_paths = (*self.text_paths, *self.features_paths, *self.column_paths, *self.embeddings.paths)
        self.paths = (*self.id_paths, *self.content_paths, *self.label_paths)  # all that it reads

        is_plain = self._label_field and not (categories or fields.feature_columns or self._label_columns)
        plain_paths = self.id_paths, self.text_paths, self.features_paths, self._label_field
        self._decode_plain = _plain_decoder(plain_paths, self._corrections) if is_plain else None

    def document(self, value: bytes | str) -> Document:
        """From JSON. Most records need none of the work of `document_of`, and are read several times as fast."""
        if self._decode_plain and len(value) <= LONG_TEXT and not self.embeddings.paths:
            try:
                plain = self._decode_plain(value)
            except (ValueError, RecursionError):
                return self.document_of(load_json(value))
            text, features, labels = plain.text, plain.features or None, plain.labels
            if labels is not None and (type(labels) is str or not self._labels.are_clean(labels)):
                labels = self._truth(labels, self._label_field[0])
            if features or (text and not text.isspace() and not self.column_paths):
                return _new(Document, (plain.id, text, features, labels, b""))
        return self.document_of(load_json(value))

    def document_of(self, record: Any) -> Document:
        """From a value that is already decoded into dicts, lists, strings and numbers."""
        identifier = _id_in(record, self.id_paths)
        text = "\n".join(filter(None, [checked_text(find(record, (path,)), path) for path in self.text_paths]))
        check_length(text)
        features = self._features_in(record)
        truth = self._labels_in(record, self._label_field)
        if truth is None and any(isinstance(record.get(key), list | str) for key in self._corrections):
            truth = self._corrections_in(record)
        vector = self.embeddings.read(find(record, self.embeddings.paths)) if self.embeddings.paths else b""
        if not (features or vector) and (not text or text.isspace()):
            texts, numbers = " or ".join(self.text_paths), " or ".join((*self.features_paths, *self.column_paths[:3]))
            raise InvalidRecord(f"{EMPTY}: no text in {texts} and no numbers in {numbers}")
        return _new(Document, (identifier, text, features or None, truth, vector))

    def feedback(self, value: bytes | str) -> FeedbackMessage:
        return self.feedback_of(load_json(value))

    def feedback_of(self, record: Any) -> FeedbackMessage:
        """Feedback is often written by another program than the documents, so the plain names always work."""
        identifier = _id_in(record, (*self.id_paths, "id"))
        labels, partial = self._labels_in(record, (*self._label_field, "labels")), self._corrections_in(record)
        if labels is not None and partial:
            raise InvalidRecord("feedback holds the whole set of labels, or add and remove, but not both")
        if (truth := partial or labels) is None:
            raise InvalidRecord("feedback says nothing: it needs labels, add or remove")
        return FeedbackMessage(identifier, truth)

    def _features_in(self, record: dict[str, Any]) -> FeatureValues | None:
        features = checked_features(find(record, self.features_paths), self.features_paths[0])
        if not self.column_paths:
            return features
        numbers = self._columns.numbers(record) if self._numbers_are_named or not features else {}
        return with_features(features, numbers | self._columns.categories(record))

    def _labels_in(self, record: dict[str, Any], paths: Sequence[str]) -> Truth:
        value = find(record, paths)
        if value is None and self._label_columns:
            try:
                return self._labels.read_columns({name: find(record, (name,)) for name in self._label_columns})
            except InvalidRecord as error:
                raise InvalidRecord(f"one of {listing(self._label_columns, 6)} {error}") from None
        return self._truth(value, paths[0]) if paths else None

    def _corrections_in(self, record: dict[str, Any]) -> Partial | None:
        return corrections(self._truth(record.get("add"), "add"), self._truth(record.get("remove"), "remove"))

    def _truth(self, value: Any, path: str) -> Truth:
        try:
            return self._labels.read(value)
        except InvalidRecord as error:
            raise InvalidRecord(f"{path} {error}") from None


def _paths(given: str | None, plain: str, trained: str | None) -> tuple[str, ...]:
    return (given,) if given else tuple(dict.fromkeys([plain, trained or plain]))


def _plain_decoder(paths: Sequence[Sequence[str]], absent: Sequence[str]) -> Callable[[bytes | str], Any] | None:
    """A decoder of records whose id, text, features and labels are each one top-level field, in its usual form."""
    types = {
        "id": Annotated[str, msgspec.Meta(max_length=MAX_ID_LENGTH)] | int | float | None,
        "text": str,
        "features": FeatureValues | None,
        "labels": Annotated[list[str], msgspec.Meta(max_length=MAX_LABELS)] | str | None,
        **dict.fromkeys(absent),
    }
    names = [name for choices in (*paths, absent) for name in choices]
    if len(names) != len(types) or len(set(names)) < len(names) or not all(map(str.isidentifier, names)):
        return None
    fields: list[Any] = [(role, kind, "" if kind is str else None) for role, kind in types.items()]
    plain = msgspec.defstruct("Plain", fields, rename=dict(zip(types, names, strict=True)), gc=False)
    return msgspec.json.Decoder(plain).decode


def _id_in(record: Any, paths: Sequence[str]) -> Id | None:
    if not isinstance(record, dict):
        raise InvalidRecord("not a JSON object")
    return checked_id(find(record, paths), paths[0])


def checked_id(value: Any, path: str) -> Id | None:
    if isinstance(value, str):
        if len(value) > MAX_ID_LENGTH:
            raise InvalidRecord(f"{path} is longer than the limit of {MAX_ID_LENGTH:,} characters")
    elif isinstance(value, float):
        if not isfinite(value):
            raise InvalidRecord(f"{path} holds NaN or an infinite number")
    elif isinstance(value, UUID | Decimal):  # from Avro or Parquet
        return str(value)
    elif value is not None and type(value) is not int:
        raise InvalidRecord(f"{path} must be a string or a finite number")
    return value


def checked_text(value: Any, path: str) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list) and {str}.issuperset(map(type, value)):  # its words, or a field of each of its parts
        return " ".join(value)
    if value is not None and value == value:  # pandas writes NaN for a blank cell
        raise InvalidRecord(f"{path} must be a string")
    return ""


def check_length(text: str) -> None:
    """The model spells out ligatures, which makes one character as many as 18."""
    if len(text) > LONG_TEXT and not text.isascii():
        pieces = (text[start : start + LONG_TEXT] for start in range(0, len(text), LONG_TEXT))
        lengths = accumulate(len(unicodedata.normalize("NFKD", piece)) for piece in pieces)
        if any(length > MAX_BYTES for length in lengths):
            raise InvalidRecord(f"too large: once normalised, the text passes the limit of {MAX_BYTES:,} characters")
