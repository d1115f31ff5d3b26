"""Prediction messages: the same JSON on a topic, in a file and over HTTP."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from orjson import dumps

from streamml.data.predictions import Predictions
from streamml.kernels.jit import kernel
from streamml.model.explanation import Explanation
from streamml.wire.documents import Id

_PHRASES = (b'"labels":[', b'],"scores":{', b'},"learned":')
_LABELS, _SCORES, _LEARNED = range(len(_PHRASES))
_ROW_BYTES = sum(map(len, _PHRASES)) + len(f"{2**63}\n")
_LABEL_BYTES = len(",,:0.1234")
_COMMA, _COLON, _POINT, _ZERO, _NEWLINE = b",:.0\n"


class Sources(NamedTuple):
    """Where a batch's documents were read."""

    topic: str
    partition: int
    offsets: Sequence[int]


def encode_predictions(
    predictions: Predictions,
    ids: Sequence[Id | None],
    sources: Sources | None = None,
    explanations: Sequence[Explanation] | None = None,
) -> list[bytes]:
    """One message for each row, without a line end."""
    template = b'{"id":%b,%b}'
    columns: list[Sequence[object]] = [_encode_ids(ids), _encode_tags(predictions)]
    if sources is not None:
        place = b'"topic":%b,"partition":%d' % (dumps(sources.topic).replace(b"%", b"%%"), sources.partition)
        template = b'{"id":%b,%b,"source":{' + place + b',"offset":%d}}'
        columns.append(sources.offsets)
    messages = [template % row for row in zip(*columns, strict=True)]
    if explanations is None:
        return messages
    return [
        b'%b,"explanations":%b}' % (message[:-1], dumps(explanation))
        for message, explanation in zip(messages, explanations, strict=True)
    ]


def _encode_ids(ids: Sequence[Id | None]) -> list[bytes]:
    try:
        return list(map(dumps, ids))
    except TypeError:  # orjson stops at 64 bits, and JSON does not
        return [b"%d" % name if isinstance(name, int) else dumps(name) for name in ids]


def _encode_tags(predictions: Predictions) -> list[bytes]:
    """Each row's `"labels":[...],"scores":{...},"learned":N`."""
    uses = np.bincount(predictions.labels)
    used = np.flatnonzero(uses)
    names = [dumps(predictions.names[label]) for label in used.tolist()]
    lengths = np.zeros(len(uses), np.int64)
    lengths[used] = list(map(len, names))
    phrase_starts = np.concatenate(([0], list(map(len, _PHRASES)), lengths)).cumsum()
    phrases = np.frombuffer(b"".join([*_PHRASES, *names]), np.uint8)
    out = np.empty(_ROW_BYTES * len(predictions) + uses @ (2 * lengths + _LABEL_BYTES), np.uint8)
    size = _write_tags(
        predictions.starts,
        predictions.labels,
        predictions.probabilities,
        predictions.chosen,
        predictions.learned,
        phrases,
        phrase_starts,
        out,
    )
    return out[:size].tobytes().split(b"\n")[:-1]


@kernel
def _write_tags(
    starts: np.ndarray,
    labels: np.ndarray,
    probabilities: np.ndarray,
    chosen: np.ndarray,
    learned: np.ndarray,
    phrases: np.ndarray,
    phrase_starts: np.ndarray,
    out: np.ndarray,
) -> int:
    """Write a line for each row. The phrases are the fixed ones and then the labels' quoted names."""
    at = 0
    for row in range(len(chosen)):
        for part in (_LABELS, _SCORES):
            at = _write_phrase(phrases, phrase_starts, part, out, at)
            for entry in range(starts[row], starts[row + 1] if part == _SCORES else starts[row] + chosen[row]):
                if entry > starts[row]:
                    out[at] = _COMMA
                    at += 1
                at = _write_phrase(phrases, phrase_starts, _LEARNED + 1 + labels[entry], out, at)
                if part == _SCORES:
                    out[at] = _COLON
                    at = _write_probability(probabilities[entry], out, at + 1)
        at = _write_phrase(phrases, phrase_starts, _LEARNED, out, at)
        at = _write_count(learned[row], out, at)
        out[at] = _NEWLINE
        at += 1
    return at


@kernel
def _write_phrase(phrases: np.ndarray, phrase_starts: np.ndarray, phrase: int, out: np.ndarray, at: int) -> int:
    for index in range(phrase_starts[phrase], phrase_starts[phrase + 1]):
        out[at] = phrases[index]
        at += 1
    return at


@kernel
def _write_probability(probability: float, out: np.ndarray, at: int) -> int:
    """Up to four decimals, and at least one."""
    rest = int(probability * 10_000 + 0.5)
    out[at] = _ZERO + rest // 10_000
    out[at + 1] = _POINT
    at += 2
    for _ in range(4):
        rest = rest % 10_000 * 10
        out[at] = _ZERO + rest // 10_000
        at += 1
        if rest % 10_000 == 0:
            break
    return at


@kernel
def _write_count(count: int, out: np.ndarray, at: int) -> int:
    digits, rest = 1, count // 10
    while rest:
        digits, rest = digits + 1, rest // 10
    for place in range(digits):
        out[at + digits - 1 - place] = _ZERO + count % 10
        count //= 10
    return at + digits
