import numpy as np
import pytest
from numba import njit
from sklearn.linear_model import Ridge

from streamml.stages.decisions import rls


@njit
def fit(covariance, weights, inputs, targets, importance, steps, memory, ridge):
    """Learn the rows, over and over, for this many steps; returns the largest variance on the way."""
    gain, errors, largest = np.zeros(len(covariance)), np.zeros(targets.shape[1]), 0.0
    for step in range(steps):
        row = step % len(inputs)
        for output in range(len(errors)):
            errors[output] = targets[row, output] - rls.predict(weights, output, inputs[row])
        rls.update(covariance, weights, inputs[row], errors, importance[row], gain)
        if memory:
            rls.forget(covariance, weights, inputs.shape[1], len(errors), step, memory, ridge, gain)
        for i in range(inputs.shape[1]):
            largest = max(largest, covariance[i, i])
    return largest


@pytest.mark.parametrize("size", [1, 10, 24, 250])
def test_without_forgetting_it_is_weighted_ridge_regression(size):
    rng = np.random.default_rng(size)
    inputs, targets, importance = rng.normal(size=(300, size)), rng.normal(size=(300, 3)), rng.uniform(0.1, 5, 300)
    covariance, weights = rls.start(size + 2, 4, 0.3)
    fit(covariance, weights, inputs, targets, importance, 300, 0.0, 0.3)
    batch = Ridge(0.3, fit_intercept=False).fit(inputs, targets, importance)
    np.testing.assert_allclose(weights[:3, :size], batch.coef_, atol=1e-9)
    assert not weights[3].any() and not weights[:, size:].any()


@pytest.mark.parametrize("memory", [5.0, 100.0, 1000.0, 50_000.0])
def test_five_million_updates_with_forgetting_stay_finite_and_accurate(memory):
    rng = np.random.default_rng(0)
    count, steps, ridge = 100_000, 5_000_000, 0.01
    inputs = rng.normal(size=(count, 10))
    inputs[:, 0] = 1
    inputs[:, 4] = -inputs[:, 1:4].sum(axis=1).astype(np.float32)  # as MMP's scores, they sum to almost zero
    inputs[:, 5] = inputs[:, 6]
    inputs[:, 7] = 0
    inputs[:, 8] *= rng.random(count) < 1e-4
    inputs[:, 9] *= 1000
    clean = inputs @ rng.normal(size=(10, 2))
    targets = clean + 0.1 * rng.normal(size=clean.shape)
    covariance, weights = rls.start(10, 2, ridge)

    largest = fit(covariance, weights, inputs, targets, np.ones(count), steps, memory, ridge)

    assert largest <= np.e / ridge
    covariance = covariance[:, :10]
    assert np.array_equal(covariance, covariance.T) and np.linalg.eigvalsh(covariance).min() > 0
    fading = np.exp(-np.arange(count)[::-1] / max(memory, 10))
    fading /= -np.expm1(-count / memory)  # the earlier rounds
    batch = Ridge(ridge, fit_intercept=False, solver="svd").fit(inputs, targets, fading)
    recent = slice(-max(int(memory), 10), None)
    assert np.abs(inputs[recent] @ (weights - batch.coef_).T).mean() < 0.1 / np.sqrt(memory)
    assert np.abs(inputs[recent] @ weights.T - clean[recent]).mean() < 0.1


def test_forgetting_follows_a_change():
    rng = np.random.default_rng(1)
    inputs = rng.normal(size=(6000, 5))
    targets = inputs[:, :1] * np.where(np.arange(6000) < 4000, 1.0, -1.0)[:, None]
    learned = {}
    for memory in (0.0, 200.0):
        covariance, weights = rls.start(5, 1, 1.0)
        fit(covariance, weights, inputs, targets, np.ones(6000), 6000, memory, 1.0)
        learned[memory] = weights[0, 0]
    assert learned == {0.0: pytest.approx(1 / 3, abs=0.05), 200.0: pytest.approx(-1, abs=0.02)}
