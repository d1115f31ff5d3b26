"""The worker's model and its live accuracy, behind one lock."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import orjson

from consumers.errors import Halt
from consumers.join.matching import Outcome
from consumers.kafka.port import Partition
from consumers.replica.live_accuracy import LiveAccuracy
from consumers.replica.snapshot_buffer import SnapshotBuffer
from consumers.topics.document_columns import DocumentColumns
from consumers.topics.parsing import Documents
from streamml.data.batch import Batch, Truth
from streamml.data.predictions import Predictions
from streamml.model import Model, warm_up
from streamml.model.file import Snapshot
from streamml.wire.documents import Id, Parser
from streamml.wire.predictions import Sources, encode_predictions


class ServedModel:
    """`try_document` and `report` are for any thread; the rest is for the worker."""

    def __init__(self, first_model: Callable[[], Model], parser: Parser, *, explain: bool) -> None:
        self._first_model, self._parser, self._explain = first_model, parser, explain
        self._lock = threading.Lock()
        self._model, self._live = first_model(), LiveAccuracy({})
        self._first_fingerprint = self._model.fingerprint()
        self.rules = self._model.rules

    @property
    def model(self) -> Model:
        return self._model

    @property
    def learned(self) -> int:
        return self._model.learned

    @property
    def nbytes(self) -> int:
        return self._model.nbytes

    def warm_up(self) -> None:
        """Compile now, so that no pause comes once this worker is in its group."""
        warm_up(self._model.recipe)
        encode_predictions(self._model.run(Batch.of(["wärm up"], [None], [None])), [None])
        live = LiveAccuracy({})
        live.accuracy.add([[]], [[]])
        live.report()

    def restore(self, checkpoint: Snapshot | None) -> None:
        """Go back to a checkpoint, or to the first model."""
        with self._lock:
            self._model = Model(self._model.recipe)  # so that the old one is freed before the new one is filled
            self._model = Model.restore(checkpoint) if checkpoint else self._first_model()
            self._live = (checkpoint and checkpoint.get(LiveAccuracy)) or LiveAccuracy({})
            if not checkpoint and self._model.fingerprint() != self._first_fingerprint:
                raise Halt("the file of --initial-model has changed since this worker started: put it back")

    def snapshot(self, buffer: SnapshotBuffer) -> Snapshot:
        with self._lock:
            return self._model.snapshot(self._live, copy=buffer.copy)

    def tag(self, partition: Partition, documents: Documents) -> list[bytes]:
        """Prediction messages. Each labelled document is learned just after it is tagged."""
        rows = documents.rows
        sources = Sources(*partition, rows.offsets)
        with self._lock:
            if self._explain:
                return self._tag_and_explain(rows, documents.ids, sources)
            predictions = self._model.run(rows.batch())
            self._score(predictions, rows.truths)
        return encode_predictions(predictions, documents.ids, sources)

    def learn(self, rows: DocumentColumns) -> None:
        with self._lock:
            self._model.learn(rows.batch())

    def score(self, outcomes: Sequence[Outcome]) -> None:
        """Score the predictions that were served, now that their labels have come."""
        served = [orjson.loads(message)["labels"] for message, _ in outcomes if message]
        with self._lock:
            truths = [self.rules.apply(truth) for message, truth in outcomes if message]
            self._live.watch(self._live.accuracy.add(served, truths))

    def try_document(self, value: bytes, *, explain: bool = False) -> bytes:
        """The prediction message for one JSON document, learning nothing. Raises `InvalidRecord`."""
        document = self._parser.document(value)
        with self._lock:
            predictions = self._model.run(Batch.of([document.text], [document.features], [None]))
            [tags] = predictions
            reasons = [self._model.explain(document.text, document.features, tags.labels)] if explain else None
        return encode_predictions(predictions, [document.id], None, reasons)[0]

    def report(self) -> dict[str, Any]:
        """JSON values: the model's size and settings, and the figures of `LiveAccuracy.report`."""
        with self._lock:
            model = self._model
            sizes = {"learned": model.learned, "labels": len(model.labels), "model_bytes": model.nbytes}
            return sizes | {"settings": model.recipe.as_dict()} | self._live.report()

    def _tag_and_explain(self, rows: DocumentColumns, ids: Sequence[Id], sources: Sources) -> list[bytes]:
        """Row by row, because an explanation must come from the weights that made the score."""
        messages = []
        for text, features, truth, name, offset in zip(
            rows.texts, rows.features, rows.truths, ids, sources.offsets, strict=True
        ):
            batch = Batch.of([text], [features], [truth])
            [tags] = predictions = self._model.run(batch.unlabelled())
            explanation = self._model.explain(text, features, tags.labels)
            messages += encode_predictions(predictions, [name], sources._replace(offsets=[offset]), [explanation])
            if truth is not None:
                self._model.learn(batch)
                self._score(predictions, [truth])
        return messages

    def _score(self, predictions: Predictions, truths: Sequence[Truth]) -> None:
        if truths.count(None) < len(truths):
            corrected = list(map(self.rules.apply, truths)) if self.rules.active else truths
            self._live.watch(self._live.accuracy.add_predictions(predictions, corrected))
