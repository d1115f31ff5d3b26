import numpy as np
import pytest

from streamml.kernels.jit import kernel
from streamml.kernels.simd import LANES, dot, load, store


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_dot_product_reads_no_further_than_the_first_array(dtype):
    random = np.random.default_rng(0)
    for size in range(70):
        one, other = random.normal(size=(2, size + 3)).astype(dtype)
        one[size:] = other[size:] = np.nan
        assert dot(one[:size], other) == pytest.approx(one[:size] @ other[:size], abs=1e-5)


@kernel
def double_those_below(numbers, count, bar):
    own = load(numbers, 1, count)
    store(numbers, 1, count, own + (own < bar) * own)


@pytest.mark.parametrize("count", [0, 5, LANES, 40])
def test_only_so_many_lanes_are_stored(count):
    numbers, expected = np.arange(50, dtype=np.float32), np.arange(50)
    double_those_below(numbers, count, 20 if count > LANES else 12)
    expected[1 : 1 + min(count, LANES if count > LANES else 11)] *= 2
    assert numbers.tolist() == expected.tolist()
