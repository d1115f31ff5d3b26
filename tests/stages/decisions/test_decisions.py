from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamml.errors import CapacityError, UserError
from streamml.recipe import Recipe
from streamml.stages.contract import NOTHING, WHOLE_SET
from streamml.stages.decisions.count import Count
from streamml.stages.decisions.lorm import LORM
from streamml.stages.decisions.tcrs import TCRS
from streamml.stages.decisions.threshold import best_threshold
from streamml.stages.decisions.tifs import TIFS
from streamml.stages.decisions.zero import Zero
from tests.stages.rows import Row, chunk_of, decide, generate, noisy_scores, start


def naive_threshold(scores, relevant):
    levels = np.unique(scores).astype(float)
    truth = np.isin(np.arange(len(scores)), relevant)
    cuts = [(levels[0], levels[0]), *((high, (low + high) / 2) for low, high in pairwise(levels)), (np.inf, levels[-1])]
    return min(cuts, key=lambda cut: np.sum((scores >= cut[0]) != truth))[1]


@given(st.lists(st.tuples(st.integers(-4, 4), st.booleans()), min_size=1, max_size=12))
def test_the_threshold_misplaces_the_fewest_labels(labels):
    scores = np.array([score for score, _ in labels], np.float32)
    relevant = np.flatnonzero([is_relevant for _, is_relevant in labels]).astype(np.int32)
    assert best_threshold(scores, relevant) == naive_threshold(scores, relevant)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("decision", [TCRS, LORM])
def test_without_forgetting_each_margin_is_the_batch_solution_on_the_earlier_rows(decision, channels):
    rows = generate(channels, 150)
    chunk = chunk_of(rows)
    scores = noisy_scores(0, chunk, channels)
    margins = decide(start(decision(memory=None, ridge=0.5), channels=channels), chunk, scores)

    inputs = np.hstack([np.ones((len(rows), 1)), *scores])
    taught = np.flatnonzero((chunk.label_kinds == WHOLE_SET) & (chunk.known[1:] > 0))
    if decision is TCRS:
        targets = np.array(
            [naive_threshold(scores[0, row, : chunk.known[row + 1]], rows[row].labels) for row in taught]
        )
    else:
        targets = np.array([np.isin(np.arange(chunk.known[-1]), rows[row].labels) for row in taught])
    for row, known in enumerate(chunk.known[:-1]):
        x, y = inputs[taught[taught < row]], targets[taught < row]
        fitted = inputs[row] @ np.linalg.solve(x.T @ x + 0.5 * np.eye(x.shape[1]), x.T @ y)
        expected = scores[0, row] - fitted if decision is TCRS else 2 * fitted - 1
        np.testing.assert_allclose(margins[row, :known], expected[:known], atol=1e-5)


@pytest.mark.parametrize("decision", [TCRS, LORM])
def test_forgetting_stays_stable_on_scores_that_sum_to_zero_with_a_silent_label(decision):
    chunk = chunk_of(generate(0, 500, mixed=False), known=7)
    scores = noisy_scores(0, chunk)
    scores[..., :6] -= scores[..., :6].mean(axis=2, keepdims=True)
    scores[..., 6] = 0
    state = start(decision(memory=100))
    settled = [decide(state, chunk, scores) for _ in range(20)][-1]
    for _ in range(10_000):  # five million rows
        margins = decide(state, chunk, scores)
    np.testing.assert_allclose(margins, settled, atol=0.2)


def test_tifs_is_normalised_least_mean_squares():
    rows = generate(0, 300)
    chunk = chunk_of(rows)
    scores = noisy_scores(0, chunk)
    margins = decide(start(TIFS(step=0.3)), chunk, scores)
    weights = np.zeros(13)
    for index, row in enumerate(rows):
        x = np.array([row.features.get(column, 0.0) for column in range(12)] + [0.1**0.5])
        before, after = chunk.known[index : index + 2]
        np.testing.assert_allclose(margins[index, :before], scores[0, index, :before] - weights @ x, atol=1e-4)
        if row.label_kind == WHOLE_SET and after:
            weights += 0.3 * (naive_threshold(scores[0, index, :after], row.labels) - weights @ x) * x / (x @ x)


def chosen(decision, scores):
    chunk = chunk_of([Row({}, [], NOTHING)], known=len(scores))
    return np.flatnonzero(decide(start(decision), chunk, np.array([[scores]], np.float32))[0] > 0).tolist()


def test_zero_takes_the_positive_scores():
    assert chosen(Zero(), [0.1, 0, -2, 3]) == [0, 3]


@given(st.lists(st.integers(-2, 10).map(lambda eighths: eighths / 8), max_size=10))
def test_count_takes_as_many_as_the_probabilities_add_up_to(scores):
    count = int(np.clip(scores, 0, 1).sum() + 0.5)
    assert chosen(Count(), scores) == sorted(np.argsort(-np.array(scores), kind="stable")[:count])


@pytest.mark.parametrize("decision", [TCRS(), LORM()])
@pytest.mark.parametrize(("budget", "fits", "too_many"), [(1 << 40, 2048, 10_000), (1 << 20, 150, 300)])
def test_too_many_labels_are_refused_with_a_way_out(decision, budget, fits, too_many):
    state = start(decision, budget=budget, channels=2)
    state.check_room(fits)
    with pytest.raises(CapacityError, match=rf"^{decision.name} cannot hold {too_many:,} labels.*--decision shared$"):
        state.check_room(too_many)


def test_count_is_refused_after_scores_that_are_not_probabilities():
    with pytest.raises(UserError, match="first ranker must be rdt"):
        Recipe.named("mmp,rdt", "count")
