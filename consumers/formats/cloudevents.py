"""CloudEvents. A binary event has its attributes in headers; a structured one is a JSON object that holds its data."""

import binascii
from base64 import b64decode
from collections.abc import Sequence
from typing import Any

from consumers.kafka.port import Headers
from streamml.wire.values import InvalidRecord

_PREFIX, _CONTENT_TYPE = "ce_", "content-type"
_MARKS = {"ce_specversion", _CONTENT_TYPE}


def has_events(headers: Sequence[Headers]) -> bool:
    """Whether some of a batch's records may be events."""
    return any(headers) and any(name in _MARKS for pairs in headers for name, _ in pairs or ())


def content_type(headers: Headers) -> str | None:
    """Of an event's value. None if the headers do not say that the record is an event."""
    named = {name: value or b"" for name, value in headers or ()}
    given = named.get(_CONTENT_TYPE, b"").decode(errors="replace").lower()
    return given if "ce_specversion" in named or given.startswith("application/cloudevents") else None


def id_in(headers: Headers) -> str | None:
    return next((value.decode(errors="replace") for name, value in headers or () if name == "ce_id" and value), None)


def without_event(headers: Headers) -> Headers:
    """A prediction is not the event that it answers, and must not pass for it."""
    if content_type(headers) is None:
        return headers
    return [(name, value) for name, value in headers or () if not name.startswith((_PREFIX, _CONTENT_TYPE))]


def is_structured(value: Any) -> bool:
    return isinstance(value, dict) and "specversion" in value and ("data" in value or "data_base64" in value)


def data_of(event: dict[str, Any]) -> tuple[Any, str]:
    """A structured event's data, as bytes if it is still encoded, and its content type."""
    kind, data = str(event.get("datacontenttype") or "").lower(), event.get("data")
    if isinstance(encoded := event.get("data_base64"), str):
        try:
            return b64decode(encoded, validate=True), kind
        except (binascii.Error, ValueError):
            raise InvalidRecord("the CloudEvent's data_base64 is not Base64") from None
    return data, kind
