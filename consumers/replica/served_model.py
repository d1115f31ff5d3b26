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
from consumers.review.marking import Marker
from consumers.topics.document_columns import DocumentColumns
from consumers.topics.parsing import Documents
from streamml.data.batch import Batch, Truth
from streamml.data.predictions import Predictions
from streamml.model import Model, warm_up
from streamml.model.file import Snapshot
from streamml.wire.documents import Document, Id, Parser, batch_of
from streamml.wire.predictions import Sources, encode_messages, prediction_messages


class ServedModel:
    """`predict` and `report` are for any thread, and so are `model` and `marker` under the `lock`."""

    def __init__(
        self, first_model: Callable[[], Model], parser: Parser, *, explain: bool, marker: Marker | None = None
    ) -> None:
        self._first_model, self.parser, self._explain = first_model, parser, explain
        self.marker = marker or Marker()
        self.lock = threading.RLock()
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
        self._model.run(Batch.of(["wärm up"], [None], [None]))
        live = LiveAccuracy({})
        live.accuracy.add([[]], [[]])
        live.report()

    def restore(self, checkpoint: Snapshot | None) -> None:
        """Go back to a checkpoint, or to the first model."""
        with self.lock:
            self._model = Model(self._model.recipe)  # so that the old one is freed before the new one is filled
            self._model = Model.restore(checkpoint) if checkpoint else self._first_model()
            self._live = (checkpoint and checkpoint.get(LiveAccuracy)) or LiveAccuracy({})
            if not checkpoint and self._model.fingerprint() != self._first_fingerprint:
                raise Halt("the file of --initial-model has changed since this worker started: put it back")

    def snapshot(self, buffer: SnapshotBuffer) -> Snapshot:
        with self.lock:
            return self._model.snapshot(self._live, copy=buffer.copy)

    def tag(self, partition: Partition, documents: Documents) -> list[bytes]:
        """Prediction messages. Each labelled document is learned just after it is tagged."""
        rows = documents.rows
        sources = Sources(*partition, rows.offsets)
        with self.lock:
            if self._explain:
                messages = self._tag_and_explain(rows, documents.ids, sources)
            else:
                predictions = self._model.run(rows.batch())
                self._score(predictions, rows.truths)
                messages = prediction_messages(predictions, documents.ids, sources)
            self.marker.mark(rows, messages)
            self.marker.note_examples(rows, self.rules)
        return encode_messages(messages)

    def learn(self, rows: DocumentColumns) -> None:
        with self.lock:
            self._model.learn(rows.batch())
            self.marker.note_examples(rows, self.rules)

    def score(self, outcomes: Sequence[Outcome]) -> None:
        """Score the predictions that were served, now that their labels have come."""
        served = [orjson.loads(message)["labels"] for message, _ in outcomes if message]
        with self.lock:
            truths = [self.rules.apply(truth) for message, truth in outcomes if message]
            self._live.watch(self._live.accuracy.add(served, truths))

    def predict(self, documents: Sequence[Document], *, explain: bool = False) -> list[dict[str, Any]]:
        """Prediction messages for documents that are not of the stream. Nothing is learned, scored or marked."""
        with self.lock:
            predictions = self._model.run(batch_of(documents).unlabelled())
            messages = prediction_messages(predictions, [document.id for document in documents])
            for document, message in zip(documents, messages, strict=True) if explain else ():
                message["explanations"] = self._model.explain(document.text, document.features, message["labels"])
        return messages

    def report(self) -> dict[str, Any]:
        """JSON values: the model's size and settings, and the figures of `LiveAccuracy.report`."""
        with self.lock:
            model = self._model
            sizes = {"learned": model.learned, "labels": len(model.labels), "model_bytes": model.nbytes}
            return sizes | {"settings": model.recipe.as_dict()} | self._live.report()

    def _tag_and_explain(self, rows: DocumentColumns, ids: Sequence[Id], sources: Sources) -> list[dict[str, Any]]:
        """Row by row, because an explanation must come from the weights that made the score."""
        messages = []
        for text, features, truth, name, offset in zip(
            rows.texts, rows.features, rows.truths, ids, sources.offsets, strict=True
        ):
            batch = Batch.of([text], [features], [truth])
            [tags] = predictions = self._model.run(batch.unlabelled())
            explanation = self._model.explain(text, features, tags.labels)
            messages += prediction_messages(predictions, [name], sources._replace(offsets=[offset]), [explanation])
            if truth is not None:
                self._model.learn(batch)
                self._score(predictions, [truth])
        return messages

    def _score(self, predictions: Predictions, truths: Sequence[Truth]) -> None:
        if truths.count(None) < len(truths):
            corrected = list(map(self.rules.apply, truths)) if self.rules.active else truths
            self._live.watch(self._live.accuracy.add_predictions(predictions, corrected))
