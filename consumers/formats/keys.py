"""A record's key as a document's id, in the forms that Kafka Connect and Java producers write."""

import re
from contextlib import suppress
from decimal import Decimal
from typing import Any

import msgspec

from consumers.formats.framing import LONG_BYTES
from streamml.wire.changes import without_schema
from streamml.wire.documents import Id
from streamml.wire.values import InvalidRecord, load_json

_INT_BYTES = 4
_PRINTED_STRUCT = re.compile(r"Struct\{\w+=([^,]*)\}")  # from Connect's StringConverter
_encode = msgspec.json.Encoder(order="deterministic").encode


def id_of_key(key: bytes) -> Id | None:
    """
    >>> [id_of_key(key) for key in (b"k77", b'"k77"', b'{"id": 78}', b"Struct{id=78}", (4242).to_bytes(8))]
    ['k77', 'k77', 78, '78', 4242]
    >>> id_of_key(b'{"shop": "a", "number": 7}')
    '{"number":7,"shop":"a"}'
    """
    if key.startswith((b'"', b"{")):
        with suppress(InvalidRecord):
            return id_of_value(without_schema(load_json(key)))
    if len(key) in (_INT_BYTES, LONG_BYTES) and not _is_text(key):
        return int.from_bytes(key, signed=True)
    text = key.decode(errors="backslashreplace")
    return printed[1] if text.startswith("Struct{") and (printed := _PRINTED_STRUCT.fullmatch(text)) else text or None


def id_of_value(key: Any) -> Id | None:
    """From a key that is decoded. A struct of one field stands for that field, and a larger one for its JSON."""
    while isinstance(key, dict) and len(key) == 1:
        [key] = key.values()
    if key is None or key in ("", {}):
        return None
    if type(key) in (str, int):
        return key
    return str(key) if isinstance(key, Decimal) else _encode(key).decode().strip('"')


def _is_text(key: bytes) -> bool:
    try:
        return min(key) >= ord(" ") and bool(key.decode())
    except UnicodeDecodeError:
        return False
