import numpy as np
import pytest
from sklearn.linear_model import Ridge

from streamml.kernels.jit import allocating_kernel
from streamml.kernels.simd import dot
from streamml.stages.decisions.factored import Regression, factorise, forget, update


@allocating_kernel
def learn(fit, inputs, targets, steps, memory, ridge):
    """Learn the rows, over and over, for this many steps."""
    size, errors = inputs.shape[1], np.zeros(targets.shape[1])
    for step in range(steps):
        row = step % len(inputs)
        for i in range(size):
            fit.x[i] = inputs[row, i]
        for output in range(len(errors)):
            errors[output] = targets[row, output] - dot(fit.x, fit.weights[output])
        update(fit, size, errors, 1.0)
        if memory:
            forget(fit, size, errors, step, memory, ridge)


def covariance(factor, variances):
    factor = factor[:, : len(factor)].astype(float)
    return factor.T * variances @ factor


@pytest.mark.parametrize("size", [1, 16, 17, 250])
def test_without_forgetting_it_is_ridge_regression(size):
    rng = np.random.default_rng(size)
    inputs, targets = rng.normal(size=(300, size)), rng.normal(size=(300, 3))
    fit = Regression.start(size + 2, 4, 0.3)
    learn(fit, inputs, targets, 300, 0.0, 0.3)
    batch = Ridge(0.3, fit_intercept=False).fit(inputs, targets)
    np.testing.assert_allclose(fit.weights[:3, :size], batch.coef_, atol=1e-4)
    assert not fit.weights[3].any() and not fit.weights[:, size:].any()


@pytest.mark.parametrize("memory", [100.0, 50_000.0])
def test_five_million_updates_with_forgetting_stay_bounded_and_accurate(memory):
    rng, count, ridge = np.random.default_rng(0), 100_000, 0.01
    inputs = rng.normal(size=(count, 8))
    inputs[:, 3] = -inputs[:, :3].sum(axis=1).astype(np.float32)  # as MMP's scores, they sum to almost zero
    inputs[:, 4] = inputs[:, 5]
    inputs[:, 6] *= np.arange(count) < 10
    inputs[:, 7] *= 1000
    targets = inputs @ rng.normal(size=(8, 2)) + 0.1 * rng.normal(size=(count, 2))
    fit = Regression.start(8, 2, ridge)

    learn(fit, inputs, targets, 5_000_000, memory, ridge)

    assert np.diag(covariance(fit.factor, fit.variances)).max() <= np.e / ridge
    fading = np.exp(-np.arange(count)[::-1] / memory) / -np.expm1(-count / memory)
    batch = Ridge(ridge, fit_intercept=False, solver="svd").fit(inputs, targets, fading)
    assert np.abs(inputs[-int(memory) :] @ (fit.weights[:, :8] - batch.coef_).T).mean() < 0.01


def test_an_input_and_an_output_that_fall_silent_leave_no_subnormal_numbers():
    rng = np.random.default_rng(0)
    inputs, targets, fit = rng.normal(size=(1000, 4)), rng.normal(size=(1000, 2)), Regression.start(4, 2, 1.0)
    learn(fit, inputs, targets, 1000, 100.0, 1.0)
    learn(fit, inputs * [1, 0, 1, 1], targets * [1, 0], 20_000, 100.0, 1.0)
    for array in (fit.factor, fit.weights):
        assert np.abs(array[array != 0]).min() > np.finfo(np.float32).tiny


def test_a_covariance_is_the_product_of_its_factors():
    inputs = np.random.default_rng(0).normal(size=(30, 20))
    whole = np.linalg.inv(inputs.T @ inputs + np.eye(20))
    np.testing.assert_allclose(covariance(*factorise(whole)), whole, atol=1e-7)
