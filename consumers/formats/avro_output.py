"""`--output-format avro`: predictions, or the original Avro records with them added, under registered schemas."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

import msgspec
import orjson

from consumers.formats import avro
from consumers.formats.framing import HEADER_BYTES, header
from consumers.formats.schemas import Schemas
from consumers.kafka.port import Records
from consumers.topics.parsing import Documents
from streamml.wire.documents import id_key


def _record(name: str, /, **fields: Any) -> dict[str, Any]:
    listed = [_field(field, kind) for field, kind in fields.items()]
    return {"type": "record", "name": name, "namespace": "streamml", "fields": listed}


def _field(name: str, kind: Any) -> dict[str, Any]:
    return {"name": name, "type": kind} | ({"default": None} if isinstance(kind, list) else {})


# No union has two types besides null, because SQL engines and sink connectors cannot read one.
_REASONS = {"type": "array", "items": _record("Reason", name="string", weight="double")}
PREDICTION = _record(
    "Prediction",
    id="string",
    labels={"type": "array", "items": "string"},
    scores={"type": "map", "values": "double"},
    learned="long",
    source=_record("Source", topic="string", partition="int", offset="long"),
    model=["null", "string"],
    review=["null", "string"],
    explanations=["null", {"type": "map", "values": _REASONS}],
)
_NOT_NULL = b"\x02"  # the second branch of a union
_write = avro.writer(PREDICTION)


class AvroPredictions:
    def __init__(self, schemas: Schemas, topic: str) -> None:
        self._registry, self._subject, self._header = schemas.registry, f"{topic}-value", b""

    def prepare(self, _batches: Sequence[Records]) -> None:
        self._header = self._header or header(self._registry.register(self._subject, PREDICTION))

    def encode(self, _documents: Documents, messages: Sequence[bytes]) -> list[bytes | str]:
        return [self._header + _in_avro(message) for message in messages]


class AvroRecords:
    """A record's fields are written one after another, so a last field is added by appending its bytes."""

    def __init__(self, schemas: Schemas, documents_topic: str, topic: str, field: str) -> None:
        self._schemas, self._documents_topic, self._subject = schemas, documents_topic, f"{topic}-value"
        self._field = field
        self._headers: dict[bytes, bytes | None] = {}  # of the output, by that of the input

    def prepare(self, batches: Sequence[Records]) -> None:
        """Register a schema for each one of the documents, in the order that they came."""
        for records in batches:
            if records.partition.topic == self._documents_topic:
                for start in dict.fromkeys(value[:HEADER_BYTES] for value in records.values if value):
                    if start in self._schemas.known and start not in self._headers:
                        self._headers[start] = self._register(start)

    def encode(self, documents: Documents, messages: Sequence[bytes]) -> list[bytes | str]:
        records = documents.records
        values = (records.values[bisect_left(records.offsets, offset)] or b"" for offset in documents.rows.offsets)
        return list(map(self._with_prediction, values, messages))

    def _with_prediction(self, value: bytes, message: bytes) -> bytes | str:
        if start := self._headers.get(value[:HEADER_BYTES]):
            return b"".join([start, value[HEADER_BYTES:], _NOT_NULL, _in_avro(message)])
        return f"--output record in Avro needs an Avro record that has no field {self._field} yet"

    def _register(self, start: bytes) -> bytes | None:
        schema = self._schemas.known[start]
        record = orjson.loads(schema.text) if schema.kind == "AVRO" else None
        if not isinstance(record, dict) or record["type"] != "record":
            return None
        if any(field["name"] == self._field for field in record["fields"]):
            return None
        record["fields"].append(_field(self._field, ["null", PREDICTION]))
        return header(self._schemas.registry.register(self._subject, record, schema.references))


def _in_avro(message: bytes) -> bytes:
    prediction = msgspec.json.decode(message)
    prediction["id"] = id_key(prediction["id"])
    for reasons in prediction.get("explanations", {}).values():
        reasons[:] = [{"name": name, "weight": weight} for name, weight in reasons]
    return _write(prediction)
