"""Decodes framed keys and values by the schemas of a registry. It needs the extra `streamml[registry]`."""

from collections.abc import Callable, Sequence
from typing import Any

from consumers.clock import Clock
from consumers.formats import avro, protobuf
from consumers.formats.framing import HEADER_BYTES, LONG_BYTES, is_framed, schema_id
from consumers.formats.registry import NotRegistered, RegisteredSchema, Registry
from consumers.kafka.port import Records
from streamml.wire.values import MAX_BYTES, InvalidRecord

_RECHECK_SECONDS = 10.0  # after which the registry is asked again for what it did not have
_NAMES = {"AVRO": "Avro", "PROTOBUF": "Protobuf", "JSON": "JSON Schema"}


class Schemas:
    """The schemas that records have named. Only `fetch` asks the registry, so decoding never has to wait for it."""

    def __init__(self, registry: Registry, clock: Clock) -> None:
        self.registry, self._clock = registry, clock
        self.known: dict[bytes, RegisteredSchema] = {}  # by header
        self._readers: dict[bytes, Callable[[bytes], Any]] = {}
        self._problems: dict[bytes, str] = {}
        self._framed_keys: dict[str, bool] = {}  # by topic
        self._recheck_at = 0.0

    def fetch(self, batches: Sequence[Records]) -> None:
        """Get ready to decode these records. Raises `RegistryUnavailable`."""
        if self._clock.monotonic() >= self._recheck_at:
            self._recheck_at = self._clock.monotonic() + _RECHECK_SECONDS
            self._problems.clear()
            self._framed_keys = {topic: True for topic, framed in self._framed_keys.items() if framed}
        for records in batches:
            topic = records.partition.topic
            keys = [key for key in records.keys if key and key[0] == 0 and schema_id(key)]
            if topic not in self._framed_keys and LONG_BYTES in map(len, keys):
                self._framed_keys[topic] = self.registry.has_subject(f"{topic}-key")
            headers = {value[:HEADER_BYTES] for value in records.values if value and value[0] == 0}
            headers.update(key[:HEADER_BYTES] for key in keys if self.may_frame(topic, key))
            for new in filter(is_framed, headers - self._readers.keys() - self._problems.keys()):
                self._fetch(new)

    def may_frame(self, topic: str, key: bytes) -> bool:
        """A Java long begins with a zero too. So eight bytes count as framed only on a topic with a key schema."""
        return is_framed(key) and (len(key) != LONG_BYTES or self._framed_keys.get(topic, False))

    def decode(self, data: bytes) -> Any:
        """Dicts, lists and scalars; or bytes, which are JSON. Raises `InvalidRecord`."""
        start = data[:HEADER_BYTES]
        if (read := self._readers.get(start)) is None:
            raise InvalidRecord(self._problems.get(start) or _unknown(start))
        if len(data) > MAX_BYTES:
            raise InvalidRecord(f"too large: {len(data):,} bytes, and the limit is {MAX_BYTES:,}")
        try:
            return read(data[HEADER_BYTES:])
        except Exception as error:  # the libraries raise many kinds, and their messages may quote the record
            kind = _NAMES[self.known[start].kind]
            raise InvalidRecord(
                f"not {kind} of its schema {schema_id(start)} ({type(error).__name__}): the record is damaged, "
                "or was written with another registry"
            ) from None

    def _fetch(self, start: bytes) -> None:
        try:
            schema = self.registry.schema(schema_id(start))
        except NotRegistered:
            self._problems[start] = _unknown(start)
            return
        try:
            self._readers[start], self.known[start] = _reader(schema), schema
        except (OSError, MemoryError):
            raise  # no fault of the records
        except Exception as error:
            reason = " ".join(str(error).split())[:200]
            self._problems[start] = f"its schema {schema_id(start)} cannot be read as {schema.kind}: {reason}"


def _unknown(start: bytes) -> str:
    return f"the schema registry has no schema {schema_id(start)}, or lacks one that it refers to"


def _reader(schema: RegisteredSchema) -> Callable[[bytes], Any]:
    if schema.kind == "AVRO":
        return avro.reader(schema)
    if schema.kind == "PROTOBUF":
        return protobuf.reader(schema)
    if schema.kind == "JSON":
        return bytes  # the producer has validated it
    raise ValueError("streamml reads Avro, Protobuf and JSON Schema")
