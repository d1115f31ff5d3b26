import numpy as np
import pytest

from streamml.kernels.top_k import select_best, selection_scratch


@pytest.mark.parametrize("distinct", [1, 3, 10**6])
def test_equals_a_stable_sort(distinct):
    random = np.random.default_rng(distinct)
    for _ in range(400):
        size = random.integers(1, random.choice([700, 9000]))
        scores = (random.integers(distinct, size=size) - distinct // 2).astype(np.float32)
        best = np.empty(min(len(scores), random.choice([1, 5, 12, 40, 700])), np.int32)
        select_best(scores, best, selection_scratch(len(scores)))
        assert best.tolist() == np.argsort(-scores, kind="stable")[: len(best)].tolist()


def test_scores_that_are_not_finite_still_give_distinct_labels():
    random = np.random.default_rng(0)
    for _ in range(400):
        scores = random.choice(np.array([np.nan, np.inf, -np.inf, 0, 1], np.float32), random.integers(5, 200))
        best = np.full(5, -1, np.int32)
        select_best(scores, best, selection_scratch(len(scores)))
        assert len(set(best.tolist()) & set(range(len(scores)))) == 5
