import numpy as np
import pytest
from scipy.stats import binomtest

from streamml.evaluation.intervals import Stretches, f1_difference, f1_interval


def stretches(right, cut=700):
    """Rows with one true and one chosen label."""
    sums = Stretches()
    for start in range(0, len(right), cut):
        part = right[start : start + cut]
        sums.add(np.ones(len(part), bool), part.astype(float), np.full(len(part), 2))
    return sums


def test_a_difference_is_covered_when_luck_comes_in_spells_that_fool_an_interval_over_rows():
    random, covered, covered_by_rows = np.random.default_rng(0), [], []
    for _ in range(400):
        luck, draws = np.repeat(random.uniform(-0.25, 0.25, 80), 50), random.random(4000)
        first, second = draws < 0.6, draws < 0.62 + luck
        low, high = f1_difference(stretches(first), stretches(second))
        covered.append(low <= 0.02 <= high)
        gaps = second.astype(int) - first
        covered_by_rows.append(abs(gaps.mean() - 0.02) <= 1.96 * gaps.std() / np.sqrt(len(gaps)))
    assert 0.92 < np.mean(covered) < 0.98
    assert np.mean(covered_by_rows) < 0.6


def test_pairing_finds_a_small_steady_gain_among_large_shared_swings():
    random = np.random.default_rng(0)
    chance, draws = np.repeat(random.uniform(0.2, 0.9, 20), 200), random.random(4000)
    low, high = f1_difference(stretches(draws < chance), stretches(draws < chance + 0.01))
    assert 0 < low < 0.01 < high < 0.02


def test_where_batches_are_cut_changes_nothing():
    right = np.random.default_rng(0).random((2, 5000)) < 0.7
    assert f1_difference(stretches(right[0], 1), stretches(right[1], 5000)) == f1_difference(*map(stretches, right))


def test_a_few_rows_prove_nothing():
    assert f1_difference(stretches(np.zeros(12)), stretches(np.ones(12))) == (-1, 1)


@pytest.mark.parametrize(("right", "rows"), [(0, 100), (100, 100), (70, 200), (900, 1000)])
def test_with_one_label_a_row_the_interval_is_wilsons(right, rows):
    expected = binomtest(right, rows).proportion_ci(method="wilson")
    assert f1_interval(1 * (np.arange(rows) < right), np.full(rows, 2)) == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("rows", [20, 300])
def test_micro_f1_is_covered_when_a_rows_labels_fail_together(rows):
    random, covered = np.random.default_rng(0), []
    for _ in range(1000):
        true = random.integers(1, 6, rows)
        hits = random.binomial(true, random.choice([0.3, 0.9], rows))
        low, high = f1_interval(hits, 2 * true)
        covered.append(low <= 0.6 <= high)
    assert 0.92 < np.mean(covered) < 0.98
