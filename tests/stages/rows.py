"""Generated rows, and ways to put them through one stage."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from streamml.stages.contract import NOTHING, PARTIAL, WHOLE_SET, Chunk, Context


class Row(NamedTuple):
    features: dict  # by column number
    labels: list
    label_kind: int = WHOLE_SET
    has_text: bool = False


def key(column):
    """Distinct for the first 65,535 columns, also in the low 16 bits."""
    return (column + 1) * 2654435761 % 2**32


def generate(seed, count, *, columns=12, labels=6, density=0.6, mixed=True):
    """Rows whose labels follow their features and appear one by one. If `mixed`, some teach nothing or part."""
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=(labels, columns))
    rows = []
    for index in range(count):
        x = (rng.normal(size=columns) * (rng.random(columns) < density)).astype(np.float32)
        allowed = 1 + 2 * index * labels // count
        relevant = np.flatnonzero((truth @ x)[:allowed] > 0.5).tolist()
        label_kind = rng.choice([WHOLE_SET, NOTHING, PARTIAL], p=[0.8, 0.1, 0.1]) if mixed else WHOLE_SET
        features = {column: x[column] for column in np.flatnonzero(x).tolist()}
        rows.append(Row(features, [] if label_kind == NOTHING else relevant, label_kind))
    return rows


def chunk_of(rows, known=0):
    values = np.array([value for row in rows for value in row.features.values()], np.float32)
    return Chunk(
        starts=np.cumsum([0] + [len(row.features) for row in rows]),
        keys=np.array([key(column) for row in rows for column in row.features], np.uint32),
        values=values,
        raw=values,
        label_kinds=np.array([row.label_kind for row in rows], np.uint8),
        label_starts=np.cumsum([0] + [len(row.labels) for row in rows]),
        labels=np.array([label for row in rows for label in row.labels], np.int32),
        known=np.maximum.accumulate([known] + [max(row.labels, default=-1) + 1 for row in rows]).astype(np.int32),
        has_text=np.array([row.has_text for row in rows]),
    )


def part(chunk, first, last):
    rows, bounds = slice(first, last), slice(first, last + 1)
    return chunk._replace(
        starts=chunk.starts[bounds],
        label_kinds=chunk.label_kinds[rows],
        label_starts=chunk.label_starts[bounds],
        known=chunk.known[bounds],
        has_text=chunk.has_text[rows],
    )


def start(stage, *, budget=1 << 24, seed=0, channels=1):
    return stage.start(Context(budget, seed, "f1", channels))


def rank(method, chunk):
    scores = np.zeros((1, len(chunk.label_kinds), chunk.known[-1] + 1), np.float32)
    method(chunk, scores)
    return scores[0, :, :-1]


def decide(state, chunk, scores):
    margins = np.zeros(scores.shape[1:], np.float32)
    state.decide(chunk, np.ascontiguousarray(scores), margins)
    return np.where(np.arange(margins.shape[1]) < chunk.known[:-1, None], margins, 0)


def noisy_scores(seed, chunk, channels=1):
    """Scores that favour the relevant labels, and are zero for labels not yet known."""
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(channels, len(chunk.label_kinds), chunk.known[-1])).astype(np.float32)
    for row, (first, last) in enumerate(pairwise(chunk.label_starts)):
        scores[:, row, chunk.labels[first:last]] += 1.5
        scores[:, row, chunk.known[row] :] = 0
    return scores


def copy_of(state):
    return {name: array.copy() for name, array in state.arrays().items()}
