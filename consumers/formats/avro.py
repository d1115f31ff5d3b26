"""Avro records, read by the schema that they were written with, and predictions written in Avro."""

from collections.abc import Callable
from io import BytesIO
from typing import Any

import fastavro
import orjson

from consumers.formats.registry import RegisteredSchema


def reader(schema: RegisteredSchema) -> Callable[[bytes], Any]:
    named: dict[str, Any] = {}
    for text in schema.imports.values():
        fastavro.parse_schema(_without_times(orjson.loads(text)), named)
    # Only a record keeps its parsed form between calls, and a record of one field is written just as that field is.
    field = {"name": "value", "type": _without_times(orjson.loads(schema.text))}
    parsed = fastavro.parse_schema({"type": "record", "name": "StreammlValue", "fields": [field]}, named)

    def read(body: bytes) -> Any:
        stream = BytesIO(body)
        record: Any = fastavro.schemaless_reader(stream, parsed)
        if stream.tell() != len(body):
            raise ValueError("bytes are left over")
        return record["value"]

    return read


def writer(schema: Any) -> Callable[[Any], bytes]:
    parsed = fastavro.parse_schema(schema)

    def write(record: Any) -> bytes:
        stream = BytesIO()
        fastavro.schemaless_writer(stream, parsed, record)
        return stream.getvalue()

    return write


def _without_times(schema: Any) -> Any:
    """Times stay numbers, as in Kafka Connect's JSON: Python cannot hold the year of a database's `infinity`.

    Defaults go too. Reading needs none, and Java lets through some that fastavro would refuse.
    """
    if isinstance(schema, list):
        return list(map(_without_times, schema))
    if not isinstance(schema, dict):
        return schema
    plain = {key: _without_times(value) for key, value in schema.items() if key != "default"}
    if plain.get("logicalType") != "decimal":
        plain.pop("logicalType", None)
    return plain
