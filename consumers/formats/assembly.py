"""Chooses a worker's decoder and output by its settings."""

import logging
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from consumers.clock import Clock
from consumers.formats.framing import open_schemas
from consumers.formats.json_output import JsonRecords
from consumers.formats.values import ValueReader
from consumers.kafka.port import Records
from consumers.rows.decoder import ChangeDecoder
from consumers.rows.table import RowTable
from consumers.settings import ServeSettings
from consumers.topics.output import PredictionOutput, ValueEncoder
from consumers.topics.parsing import Decoder, RecordDecoder
from streamml.wire.documents import Parser

if TYPE_CHECKING:
    from consumers.formats.avro_output import AvroPredictions, AvroRecords

log = logging.getLogger(__name__)


class Formats:
    def __init__(self, settings: ServeSettings, parser: Parser, clock: Clock) -> None:
        self._settings, self._schemas = settings, open_schemas(settings, clock)
        self._values = ValueReader(parser, self._schemas, text=settings.value_format == "text")
        self._preparations: list[Callable[[Sequence[Records]], None]] = [self._schemas.fetch] if self._schemas else []
        self._unprepared: Sequence[Records] = []
        encoder: ValueEncoder | None = JsonRecords(settings.output_field) if settings.output == "record" else None
        if settings.output_format == "avro":
            encoder = in_avro = self._avro_encoder()
            self._preparations.append(in_avro.prepare)
        self.output = PredictionOutput(encoder)
        if any(path.startswith(("after.", "payload.after.")) for path in parser.label_paths):
            log.warning(
                "If %s holds Debezium's change events, set --envelope debezium and name the columns themselves. "
                "Without it, every event is learned, even one that has no tags yet or holds predicted ones",
                settings.documents_topic,
            )

    def decoder(self, rows: RowTable | None) -> Decoder:
        if rows is None:
            return RecordDecoder(self._values)
        return ChangeDecoder(self._values, rows, write_back=self._settings.write_back)

    def prepare(self, batches: Sequence[Records]) -> None:
        """Ask the registry all that these records need. Raises `RegistryUnavailable`, and again until it is back."""
        self._unprepared = batches = batches or self._unprepared
        for prepare in self._preparations:
            prepare(batches)
        self._unprepared = []

    def close(self) -> None:
        if self._schemas:
            self._schemas.registry.close()

    def _avro_encoder(self) -> "AvroPredictions | AvroRecords":
        from consumers.formats.avro_output import AvroPredictions, AvroRecords

        settings = self._settings
        assert self._schemas is not None
        if settings.output == "prediction":
            return AvroPredictions(self._schemas, settings.predictions_topic)
        return AvroRecords(self._schemas, settings.documents_topic, settings.predictions_topic, settings.output_field)
