import gc
from typing import NamedTuple

import numpy as np
import pytest
from numba import njit, types

from streamml.kernels.jit import allocating_kernel, kernel


def shuffle(line, table, cube, index):
    """Indexes in each way that is lowered anew, and in some that are left to Numba."""
    first = line[index]
    for step in range(3):
        line[index - step] = table[step, index] + cube[1, -step, np.uint64(step)]
        table[-1, np.uint8(step)] = line[-1] > first
    bits = line.view(np.int8)
    table[0][1] = table[1, ::-1][2]
    return first, len(bits), bits[index]


@pytest.mark.parametrize("order", "CF")
def test_indexing_and_views_mean_what_they_do_in_numpy(order):
    def arrays():
        random = np.random.default_rng(0)
        return [random.integers(-99, 99, shape, np.int32).copy(order) for shape in ((5,), (4, 6), (2, 3, 7))]

    compiled = kernel(shuffle)
    for index in (0, 3, -2):
        ours, expected = arrays(), arrays()
        assert compiled(*ours, index) == shuffle(*expected, index)
        assert all(map(np.array_equal, ours, expected))


@kernel
def halve(number):
    if number % 2:
        raise ValueError("odd")
    return number // 2


@allocating_kernel
def bytes_of_halves(number):
    return np.full(halve(4), halve(number), np.int16).view(np.uint8)


def test_a_called_kernel_raises_through_its_caller_and_a_view_keeps_its_memory():
    views = [bytes_of_halves(number) for number in (2, 6)]
    assert [view.view(np.int16).tolist() for view in views] == [[1, 1], [3, 3]]
    with pytest.raises(ValueError, match="odd"):
        bytes_of_halves(3)


def test_compiling_leaves_python_and_numba_as_they_were(monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    resolve = types.Function.get_call_type
    assert kernel(lambda number: halve(number) + 1)(4) == 3
    assert gc.isenabled()
    assert types.Function.get_call_type is resolve
    assert njit(lambda number: halve(number))(8) == 4


class Nested(NamedTuple):
    cube: np.ndarray
    both: tuple


def describe(nested, mixed):
    line, empty = nested.both
    nested.cube[1, 2][3] = line[-1] + mixed[0] + mixed[1][2]
    return nested.cube.shape, nested.cube.strides, nested.cube.size, empty.shape, line[1:].itemsize


def test_arrays_in_tuples_arrive_as_they_are():
    nested = Nested(np.zeros((2, 3, 5)), (np.arange(9, dtype=np.int16)[2:7], np.empty((0, 4), bool)))
    assert kernel(describe)(nested, (10, np.arange(9)[::3])) == ((2, 3, 5), (120, 40, 8), 30, (0, 4), 2)
    assert nested.cube[1, 2, 3] == nested.cube.sum() == 22
