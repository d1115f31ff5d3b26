import numpy as np
import pytest

from streamml.kernels import memory


@pytest.mark.parametrize("make", [memory.reserve, memory.table])
def test_arrays_are_aligned_zeros_and_too_large_ones_are_a_lack_of_memory(make):
    for rows in (0, 5, 300_000):
        array = make(rows, 3, dtype=np.float32)
        assert (array.shape, array.ctypes.data % 64, array.any(), array.flags.writeable) == ((rows, 3), 0, False, True)
    with pytest.raises(MemoryError, match="cannot reserve"):
        make(1 << 60, dtype=np.uint8)
