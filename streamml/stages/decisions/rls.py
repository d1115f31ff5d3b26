"""Recursive least squares, as kernels on plain arrays that other kernels can call.

The state is a `covariance`, float64[inputs, inputs], and `weights`, float64[outputs, inputs]: the outputs share the
covariance. Both may be larger than what is in use, and an input or output that joins later counts as having been
zero until then. `gain` is scratch space, float64[inputs].

`update` alone gives exactly the weights of batch ridge regression. `forget` makes old examples fade.
"""

import math

import numpy as np

from streamml.kernels.jit import kernel
from streamml.kernels.simd import LANES, dot, load, store

_LONGEST_PERIOD = 16  # steps whose forgetting is done in one go


def start(inputs: int, outputs: int, ridge: float) -> tuple[np.ndarray, np.ndarray]:
    """The covariance and the weights before any example. With padded rows, none waits for the one before."""
    return np.eye(inputs, inputs + -inputs % LANES) / ridge, np.zeros((outputs, inputs))


@kernel
def predict(weights: np.ndarray, output: int, x: np.ndarray) -> float:
    """One output's value for the inputs `x`."""
    return dot(x, weights[output])


@kernel
def update(
    covariance: np.ndarray, weights: np.ndarray, x: np.ndarray, errors: np.ndarray, weight: float, gain: np.ndarray
) -> None:
    """Learn one example of positive `weight`. `errors` holds each output's target less its prediction."""
    size = len(x)
    variance = 0.0
    for i in range(size):
        gain[i] = predict(covariance, i, x)
        variance += gain[i] * x[i]
    step = weight / (1.0 + weight * max(variance, 0.0))
    for output in range(len(errors)):
        _add(weights, output, step * errors[output], gain, size)
    shrink(covariance, step, gain, size)


@kernel
def forget(
    covariance: np.ndarray,
    weights: np.ndarray,
    size: int,
    outputs: int,
    clock: int,
    memory: float,
    ridge: float,
    gain: np.ndarray,
) -> None:
    """Let one step pass: examples fade by 1/e in `memory` steps (at least `size`). `clock` counts the calls.

    Plain forgetting fades the ridge too, so the covariance explodes along inputs that nothing excites. Here the
    inputs take turns to get their ridge back, through an example which says that their weight is zero. The result
    is ridge regression on the faded examples, and the covariance stays below e / ridge.
    """
    turn, growth, lost_ridge = forgetting(size, clock, memory, ridge)
    if turn < 0:
        return
    for i in range(size):
        for j in range(size):
            covariance[i, j] *= covariance.dtype.type(growth)

    for i in range(size):
        gain[i] = covariance[turn, i]
    step = lost_ridge / (1.0 + lost_ridge * gain[turn])
    for output in range(outputs):
        _add(weights, output, -step * weights[output, turn], gain, size)
    shrink(covariance, step, gain, size)


@kernel
def forgetting(size: int, clock: int, memory: float, ridge: float) -> tuple[int, float, float]:
    """The input whose turn it is, or -1 between turns; the covariance's growth; and the ridge that the input lost."""
    memory = max(memory, size)
    period = min(_LONGEST_PERIOD, int(memory / size))
    if clock % period:
        return -1, 1.0, 0.0
    return clock // period % size, math.exp(period / memory), -ridge * math.expm1(-size * period / memory)


@kernel
def shrink(covariance: np.ndarray, step: float, gain: np.ndarray, size: int) -> None:
    """Take an example off the covariance. `gain` is the covariance times its inputs, and is overwritten."""
    # Splitting the step between both factors keeps the matrix symmetric to the last bit, which stability rests on.
    root = math.sqrt(step)
    for i in range(size):
        gain[i] *= root
    for i in range(size):
        _add(covariance, i, -gain[i], gain, size)


@kernel
def _add(matrix: np.ndarray, row: int, factor: float, vector: np.ndarray, size: int) -> None:
    totals, factor = matrix[row], matrix.dtype.type(factor)
    whole, rest = size - size % LANES, size % LANES
    for start in range(0, whole, LANES):
        store(totals, start, LANES, load(totals, start, LANES) + load(vector, start, LANES) * factor)
    if rest:
        store(totals, whole, rest, load(totals, whole, rest) + load(vector, whole, rest) * factor)
