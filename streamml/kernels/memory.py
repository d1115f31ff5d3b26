"""Memory for the large tables that kernels reach into at random."""

import math
import mmap
from contextlib import suppress

import numpy as np
from numpy.typing import DTypeLike

_HUGE_PAGE = 2 << 20


def table(*shape: int, dtype: DTypeLike) -> np.ndarray:
    """Zeros that start on a cache line, and cost nothing until they are touched.

    NumPy may clear memory that it has had before, and asks for huge pages only from 4 MB and without aligning them.
    With small pages, nearly every access to such a table also misses the processor's cache of addresses.
    """
    size = math.prod(shape) * np.dtype(dtype).itemsize
    huge = size >= _HUGE_PAGE // 4
    memory = mmap.mmap(-1, -(-size // _HUGE_PAGE) * _HUGE_PAGE if huge else size + 1, access=mmap.ACCESS_COPY)
    if huge:
        with suppress(AttributeError, OSError):  # only Linux has them, and not every build of it
            memory.madvise(mmap.MADV_HUGEPAGE)
    return np.ndarray(shape, dtype, memory)
