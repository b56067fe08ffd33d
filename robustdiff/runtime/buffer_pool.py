"""Reuse of large arrays between the frames of a drag.

The allocator places small, long-lived results in the space of a freed large array, so the next one needs new pages,
whose faults take longer than filling it.
"""

import weakref
from collections import deque

import numpy as np

from robustdiff.runtime.arrays import FloatArray

_MAX_FREE_COUNT = 2
_MAX_POOLED_BYTES = 32 * 2**20  # per array


class BufferPool:
    """Allocates float64 arrays of one size, and takes back the memory of each once it and all of its views are gone."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._free_buffers: deque[FloatArray] = deque(maxlen=_MAX_FREE_COUNT if 8 * size <= _MAX_POOLED_BYTES else 0)

    @property
    def nbytes(self) -> int:
        """The most memory that the pool retains."""
        return 8 * self._size * (self._free_buffers.maxlen or 0)

    def allocate_array(self) -> FloatArray:
        """Return an uninitialized array of shape (size,)."""
        try:
            buffer = self._free_buffers.pop()
        except IndexError:
            buffer = np.empty(self._size)
        array = np.frombuffer(buffer.data)  # views of `array` refer to it, whereas those of a view would skip it
        weakref.finalize(array, self._free_buffers.append, buffer)
        return array
