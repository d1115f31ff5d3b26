"""One JSON value to a validated document or piece of feedback, for topics and files alike.

A reason for refusing a value names the field and never quotes the value, because reasons go to logs.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

from pydantic import (
    AliasChoices,
    AliasPath,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    with_config,
)
from typing_extensions import TypedDict

from streamml.data.batch import Batch, Features, Partial
from streamml.errors import UserError
from streamml.settings.groups import FieldSettings

MAX_BYTES = 8 * 2**20
MAX_NESTING = 200  # pydantic's JSON parser enforces it
MAX_ID_LENGTH = 4096
MAX_LABELS = 1000
MAX_LABEL_LENGTH = 500

Id = str | int | float


class InvalidRecord(UserError):
    """A value is not a valid document or piece of feedback. The caller knows, and adds, where it came from."""


class Document(NamedTuple):
    id: Id | None  # as it was sent
    text: str
    features: Features | None
    labels: list[str] | None  # None: unlabelled


class Feedback(NamedTuple):
    id: Id | None  # None: the record's key must serve
    truth: list[str] | Partial


def id_key(identifier: Id) -> str:
    """The form in which ids are compared: 7, 7.0 and "7" are one document."""
    return str(int(identifier) if isinstance(identifier, float) and identifier.is_integer() else identifier)


def batch_of(documents: Sequence[Document]) -> Batch:
    _, texts, features, labels = zip(*documents, strict=True) if documents else ((), (), (), ())
    return Batch.of(texts, features, labels)


def _without_nulls(features: Any) -> Any:
    """A null is a missing value, and a missing value counts as zero."""
    if isinstance(features, dict):
        return {name: value for name, value in features.items() if value is not None}
    if isinstance(features, list):
        return [0 if value is None else value for value in features] if features.count(None) < len(features) else []
    return features


def _paths(given: str | None, plain: str, trained: str | None) -> list[str]:
    return [given] if given else list(dict.fromkeys([plain, trained or plain]))


_IN_ORDER = Field(union_mode="left_to_right")
_Id = Annotated[Annotated[str, Field(max_length=MAX_ID_LENGTH)] | int | float, _IN_ORDER]
_Numbers = Annotated[dict[str, float] | list[float], _IN_ORDER]
_Features = Annotated[_Numbers | Annotated[_Numbers, BeforeValidator(_without_nulls)], _IN_ORDER]
_Label = Annotated[str, Field(min_length=1, max_length=MAX_LABEL_LENGTH)]
_Labels = Annotated[list[_Label], Field(max_length=MAX_LABELS)]

_PRINTED_LIST = re.compile(r"""\s*\[(\s*['"].*|[\d,\s]*)\]\s*""", re.DOTALL)  # but "[bug]" is a label

_EXPECTED = {
    "id": "a string or a finite number",
    "text": "a string",
    "features": "numbers, by name or as a list",
    "labels": "a list of label names",
}


class Parser:
    """Parses values whose fields are named by the settings. Unknown fields are ignored.

    >>> parser = Parser(FieldSettings(text_field=("title", "story.body")))
    >>> parser.document(b'{"id": 7, "title": "Oil", "story": {"body": "Prices fell"}, "labels": ["crude"]}')
    Document(id=7, text='Oil\\nPrices fell', features=None, labels=['crude'])
    >>> parser.feedback(b'{"id": "7", "add": ["markets"]}')
    Feedback(id='7', truth=Partial(add=['markets'], remove=[]))
    """

    def __init__(self, fields: FieldSettings | None = None, trained: FieldSettings | None = None) -> None:
        """A field that is not named is looked for under its plain name, and the one that a model was `trained` on."""
        fields, trained = fields or FieldSettings(), trained or FieldSettings()
        self._separator = fields.label_separator or trained.label_separator
        self._text_fields = fields.text_field or tuple(dict.fromkeys([*trained.text_field, "text"]))
        self._features_fields = _paths(fields.features_field, "features", trained.features_field)
        self._more_texts = [f"text{place}" for place in range(1, len(self._text_fields))]
        id_fields = _paths(fields.id_field, "id", trained.id_field)
        label_fields = _paths(fields.label_field, "labels", trained.label_field)
        labels = self._labels_type()
        self._documents = _Shape(
            id=_Slot("id", _Id, *id_fields),
            features=_Slot("features", _Features, *self._features_fields),
            labels=_Slot("labels", labels, *label_fields),
            **{
                key: _Slot("text", str, path)
                for key, path in zip(["text", *self._more_texts], self._text_fields, strict=True)
            },
        )
        # Feedback is often written by another program than the documents, so the plain names always work.
        self._feedback = _Shape(
            id=_Slot("id", _Id, *id_fields, "id"),
            labels=_Slot("labels", labels, *label_fields, "labels"),
            add=_Slot("labels", labels, "add"),
            remove=_Slot("labels", labels, "remove"),
        )

    def document(self, value: bytes | str) -> Document:
        """Raises `InvalidRecord`."""
        field = self._documents.read(value).get
        text, features = field("text") or "", field("features") or None
        if self._more_texts:
            text = "\n".join(filter(None, [text, *map(field, self._more_texts)]))
        if not features and (not text or text.isspace()):
            raise InvalidRecord(
                f"nothing to classify: no text in {' or '.join(self._text_fields)} "
                f"and no numbers in {' or '.join(self._features_fields)}"
            )
        return tuple.__new__(Document, (field("id"), text, features, field("labels")))  # twice as fast as calling it

    def feedback(self, value: bytes | str) -> Feedback:
        """Raises `InvalidRecord`."""
        field = self._feedback.read(value).get
        labels, add, remove = field("labels"), field("add") or [], field("remove") or []
        if labels is not None and (add or remove):
            raise InvalidRecord("feedback holds the whole set of labels, or add and remove, but not both")
        if labels is None and not add and not remove:
            raise InvalidRecord("feedback says nothing: it needs labels, add or remove")
        if not set(add).isdisjoint(remove):
            raise InvalidRecord("feedback has the same label in add and remove")
        return Feedback(field("id"), Partial(add, remove) if labels is None else labels)

    def _labels_type(self) -> Any:
        """A list of names, and after that fast path the forms that have to be turned into one."""
        other_forms = Annotated[_Labels, BeforeValidator(self._as_names)]
        return Annotated[_Labels | other_forms, _IN_ORDER]

    def _as_names(self, labels: Any) -> Any:
        if type(labels) is int and self._separator:
            return [str(labels)]
        if isinstance(labels, str):
            if _PRINTED_LIST.fullmatch(labels):
                raise ValueError("holds a list inside a string: write it as a JSON list")
            if not self._separator:
                raise ValueError("must be a list of label names, or a string when --label-separator is set")
            return [label for part in labels.split(self._separator) if (label := part.strip())]
        if isinstance(labels, list):
            if len(labels) > 2 and all(type(label) is int and label in (0, 1) for label in labels):
                raise ValueError("must list the labels that apply, not a 0 or 1 for every label")
            return [str(label) if type(label) is int else label for label in labels]
        return labels


class _Slot:
    """An optional field, found at the first of its dotted paths that is there."""

    def __init__(self, role: str, kind: Any, *paths: str) -> None:
        self.role, self.path = role, paths[0]
        places: list[str | AliasPath] = []
        for path in dict.fromkeys(paths):
            first, *rest = path.split(".")
            places.append(path)
            if rest:
                places.append(AliasPath(first, *rest))
            if any(step.isdecimal() for step in rest):
                places.append(AliasPath(first, *(int(step) if step.isdecimal() else step for step in rest)))
        self.annotation = Annotated[kind | None, Field(validation_alias=AliasChoices(*places))]


class _Shape:
    """A pydantic model of a JSON object, whose errors are put in a user's words."""

    def __init__(self, **slots: _Slot) -> None:
        self._slots = slots
        shape = TypedDict("shape", {key: slot.annotation for key, slot in slots.items()}, total=False)  # type: ignore[misc]
        config = ConfigDict(strict=True, allow_inf_nan=False, loc_by_alias=False)
        self._validate = TypeAdapter(with_config(config)(shape)).validator.validate_json

    def read(self, value: bytes | str) -> dict[str, Any]:
        if len(value) > MAX_BYTES:
            raise InvalidRecord(f"too large: {len(value):,} bytes, and the limit is {MAX_BYTES:,}")
        try:
            return self._validate(value)
        except ValidationError as error:
            if isinstance(value, bytes) and value.startswith(BOM_UTF8) and not value.startswith(2 * BOM_UTF8):
                return self.read(value.removeprefix(BOM_UTF8))
            raise InvalidRecord(self._reason(value, error)) from None

    def _reason(self, value: bytes | str, error: ValidationError) -> str:
        problems = error.errors(include_url=False, include_input=False)
        first = problems[0]
        if first["type"] == "json_invalid":
            return _why_not_json(value, first["ctx"]["error"])
        if not first["loc"]:
            return "not a JSON object"
        slot = self._slots[str(first["loc"][0])]
        for problem in problems:
            if problem["loc"][0] == first["loc"][0] and (complaint := _complaint(problem)):
                return f"{slot.path} {complaint}"
        return f"{slot.path} must be {_EXPECTED[slot.role]}"


def _complaint(problem: Any) -> str | None:
    match problem["type"]:
        case "value_error":
            return str(problem["ctx"]["error"])
        case "finite_number":
            return "holds NaN or an infinite number"
        case "too_long":
            return f"holds more labels than the limit of {MAX_LABELS:,}"
        case "string_too_long":
            return f"holds a name longer than the limit of {problem['ctx']['max_length']:,} characters"
        case "string_too_short":
            return "holds an empty name"
    return None


def _why_not_json(value: bytes | str, detail: str) -> str:
    if detail.startswith("recursion limit"):
        return f"nested deeper than the limit of {MAX_NESTING} levels"
    try:
        if isinstance(value, bytes):
            value.decode()
    except UnicodeDecodeError as error:
        return f"not UTF-8 at byte {error.start}"
    return f"not JSON: {detail.replace('line 1 column', 'column')}"
