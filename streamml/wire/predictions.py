"""Prediction messages: the same JSON on a topic, in a file and over HTTP."""

from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

import msgspec
import numpy as np

from streamml.data.predictions import Predictions, Tags
from streamml.wire.documents import Id

_encode = msgspec.json.Encoder().encode  # orjson stops at 64 bits, and an id need not


class Sources(NamedTuple):
    """Where a batch's documents were read."""

    topic: str
    partition: int
    offsets: Sequence[int]


def prediction_messages(
    predictions: Predictions, ids: Sequence[Id | None], sources: Sources | None = None
) -> list[dict[str, Any]]:
    """One message for each row."""
    names = list(map(predictions.names.__getitem__, predictions.labels.tolist()))
    scores = zip(names, predictions.probabilities.tolist(), strict=True)
    starts, sizes = predictions.starts[:-1].tolist(), np.diff(predictions.starts).tolist()
    rows = zip(ids, starts, sizes, predictions.chosen.tolist(), predictions.learned.tolist(), strict=True)
    messages = [
        {"id": name, "labels": names[start : start + chosen], "scores": dict(islice(scores, size)), "learned": learned}
        for name, start, size, chosen, learned in rows
    ]
    if predictions.explanations is not None:
        for message, explanation in zip(messages, predictions.explanations, strict=True):
            message["explanations"] = explanation
    return add_sources(messages, sources) if sources else messages


def add_sources(messages: list[dict[str, Any]], sources: Sources) -> list[dict[str, Any]]:
    topic, partition, offsets = sources
    for message, offset in zip(messages, offsets, strict=True):
        message["source"] = {"topic": topic, "partition": partition, "offset": offset}
    return messages


def prediction_message(tags: Tags, name: Id | None, learned: int) -> dict[str, Any]:
    """What `prediction_messages` gives for one row, sooner."""
    return {"id": name, "labels": tags.labels, "scores": tags.scores, "learned": learned}


def encode_messages(messages: Sequence[dict[str, Any]]) -> list[bytes]:
    """The JSON of each, without a line end."""
    return list(map(_encode, messages))


def encode_predictions(
    predictions: Predictions, ids: Sequence[Id | None], sources: Sources | None = None
) -> list[bytes]:
    return encode_messages(prediction_messages(predictions, ids, sources))
