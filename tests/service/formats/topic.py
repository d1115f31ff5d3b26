"""A worker's decoder and output, without Kafka or a model."""

import json
from types import SimpleNamespace

from consumers.formats.assembly import Formats
from consumers.kafka.port import Partition, Records
from consumers.settings import ServeSettings
from streamml.wire.documents import Parser

TEXT = "the parcel is late"
DOCUMENT = {
    "type": "record",
    "name": "Document",
    "fields": [{"name": "id", "type": ["null", "string"], "default": None}, {"name": "text", "type": "string"}],
}


def records_of(values, keys=None, headers=None, topic="documents", first=0):
    count = len(values)
    encoded = [json.dumps(value).encode() if isinstance(value, dict) else value for value in values]
    columns = list(range(first, first + count)), [1] * count, keys or [None] * count, encoded, headers or [None] * count
    return Records(Partition(topic, 0), *columns)


class Topic:
    def __init__(self, registry=None, **settings):
        settings = ServeSettings(**({"schema_registry_url": registry.url} if registry else {}) | settings)
        self.now = 0
        self.formats = Formats(settings, Parser(settings), SimpleNamespace(monotonic=lambda: self.now))
        self._decoder = self.formats.decoder(None)

    def documents(self, *values, **columns):
        self.formats.prepare([records := records_of(values, **columns)])
        return self._decoder.documents(records, 1)

    def feedback(self, *values, **columns):
        self.formats.prepare([records := records_of(values, topic="feedback", **columns)])
        return self._decoder.feedback(records, 1)

    def reasons(self, *values, **columns):
        return [reject.reason for reject in self.documents(*values, **columns).rejects]

    def answers(self, documents, message):
        """The values that are written, if every document has this prediction."""
        messages = [json.dumps(message).encode()] * len(documents.rows)
        topics = SimpleNamespace(predictions=[Partition("predictions", 0)])
        return [value for each in self.formats.output.records(documents, messages, topics) for value in each.values]
