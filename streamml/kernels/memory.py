"""Large arrays of zeros that start on a cache line, and cost nothing until they are touched.

NumPy may clear memory that it has had before, and chooses huge pages by size alone. Touching one clears 2 MB, and a
virtual machine may first have to fetch it from its host, which takes milliseconds.
"""

import math
import mmap
from contextlib import suppress

import numpy as np
from numpy.typing import DTypeLike

_HUGE_PAGE = 2 << 20


def reserve(*shape: int, dtype: DTypeLike) -> np.ndarray:
    """For room of which only the start is usually touched."""
    return np.ndarray(shape, dtype, _pages(math.prod(shape) * np.dtype(dtype).itemsize + 1))


def table(*shape: int, dtype: DTypeLike) -> np.ndarray:
    """For what kernels reach into at random. In small pages, most accesses would miss the cache of addresses too."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size < _HUGE_PAGE // 4:
        return reserve(*shape, dtype=dtype)
    pages = _pages(size + -size % _HUGE_PAGE)
    with suppress(AttributeError, OSError):  # only Linux has huge ones, and not every build of it
        pages.madvise(mmap.MADV_HUGEPAGE)
    return np.ndarray(shape, dtype, pages)


def _pages(size: int) -> mmap.mmap:
    try:
        return mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    except OSError as error:
        raise MemoryError(f"cannot reserve {size / 2**20:,.0f} MB: {error.strerror}") from None
