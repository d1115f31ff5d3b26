import numpy as np
import pytest

from streamml.kernels.top_k import (
    above,
    count_above,
    count_at_least,
    keep_best,
    select_best,
    selection_scratch,
    share_among_best,
)


@pytest.mark.parametrize("distinct", [1, 3, 10**6])
def test_equals_a_stable_sort(distinct):
    random = np.random.default_rng(distinct)
    for _ in range(400):
        size = random.integers(1, random.choice([700, 9000, 40_000]))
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


@pytest.mark.parametrize("size", [3, 16, 100, 7001])
def test_counts_and_shortlists_equal_numpys(size):
    random = np.random.default_rng(size)
    for distinct in (4, 10**6):
        scores = random.integers(distinct, size=size).astype(np.float32)
        bar, found = np.sort(scores)[size // 2], np.empty(size + 1, np.int32)
        assert count_above(scores, bar) == np.sum(scores > bar)
        assert count_at_least(scores, bar) == np.sum(scores >= bar)
        labels = found[: above(scores, bar, found)]
        assert labels.tolist() == np.flatnonzero(scores > bar).tolist()

        expected = labels[scores[labels] > np.sort(scores[labels])[-6]] if len(labels) > 5 else labels.copy()
        assert labels[: keep_best(scores, labels, 5, selection_scratch(size))].tolist() == expected.tolist()

        some = np.argsort(-scores, kind="stable")[:6:2]
        ranks = (scores >= scores[some, None]).sum(axis=1)
        assert share_among_best(scores, some) == np.mean(ranks <= len(some))
