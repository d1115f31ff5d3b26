"""The worker's model behind one lock, and what it tells the monitor."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from consumers.join.matching import Outcome
from consumers.kafka.port import Partition
from consumers.monitoring.monitor import Monitor
from consumers.replica.embedding import batch_limit, embed
from consumers.replica.snapshot_buffer import SnapshotBuffer
from consumers.review.marking import Marker
from consumers.topics.document_columns import DocumentColumns
from consumers.topics.parsing import Documents
from streamml.data.batch import Batch
from streamml.evaluation.saved import SavedAccuracy
from streamml.model import Model, warm_up
from streamml.model.file import Snapshot
from streamml.wire.documents import Document, Id, Parser, batch_of
from streamml.wire.predictions import Message, Source, encode_message, prediction_messages


class ServedModel:
    """`predict` and `report` are for any thread, and so are `model` and `marker` under the `lock`."""

    def __init__(
        self,
        first_model: Callable[[], Model],
        parser: Parser,
        *,
        explain: bool,
        model_id: str = "",
        marker: Marker | None = None,
        monitor: Monitor | None = None,
    ) -> None:
        self._first_model, self.parser, self._explain = first_model, parser, explain
        self.marker, self._monitor = marker or Marker(), monitor or Monitor()
        self.lock = threading.RLock()
        self.model = first_model()
        self.model_id, self.rules = model_id, self.model.rules
        self.batch_limit = batch_limit(self.model.recipe)

    @property
    def learned(self) -> int:
        return self.model.learned

    @property
    def nbytes(self) -> int:
        return self.model.nbytes

    def warm_up(self) -> None:
        """Compile now, so that no pause comes once this worker is in its group."""
        warm_up(self.model.recipe)
        self.model.run(Batch.of(["wärm up"], [None], [None]))
        monitor = Monitor()
        monitor.note_tagged(0, DocumentColumns(["a"], [0], [0], [""], [None], [[]]), [[]], 0, self.rules)
        monitor.report()

    def restore(self, checkpoint: Snapshot | None) -> None:
        """Go back to a checkpoint, or to the first model."""
        with self.lock:
            recipe = self.model.recipe
            self.model = Model(recipe, self.model.labels)  # so that the old one is freed before the new one is filled
            self.model = Model.restore(checkpoint, encoder=recipe.encoder) if checkpoint else self._first_model()
            self._monitor.rewind(checkpoint.get(SavedAccuracy) if checkpoint else None)
            self._monitor.rename(self.rules)

    def adopt(self, rebuilt: "ServedModel") -> None:
        """Serve the model of a rebuild from now on. The monitor keeps its history."""
        with self.lock:
            self._first_model, self.model, self.marker = rebuilt._first_model, rebuilt.model, rebuilt.marker
            self.model_id, self.rules = rebuilt.model_id, rebuilt.rules
            self.batch_limit = rebuilt.batch_limit
            self._monitor.rename(self.rules)

    def snapshot(self, buffer: SnapshotBuffer) -> Snapshot:
        with self.lock:
            return self.model.snapshot(self._monitor.for_checkpoint(), self.parser.usage, copy=buffer.copy)

    def expect_embeddings(self) -> None:
        """Have the parser read this model's field, and refuse vectors of another width."""
        self.parser.embeddings.expect(self.model.recipe.embedding_field, self.model.width)

    def embed(self, rows: DocumentColumns) -> None:
        embed(self.model, rows)

    def tag(self, partition: Partition, documents: Documents) -> list[bytes]:
        """Prediction messages. Each labelled document is learned just after it is tagged."""
        rows = documents.rows
        with self.lock:
            if self._explain and any(truth is not None for truth in rows.truths):
                messages = self._explain_and_learn(rows, documents.ids)
            else:
                messages = self._messages(rows.batch(), documents.ids, self._explain)
            audited = self.marker.mark(rows, messages)
            self._note_learned(rows)
        self._monitor.note_tagged(partition.number, rows, [each.labels for each in messages], audited, self.rules)
        topic, number = partition
        for message, offset in zip(messages, rows.offsets, strict=True):
            message.source = Source(topic, number, offset)
        return list(map(encode_message, messages))

    def learn(self, rows: DocumentColumns) -> None:
        self.embed(rows)
        with self.lock:
            self.model.learn(rows.batch())
            self._note_learned(rows)

    def score(self, outcomes: Sequence[Outcome]) -> None:
        """Score the predictions that were served, now that their labels have come."""
        self._monitor.note_feedback(outcomes, self.rules)

    def predict(self, documents: Sequence[Document], *, explain: bool = False) -> list[Message]:
        """Prediction messages for documents that are not of the stream. Nothing is learned, scored or marked."""
        batch, model = batch_of(documents).unlabelled(), self.model
        rows = DocumentColumns(ids=batch.texts, texts=batch.texts, vectors=batch.vectors)
        embed(model, rows)  # outside the lock
        with self.lock:
            batch.vectors = (rows if model is self.model else embed(self.model, rows)).batch().vectors
            return self._messages(batch, [document.id for document in documents], explain)

    def predict_one(self, document: Document) -> Message:
        """What `predict` answers for one document, sooner. An encoder would run under the lock."""
        with self.lock:
            tags = self.model.tag_one(document.text, document.features, document.vector)
            return Message(document.id, *tags, self.model.learned, model=self.model_id)

    def report(self) -> dict[str, Any]:
        """JSON values: the model's size and settings, and the figures of `Monitor.report`."""
        with self.lock:
            model = self.model
            sizes = {
                "id": self.model_id,
                "learned": model.learned,
                "labels": len(model.labels),
                "model_bytes": model.nbytes,
                "keeps_precision": model.keeps_precision,
            }
        settings = replace(model.recipe, taxonomy=None).as_dict()  # a taxonomy may be megabytes
        return {"time": time.time(), **sizes, "settings": settings, **self._monitor.report()}

    def _messages(self, batch: Batch, ids: Sequence[Id | None], explain: bool) -> list[Message]:
        return prediction_messages(self.model.run(batch, explain=explain), ids, self.model_id)

    def _note_learned(self, rows: DocumentColumns) -> None:
        self.marker.note_examples(rows, self.rules)
        self._monitor.note_learned(rows, self.model.learned, self.rules)

    def _explain_and_learn(self, rows: DocumentColumns, ids: Sequence[Id]) -> list[Message]:
        """Row by row, because an explanation must come from the weights that made the score."""
        messages, model = [], self.model
        vectors = rows.batch().vectors or [b""] * len(rows)
        for text, features, truth, vector, name in zip(
            rows.texts, rows.features, rows.truths, vectors, ids, strict=True
        ):
            tags, explanation = model.tag_and_explain_one(text, features, vector)
            messages.append(Message(name, *tags, model.learned, explanation, model=self.model_id))
            if truth is not None:
                model.learn_one(text, features, truth, vector)
        return messages
