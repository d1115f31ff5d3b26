"""The default ranker and the weight store, against plain NumPy."""

import numpy as np
import pytest

from streamml import AROW, MMP
from streamml.stages.contract import PARTIAL, WHOLE_SET, Chunk, Context


def chunk_of(rows, labels, label_kind=WHOLE_SET):
    """A chunk from (feature numbers, values, relevant labels)."""
    features, values, truths = zip(*rows, strict=True)
    keys = (np.concatenate(features).astype(np.uint64) + 1) * 0x9E3779B1 & 0xFFFFFFFF
    flat = np.concatenate(values).astype(np.float32)
    return Chunk(
        np.cumsum([0, *map(len, features)]),
        keys.astype(np.uint32),
        flat,
        flat,
        np.full(len(rows), label_kind, np.uint8),
        np.cumsum([0, *map(len, truths)]),
        np.concatenate(truths).astype(np.int32),
        np.full(len(rows) + 1, labels, np.int32),
        np.ones(len(rows), bool),
    )


def random_rows(count, features, labels, seed=0):
    random = np.random.default_rng(seed)
    for _ in range(count):
        columns = np.unique(random.zipf(1.3, 12) % features)
        values = random.uniform(0.1, 0.5, len(columns))
        yield columns, values, np.unique((columns[-2:] * 7 + random.integers(2)) % labels)


def scores_of(state, rows, labels, label_kind=WHOLE_SET):
    scores = np.zeros((1, len(rows), labels // 16 * 16 + 16), np.float32)
    state.rank(chunk_of(rows, labels, label_kind), scores)
    return scores[0, :, :labels]


def naive_arow(rows, features, labels):
    weights, precisions = np.zeros((2, features + 1, labels))
    examples = np.zeros(labels)
    for columns, values, truth in rows:
        columns, x = np.append(columns, features), np.append(values, 0.15)[:, None]
        scores = (weights[columns] * x).sum(0) - 1
        yield scores
        relevant = np.isin(np.arange(labels), truth)
        examples += relevant
        errors = np.where(
            relevant, np.minimum(scores - 1 - 7 / np.sqrt(np.maximum(examples, 1)), 0), np.maximum(scores + 1, 0)
        )
        errors[abs(errors) <= 0.25] = 0
        variances = 1 / (1 / (1 + 5 * abs(weights[columns])) + precisions[columns])
        weights[columns] -= errors / (1 + 1.5 * (x**2 * variances).sum(0)) * x * variances
        precisions[columns] = np.minimum(precisions[columns] + 0.5 * x**2 * (errors != 0), 8)


def test_arow_follows_its_formulas():
    rows = list(random_rows(250, 300, 6))
    # Partial feedback on every label teaches what a whole set does, but is never sampled for rehearsal.
    named = [(*row[:2], [label if label in row[2] else ~label for label in range(6)]) for row in rows]
    scores = scores_of(AROW().start(Context(1 << 24, 0, "f1", 1)), named, 6, PARTIAL)
    # Weights are rounded to 13 bits, and an error near the tolerance can fall on either side of it.
    assert np.abs(scores - list(naive_arow(rows, 300, 6))).mean() < 0.01
    assert np.abs(scores + 1).mean() > 0.3


@pytest.mark.parametrize("labels", [5, 40, 700])
def test_lists_and_dense_rows_hold_what_a_matrix_would(labels):
    rows, state = list(random_rows(300, 400, labels)), MMP(loss="error-set-size").start(Context(1 << 26, 0, "f1", 1))
    weights = np.zeros((400, labels))
    for (columns, values, truth), scores in zip(rows, scores_of(state, rows, labels), strict=True):
        np.testing.assert_allclose(scores, values @ weights[columns], rtol=1e-3, atol=1e-2)
        relevant = np.isin(np.arange(labels), truth)
        wrong = relevant[:, None] & ~relevant & (scores[:, None] <= scores)
        weights[columns] += np.outer(values, wrong.sum(1) - wrong.sum(0))


def test_a_full_store_forgets_rare_features_and_keeps_common_ones():
    budget, random = 1 << 19, np.random.default_rng(0)
    rows = [
        (np.append(label, 100 + 20 * row + np.arange(20)), np.full(21, 0.2), [label])
        for row, label in enumerate(random.integers(50, size=6000))
    ]
    state = AROW().start(Context(budget, 0, "f1", 1))
    scores = scores_of(state, rows, 50)
    assert sum(array.nbytes for array in state.arrays().values()) < budget
    assert scores[-1000:].argmax(1).tolist() == [truth[0] for _, _, truth in rows[-1000:]]
    [weights] = weights_of(state, rows[0], 50, rows[0][2])
    assert weights[0] and not weights[1:].any()


def weights_of(state, row, known, labels):
    weights = np.zeros((len(labels), len(row[0])), np.float32)
    assert state.add_weights(chunk_of([row], known), np.array([labels], np.int32), weights)
    return weights


def test_among_very_many_labels_a_common_feature_keeps_only_its_largest_weights():
    rows = [([0, 1 + label], [0.5, 0.8], [label]) for label in range(3000)] * 2
    state = AROW().start(Context(1 << 26, 0, "f1", 1))
    assert scores_of(state, rows, 3000)[3000:].argmax(1).tolist() == list(range(3000))
    assert 0 < np.count_nonzero(weights_of(state, rows[0], 3000, range(3000))[:, 0]) <= 128


def test_one_row_too_large_for_the_store_does_not_stop_it():
    state = AROW().start(Context(1 << 19, 0, "f1", 1))
    small, huge = ([1], [1.0], [3]), (np.arange(10, 200_000), np.full(199_990, 0.002), [0, 1, 2])
    assert scores_of(state, [small] * 5 + [huge, small], 20)[-1].argmax() == 3
