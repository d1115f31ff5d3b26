"""Prediction messages: the same JSON on a topic, in a file and over HTTP."""

from collections.abc import Sequence
from itertools import islice

import msgspec
import numpy as np

from streamml.data.predictions import Explanation, Predictions
from streamml.wire.documents import Id

encode_message = msgspec.json.Encoder().encode  # orjson stops at 64 bits, and an id need not


class Source(msgspec.Struct, gc=False):
    """Where a document was read."""

    topic: str
    partition: int
    offset: int


class Message(msgspec.Struct, gc=False, omit_defaults=True):
    id: Id | None
    labels: list[str]
    scores: dict[str, float]
    learned: int
    explanations: Explanation | None = None
    source: Source | None = None
    model: str | None = None
    review: str | None = None


def prediction_messages(predictions: Predictions, ids: Sequence[Id | None], model: str | None = None) -> list[Message]:
    """One message for each row."""
    names = list(map(predictions.names.__getitem__, predictions.labels.tolist()))
    scores = zip(names, predictions.probabilities.tolist(), strict=True)
    starts, sizes = predictions.starts[:-1].tolist(), np.diff(predictions.starts).tolist()
    explanations: Sequence[Explanation | None] = predictions.explanations or [None] * len(predictions)
    rows = zip(ids, starts, sizes, predictions.chosen.tolist(), predictions.learned.tolist(), explanations, strict=True)
    return [
        Message(name, names[start : start + chosen], dict(islice(scores, size)), learned, explanation, None, model)
        for name, start, size, chosen, learned, explanation in rows
    ]


def encode_predictions(predictions: Predictions, ids: Sequence[Id | None]) -> list[bytes]:
    """The JSON of each row's message, without a line end."""
    return list(map(encode_message, prediction_messages(predictions, ids)))
