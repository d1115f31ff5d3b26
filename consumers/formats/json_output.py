"""`--output record` in JSON."""

from collections.abc import Sequence

import msgspec

from consumers.formats.values import Value, loaded, to_json
from consumers.topics.parsing import Documents


class JsonRecords:
    """The original record, with the prediction under one more field."""

    def __init__(self, field: str) -> None:
        self._field, self._name = field, to_json(field)

    def encode(self, documents: Documents, messages: Sequence[bytes]) -> list[bytes | str]:
        return list(map(self._with_prediction, documents.values, messages))

    def _with_prediction(self, record: Value, message: bytes) -> bytes:
        """JSON is added to as it is, so that no number loses a digit."""
        if isinstance(record, bytes) and record[0] == ord("{") and self._name not in record:
            return b"%b,%b:%b}" % (record.rstrip()[:-1], self._name, message)
        return to_json(loaded(record) | {self._field: msgspec.Raw(message)})
