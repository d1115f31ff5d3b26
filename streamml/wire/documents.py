"""A record to a validated document or piece of feedback, for topics and files alike.

A reason for refusing a record names the field and never quotes the value, because reasons go to logs.
"""

from collections.abc import Callable, Sequence
from math import isfinite
from typing import Annotated, Any, NamedTuple

import msgspec

from streamml.data.batch import Batch, Features, Partial, Truth
from streamml.settings.groups import FieldSettings
from streamml.wire.labels import MAX_LABELS, LabelReader
from streamml.wire.values import MAX_BYTES, InvalidRecord, find, load_json

MAX_ID_LENGTH = 4096
EMPTY = "nothing to classify"  # how the reason for an empty document begins

Id = str | int | float
_Numbers = dict[str, float] | list[float]


class Document(NamedTuple):
    id: Id | None  # as it was sent
    text: str
    features: Features | None
    labels: Truth  # None: unlabelled


class Feedback(NamedTuple):
    id: Id | None  # None: the record's key must serve
    truth: Sequence[str] | Partial


def id_key(identifier: Id) -> str:
    """The form in which ids are compared: 7, 7.0 and "7" are one document."""
    return str(int(identifier) if isinstance(identifier, float) and identifier.is_integer() else identifier)


def batch_of(documents: Sequence[Document]) -> Batch:
    _, texts, features, labels = zip(*documents, strict=True) if documents else ((), (), (), ())
    return Batch.of(texts, features, labels)


class Parser:
    """Reads the fields that the settings name, and ignores the others. Every method raises `InvalidRecord`.

    >>> parser = Parser(FieldSettings(text_field=("title", "story.body")))
    >>> parser.document(b'{"id": 7, "title": "Oil", "story": {"body": "Prices fell"}, "labels": ["crude"]}')
    Document(id=7, text='Oil\\nPrices fell', features=None, labels=['crude'])
    >>> parser.feedback_of({"id": "7", "add": ["markets"]})
    Feedback(id='7', truth=Partial(add=['markets'], remove=[]))
    """

    def __init__(self, fields: FieldSettings | None = None, trained: FieldSettings | None = None) -> None:
        """A field that is not named is looked for under its plain name, and the one that a model was `trained` on."""
        fields, trained = fields or FieldSettings(), trained or FieldSettings()
        self.id_paths = _paths(fields.id_field, "id", trained.id_field)
        self.text_paths = fields.text_field or tuple(dict.fromkeys([*trained.text_field, "text"]))
        self.features_paths = _paths(fields.features_field, "features", trained.features_field)
        self.label_paths = _paths(fields.label_field, "labels", trained.label_field)
        self._labels = LabelReader(fields.label_separator or trained.label_separator)
        self._decode_plain = _plain_decoder(self.id_paths, self.text_paths, self.features_paths, self.label_paths)

    def document(self, value: bytes | str) -> Document:
        """From JSON. Most records need none of the work of `document_of`, and are read three times as fast."""
        if self._decode_plain and len(value) <= MAX_BYTES:
            try:
                plain = self._decode_plain(value)
            except (ValueError, RecursionError):
                return self.document_of(load_json(value))
            text, features, labels = plain.text, plain.features or None, plain.labels
            if labels and not self._labels.are_clean(labels):
                labels = self._truth(labels, self.label_paths[0])
            if features or (text and not text.isspace()):
                return tuple.__new__(Document, (plain.id, text, features, labels))  # twice as fast as calling it
        return self.document_of(load_json(value))

    def document_of(self, record: Any) -> Document:
        """From a value that is already decoded into dicts, lists, strings and numbers."""
        identifier = _id_in(record, self.id_paths)
        text = "\n".join(filter(None, [_text_in(record, path) for path in self.text_paths]))
        features = _features_in(record, self.features_paths)
        truth = self._truth(find(record, self.label_paths), self.label_paths[0])
        if not features and (not text or text.isspace()):
            texts, numbers = " or ".join(self.text_paths), " or ".join(self.features_paths)
            raise InvalidRecord(f"{EMPTY}: no text in {texts} and no numbers in {numbers}")
        return Document(identifier, text, features or None, truth)

    def feedback(self, value: bytes | str) -> Feedback:
        return self.feedback_of(load_json(value))

    def feedback_of(self, record: Any) -> Feedback:
        """Feedback is often written by another program than the documents, so the plain names always work."""
        identifier = _id_in(record, (*self.id_paths, "id"))
        labels = self._truth(find(record, (*self.label_paths, "labels")), self.label_paths[0])
        add, remove = (self._truth(record.get(key), key) or [] for key in ("add", "remove"))
        if labels is not None and (add or remove):
            raise InvalidRecord("feedback holds the whole set of labels, or add and remove, but not both")
        if labels is None and not add and not remove:
            raise InvalidRecord("feedback says nothing: it needs labels, add or remove")
        if not set(add).isdisjoint(remove):
            raise InvalidRecord("feedback has the same label in add and remove")
        return Feedback(identifier, Partial(add, remove) if labels is None else labels)

    def _truth(self, value: Any, path: str) -> list[str] | None:
        try:
            return self._labels.read(value)
        except InvalidRecord as error:
            raise InvalidRecord(f"{path} {error}") from None


def _paths(given: str | None, plain: str, trained: str | None) -> tuple[str, ...]:
    return (given,) if given else tuple(dict.fromkeys([plain, trained or plain]))


def _plain_decoder(*paths: Sequence[str]) -> Callable[[bytes | str], Any] | None:
    """A decoder of records whose id, text, features and labels are each one top-level field, in its usual form."""
    types = {
        "id": Annotated[str, msgspec.Meta(max_length=MAX_ID_LENGTH)] | int | float | None,
        "text": str,
        "features": _Numbers | None,
        "labels": Annotated[list[str], msgspec.Meta(max_length=MAX_LABELS)] | None,
    }
    names = [name for choices in paths for name in choices]
    if len(names) != len(types) or len(set(names)) < len(names) or not all(map(str.isidentifier, names)):
        return None
    fields: list[Any] = [(role, kind, "" if kind is str else None) for role, kind in types.items()]
    plain = msgspec.defstruct("Plain", fields, rename=dict(zip(types, names, strict=True)), gc=False)
    return msgspec.json.Decoder(plain).decode


def _id_in(record: Any, paths: Sequence[str]) -> Id | None:
    if not isinstance(record, dict):
        raise InvalidRecord("not a JSON object")
    value = find(record, paths)
    if isinstance(value, str):
        if len(value) > MAX_ID_LENGTH:
            raise InvalidRecord(f"{paths[0]} is longer than the limit of {MAX_ID_LENGTH:,} characters")
    elif isinstance(value, float):
        if not isfinite(value):
            raise InvalidRecord(f"{paths[0]} holds NaN or an infinite number")
    elif value is not None and type(value) is not int:
        raise InvalidRecord(f"{paths[0]} must be a string or a finite number")
    return value


def _text_in(record: dict[str, Any], path: str) -> str | None:
    value = find(record, (path,))
    if value is not None and not isinstance(value, str):
        raise InvalidRecord(f"{path} must be a string")
    return value


def _features_in(record: dict[str, Any], paths: Sequence[str]) -> _Numbers | None:
    """A null is a missing value, and a missing value counts as zero."""
    value = find(record, paths)
    if value is None:
        return None
    if isinstance(value, dict) and None in value.values():
        value = {name: number for name, number in value.items() if number is not None}
    elif isinstance(value, list) and None in value:
        value = [0 if number is None else number for number in value] if value.count(None) < len(value) else []
    try:
        numbers: _Numbers = msgspec.convert(value, _Numbers)
        finite = all(map(isfinite, numbers.values() if isinstance(numbers, dict) else numbers))
    except msgspec.ValidationError as error:
        if not str(error).startswith("Number out of range"):
            raise InvalidRecord(f"{paths[0]} must be numbers, by name or as a list") from None
        finite = False
    if not finite:
        raise InvalidRecord(f"{paths[0]} holds NaN or an infinite number")
    return numbers
