"""Recursive least squares on a factored covariance (Bierman, 1977), for hundreds of inputs.

It fits what `rls` fits. The covariance is U diag(variances) Uᵀ with a triangular U, which no rounding can make
indefinite. So float32 will do, and an update moves a quarter of the bytes, in one pass.
"""

from typing import NamedTuple, Self

import numpy as np

from streamml.kernels.jit import kernel
from streamml.kernels.simd import LANES, aligned, dot, fill, load, store
from streamml.stages.decisions.rls import forgetting

_NEGLIGIBLE = 1e-15  # what fades further would become subnormal, and very slow on some processors


class Regression(NamedTuple):
    """Rows are padded to whole lanes. An input or output that joins later counts as having been zero until then."""

    factor: np.ndarray  # float32[inputs, inputs]: U transposed, with ones on its diagonal
    variances: np.ndarray
    weights: np.ndarray  # float32[outputs, inputs]
    x: np.ndarray  # the inputs of the example in hand
    gain: np.ndarray

    @classmethod
    def start(cls, inputs: int, outputs: int, ridge: float) -> Self:
        rows = aligned(inputs + outputs + 2, inputs + -inputs % LANES)
        rows.fill(0)
        np.fill_diagonal(rows[:inputs], 1)
        return cls(rows[:inputs], np.full(inputs, 1 / ridge), rows[inputs:-2], rows[-2], rows[-1])


def factorise(covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A covariance's `factor` and `variances`. Without LAPACK, whose rounding may depend on its threads."""
    rest, factor, variances = covariance.copy(), np.eye(len(covariance), dtype=np.float32), np.diag(covariance).copy()
    for j in reversed(range(len(rest))):
        variances[j] = max(rest[j, j], _NEGLIGIBLE * variances[j])
        factor[j, :j] = column = rest[j, :j] / variances[j]
        rest[:j, :j] -= np.outer(column, rest[j, :j])
    return factor, variances


@kernel
def update(fit: Regression, size: int, errors: np.ndarray, weight: float) -> None:
    """Learn the example in the first `size` of `fit.x`. `errors` holds each output's target less its prediction."""
    gain, total = fit.gain, 1 / weight
    fill(gain, 0)
    for j in range(size):
        column = fit.factor[j, : (j | LANES - 1) + 1]
        projection = dot(column, fit.x)
        spread = fit.variances[j] * projection
        before, total = total, total + spread * projection
        fit.variances[j] *= before / total
        share = np.float32(spread / total)
        for i in range(0, j + 1, LANES):
            gains = load(gain, i, LANES)
            changed = load(column, i, LANES) + gains * -projection
            store(column, i, LANES, changed)
            store(gain, i, LANES, gains + changed * share)
    for output in range(len(errors)):
        weights, error = fit.weights[output], np.float32(errors[output])
        for i in range(0, size, LANES):
            store(weights, i, LANES, load(weights, i, LANES) + load(gain, i, LANES) * error)


@kernel
def forget(fit: Regression, size: int, errors: np.ndarray, clock: int, memory: float, ridge: float) -> None:
    """Let one step pass, as `rls.forget` does. `errors` is scratch, with a place for each output."""
    turn, growth, lost_ridge = forgetting(size, clock, memory, ridge)
    if turn < 0:
        return
    for i in range(size):
        fit.variances[i] *= growth
        fit.factor[turn, i] *= abs(fit.factor[turn, i]) > _NEGLIGIBLE
        fit.x[i] = i == turn
    for output in range(len(errors)):
        fit.weights[output, turn] *= abs(fit.weights[output, turn]) > _NEGLIGIBLE
        errors[output] = -fit.weights[output, turn]
    update(fit, size, errors, lost_ridge)
