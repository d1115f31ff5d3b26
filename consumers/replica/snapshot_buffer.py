"""Memory for one copy of the model. Copying takes far less time than the system needs to hand out new pages."""

import mmap
import time

import numpy as np

_ALIGNMENT = 64
_PIECE = 1 << 21  # a huge page
_REST = 2  # times as long as the work


class SnapshotBuffer:
    def __init__(self, size: int) -> None:
        self._size, self._used = size, 0
        self._memory = np.empty(2 * size, np.uint8)  # the model may grow meanwhile, and untouched pages cost nothing

    def touch(self) -> None:
        """Have the pages handed out, on another thread. A page fault can hold up the others, so it rests in between."""
        for start in range(0, self._size, _PIECE):
            began = time.thread_time()
            self._memory[start : start + _PIECE : mmap.PAGESIZE].fill(0)
            time.sleep(_REST * (time.thread_time() - began))

    def copy(self, array: np.ndarray) -> np.ndarray:
        start, end = self._used, self._used + array.nbytes
        if end > len(self._memory):
            return array.copy()
        self._used = end + -end % _ALIGNMENT
        copy = self._memory[start:end].view(array.dtype).reshape(array.shape)
        copy[...] = array
        return copy
