"""Takes a record's value out of its framing and wrappers, and hands it to the parser."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from consumers.formats import cloudevents
from consumers.formats.framing import is_framed, without_registry
from consumers.formats.keys import id_of_key, id_of_value
from consumers.kafka.port import TOO_LARGE, Headers
from streamml.wire.changes import is_envelope, without_schema
from streamml.wire.documents import Document, FeedbackMessage, Id, Parser
from streamml.wire.values import MAX_BYTES, InvalidRecord, load_json

if TYPE_CHECKING:
    from consumers.formats.schemas import Schemas

T = TypeVar("T")

# A value is either bytes of JSON, which the parser reads fastest, or what has been decoded already.
Value = Any


class _WithSchema(msgspec.Struct, forbid_unknown_fields=True):
    schema: msgspec.Raw
    payload: msgspec.Raw


to_json = msgspec.json.Encoder(decimal_format="number").encode
_skip_schema = msgspec.json.Decoder(_WithSchema).decode


class ValueReader:
    """Every method raises `InvalidRecord`. A wrapper is left on if the settings name a field by a path through it."""

    def __init__(self, parser: Parser, schemas: "Schemas | None" = None, *, text: bool = False) -> None:
        self.parser, self._schemas, self._text = parser, schemas, text
        self.expects_json = not schemas and not text
        roots = {path.partition(".")[0] for path in parser.paths if "." in path}
        self._opens_payload, self._opens_data = "payload" not in roots, "data" not in roots

    def document(self, data: bytes, headers: Headers) -> tuple[Document, Value]:
        """Also gives the record that the document was found in."""
        value = self.content(data, headers, text=self._text)
        return self._parse(value, self.parser.document, self.parser.document_of)

    def feedback(self, data: bytes, headers: Headers) -> FeedbackMessage:
        return self._parse(self.content(data, headers), self.parser.feedback, self.parser.feedback_of)[0]

    def key(self, topic: str, key: bytes | None) -> Id | None:
        if key and self._schemas and self._schemas.may_frame(topic, key):
            with suppress(InvalidRecord):  # binary keys can begin with a zero by chance
                decoded = self._schemas.decode(key)
                return id_of_value(load_json(decoded) if isinstance(decoded, bytes) else decoded)
        return id_of_key(key) if key else None

    def event_id(self, data: bytes, headers: Headers) -> Id | None:
        """The id of the CloudEvent that a valid document came in, if it did."""
        if b'"specversion"' in data:
            with suppress(InvalidRecord):
                if cloudevents.is_structured(event := loaded(self._unframed(data))):
                    return id_of_value(event.get("id"))
        return cloudevents.id_in(headers)

    def content(self, data: bytes, headers: Headers, *, text: bool = False) -> Value:
        """Without the framing, and without the wrappers that show at a glance."""
        value = self._unframed(data)
        kind = cloudevents.content_type(headers) if headers else None
        if kind and kind.startswith("application/cloudevents"):
            return self._opened(event := loaded(value)) or event
        if text or (kind and kind.startswith("text/plain") and not data.startswith(b"{")):
            return self._as_text(load_json(value) if value is not data and isinstance(value, bytes) else value)
        if value is data and self._opens_payload and data.startswith(b'{"schema":'):
            with suppress(ValueError, RecursionError):
                return bytes(_skip_schema(data).payload)
        return value

    def _unframed(self, data: bytes) -> Value:
        if data is TOO_LARGE:
            raise InvalidRecord(f"too large: {TOO_LARGE.decode()}")
        if not is_framed(data):
            return data
        if self._schemas is None:
            raise InvalidRecord(without_registry(data))
        return self._schemas.decode(data)

    def _parse(self, value: Value, of_json: Callable[[bytes], T], of_decoded: Callable[[Any], T]) -> tuple[T, Value]:
        """A wrapper is looked for only in what is refused as it is, so that plain records cost nothing more."""
        try:
            return of_json(value) if isinstance(value, bytes) else of_decoded(value), value
        except InvalidRecord as error:
            record = loaded(value)
            if is_envelope(record):
                raise InvalidRecord(f"{error}. It is a Debezium change event: set --envelope debezium") from None
            if (inner := self._opened(record)) is None:
                raise
        return self._parse(inner, of_json, of_decoded)

    def _opened(self, record: Any) -> Value:
        """What a CloudEvent or Connect's schema wrapper holds. None if the record is neither."""
        if self._opens_data and cloudevents.is_structured(record):
            data, kind = cloudevents.data_of(record)
            if isinstance(data, str) or (isinstance(data, bytes) and kind.startswith("text/")):
                return self._as_text(data)
            return data
        return inner if self._opens_payload and (inner := without_schema(record)) is not record else None

    def _as_text(self, value: Value) -> dict[str, str]:
        if isinstance(value, bytes):
            if len(value) > MAX_BYTES:
                raise InvalidRecord(f"too large: {len(value):,} bytes, and the limit is {MAX_BYTES:,}")
            try:
                value = value.decode("utf-8-sig")
            except UnicodeDecodeError as error:
                raise InvalidRecord(f"not UTF-8 at byte {error.start}") from None
        if not isinstance(value, str):
            raise InvalidRecord("not text: its schema is not that of a string, so leave out --value-format text")
        return {self.parser.text_paths[0]: value}


def loaded(value: Value) -> Any:
    return load_json(value) if isinstance(value, bytes) else value
