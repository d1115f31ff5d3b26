"""What the present model makes of waiting documents. It has often learned much since it tagged them."""

from collections.abc import Sequence
from typing import Any

from consumers.replica.served_model import ServedModel
from consumers.review.picker import words_of
from consumers.review.queue import Item
from streamml.wire.documents import Document


def suggest(served_model: ServedModel, items: Sequence[Item]) -> list[dict[str, Any]]:
    """For each, the labels to tick, and the likeliest labels with their scores and reasons."""
    suggestions = []
    with served_model.lock:
        documents = [_document(served_model, item) for item in items]
        for document, message in zip(documents, served_model.predict(documents), strict=True):
            scores = message.scores
            reasons = served_model.model.explain(document.text, document.features, list(scores), document.vector)
            listed = [{"label": label, "score": score, "reasons": reasons[label]} for label, score in scores.items()]
            suggestions.append({"labels": message.labels, "suggestions": listed})
    return suggestions


def by_worth(served_model: ServedModel, items: Sequence[Item]) -> list[Item]:
    """The one most worth labelling comes first."""
    with served_model.lock:
        words = (words_of(item.document.text, item.document.features) for item in items)
        scores = (message.scores for message in served_model.predict([_document(served_model, item) for item in items]))
        worths = list(map(served_model.marker.picker.worth, words, scores))
    return [items[place] for place in sorted(range(len(items)), key=worths.__getitem__, reverse=True)]


def _document(served_model: ServedModel, item: Item) -> Document:
    """A rebuild may have changed the encoder since the document was queued."""
    queued, model = item.document, served_model.model
    vector = queued.vector if queued.vector_source == model.recipe.vector_source else b""
    return Document(None, queued.text, queued.features, None, vector if len(vector) == model.width else b"")
