"""`streamml tail`: a topic's records, one a line."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from typing import TYPE_CHECKING

import orjson

from consumers.commands.session import open_cluster
from consumers.commands.settings import TailSettings
from consumers.errors import RegistryUnavailable
from consumers.formats.framing import LONG_BYTES, is_framed, open_schemas, without_registry
from consumers.formats.values import to_json
from consumers.kafka.port import Cluster, OutOfRange, Partition, Reader, Records, Unavailable
from streamml.errors import UserError
from streamml.settings.logs import printable
from streamml.wire.values import InvalidRecord

if TYPE_CHECKING:
    from consumers.formats.schemas import Schemas

log = logging.getLogger(__name__)

_SURVEY_SECONDS = 3
_BATCH = 5000


def run(settings: TailSettings) -> None:
    topic = settings.topic or settings.predictions_topic
    printer = _Printer(open_schemas(settings, time))
    lines_of = printer.dead_letters if topic == settings.dead_letters_topic else printer.values
    wanted = settings.count or sys.maxsize
    with open_cluster(settings) as cluster, closing(cluster.reader()) as reader:
        for records in _batches(cluster, reader, topic, settings):
            lines = lines_of(records)[:wanted]
            if sys.stdout.isatty():
                lines = [printable(line.decode(errors="backslashreplace")).encode() for line in lines]
            sys.stdout.buffer.write(b"".join(line + b"\n" for line in lines))
            sys.stdout.buffer.flush()
            if not (wanted := wanted - len(lines)):
                return


def _batches(cluster: Cluster, reader: Reader, topic: str, settings: TailSettings) -> Iterator[Records]:
    ends: dict[Partition, int] = {}  # as they were when each partition was found

    def begin(numbers: Iterable[int], *, from_start: bool = True) -> None:
        for partition, (start, end) in cluster.bounds([Partition(topic, n) for n in numbers], stable=True).items():
            reader.start(partition, start if from_start else end)
            ends[partition] = end

    begin(range(cluster.partitions(topic) or 0), from_start=settings.from_start)
    if not ends:
        if not settings.follow:
            raise UserError(f"there is no topic {topic}")
        log.info("Waiting for the topic %s to appear", topic)
    surveyed_at = time.monotonic()
    while settings.follow or any(reader.position(each) < end for each, end in ends.items()):
        try:
            yield from reader.poll(0.2, _BATCH)
        except OutOfRange as error:
            begin([error.partition.number])
            log.warning("Going on from offset %d, the oldest: %s any more", reader.position(error.partition), error)
        if time.monotonic() > surveyed_at + (_SURVEY_SECONDS if ends else 0.5):
            try:
                begin(range(len(ends), cluster.partitions(topic) or 0))
            except Unavailable as error:
                if not settings.follow:
                    raise
                log.warning("Waiting: %s", error)
            surveyed_at = time.monotonic()


class _Printer:
    """Framed keys and values are shown as JSON, if a registry is named."""

    def __init__(self, schemas: "Schemas | None") -> None:
        self._schemas, self._advised = schemas, False

    def values(self, records: Records) -> list[bytes]:
        self._fetch(records)
        return [self._readable(value).replace(b"\n", b" ") for value in records.values if value is not None]

    def dead_letters(self, records: Records) -> list[bytes]:
        """The reason and source are in headers, and the value may be any bytes, so each becomes a JSON object."""
        self._fetch(records)
        lines = []
        for key, value, headers in zip(records.keys, records.values, records.headers, strict=True):
            letter = {name: _text(data) for name, data in headers or ()}
            with suppress(orjson.JSONDecodeError):
                letter["source"] = orjson.loads(letter.get("source") or "null")
            shown = {"key": _text(key and self._key(key)), "value": _text(value and self._readable(value))}
            lines.append(orjson.dumps(letter | shown))
        return lines

    def _fetch(self, records: Records) -> None:
        try:
            if self._schemas:
                self._schemas.fetch([records])
        except RegistryUnavailable as error:
            raise UserError(f"the schema registry {error}") from None

    def _key(self, key: bytes) -> bytes:
        return key if len(key) == LONG_BYTES else self._readable(key)

    def _readable(self, data: bytes) -> bytes:
        if not is_framed(data):
            return data
        if self._schemas:
            with suppress(InvalidRecord):
                decoded = self._schemas.decode(data)
                return decoded if isinstance(decoded, bytes) else to_json(decoded)
        elif not self._advised:
            self._advised = True
            log.warning("A record is %s", without_registry(data))
        return repr(data)[2:-1].encode()


def _text(data: bytes | None) -> str | None:
    return None if data is None else data.decode(errors="backslashreplace")
