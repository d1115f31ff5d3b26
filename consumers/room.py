"""Memory for one copy of the model. Copying takes far less time than the system needs to hand out new pages."""

import mmap

import numpy as np

_ALIGNMENT = 64


class Room:
    def __init__(self, size: int) -> None:
        self._size, self._used = size, 0
        self._memory = np.empty(2 * size, np.uint8)  # the model may grow meanwhile, and untouched pages cost nothing

    def touch(self) -> None:
        """Have the pages handed out. This releases the GIL, and is for another thread."""
        self._memory[: self._size : mmap.PAGESIZE].fill(0)

    def copy(self, array: np.ndarray) -> np.ndarray:
        start, end = self._used, self._used + array.nbytes
        if end > len(self._memory):
            return array.copy()
        self._used = end + -end % _ALIGNMENT
        copy = self._memory[start:end].view(array.dtype).reshape(array.shape)
        copy[...] = array
        return copy
