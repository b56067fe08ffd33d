"""Sparse triangular matrices, and the products of their rows with SIMD arrays."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustdiff.graphs.graph import CsrArrays
from robustdiff.linalg.simd import (
    MIN_LARGE_ROW_COUNT,
    MIN_PREFETCHED_BYTES,
    PREFETCH_DISTANCE,
    SimdArray,
    load_row,
    make_zero_row,
    prefetch_row,
)
from robustdiff.runtime.arrays import IntArray, view_read_only
from robustdiff.runtime.jit import compile_inline_kernel, compile_kernel

# Flags of `multiply_row`.
WEIGHTED = 1
PREFETCHED = 2
BACKWARD = 4
"""A backward sweep then reads one descending stream of entries, which the CPU prefetches."""

_CHUNK_LENGTH = 8  # entries per iteration of a row product
_MIN_PADDED_ROW_LENGTH = 4  # the mean


class TriangularMatrix(NamedTuple):
    """Sparse strictly triangular matrix. Row i has the entries `starts[i]:stops[i]` of `indices` and `weights`."""

    starts: IntArray
    stops: IntArray
    indices: IntArray
    weights: NDArray[np.floating]
    """Empty if every weight is 1."""

    def to_read_only(self) -> TriangularMatrix:
        """Return read-only views. A graph's arrays are read-only too, so kernels need only one specialization."""
        return TriangularMatrix(*map(view_read_only, self))


def view_triangles(csr: CsrArrays, upper_starts: IntArray) -> list[TriangularMatrix]:
    """Return the lower and upper triangle of `csr`, whose row i has its lower entries before `upper_starts[i]`."""
    spans = (csr.indptr[:-1], upper_starts), (upper_starts, csr.indptr[1:])
    return [TriangularMatrix(*span, csr.indices, csr.weights).to_read_only() for span in spans]


def compact_rows(
    matrix: TriangularMatrix, dtype: type[np.floating] = np.float64, *, is_unweighted: bool = False
) -> TriangularMatrix:
    """Return a read-only copy of `matrix` with weights of `dtype`, so that a sweep reads no other entries.

    Rows of a small matrix are padded to whole chunks, which saves a mispredicted branch per row. Padding has weight
    0. If `is_unweighted`, it refers to the row after the last instead, which the operand must have, and must be zero.
    """
    row_count, lengths = len(matrix.starts), matrix.stops - matrix.starts
    if row_count < MIN_LARGE_ROW_COUNT and lengths.sum() >= _MIN_PADDED_ROW_LENGTH * row_count:
        lengths = (lengths + (_CHUNK_LENGTH - 1)) // _CHUNK_LENGTH * _CHUNK_LENGTH
    offsets = np.zeros(row_count + 1, dtype=np.uint32)
    np.cumsum(lengths, out=offsets[1:])
    weights = np.empty(0 if is_unweighted else offsets[-1], dtype=dtype)
    copy = TriangularMatrix(offsets[:-1], offsets[1:], np.empty(offsets[-1], dtype=np.uint32), weights)
    _copy_rows(matrix.to_read_only(), copy)
    return copy.to_read_only()


@compile_kernel
def _copy_rows(source: TriangularMatrix, target: TriangularMatrix) -> None:
    for i in range(len(source.starts)):
        start, offset = np.uint64(source.starts[i]), np.uint64(target.starts[i])
        length, stop = np.uint64(source.stops[i]) - start, np.uint64(target.stops[i])
        if stop > offset + length:  # the copies below overwrite the part of the last chunk that is not padding
            for index in range(np.uint64(_CHUNK_LENGTH)):
                target.indices[stop - np.uint64(1) - index] = i if len(target.weights) else len(source.starts)
                if len(target.weights):
                    target.weights[stop - np.uint64(1) - index] = 0.0
        for index in range(length):
            target.indices[offset + index] = source.indices[start + index]
        if len(target.weights):
            for index in range(length):
                target.weights[offset + index] = source.weights[start + index]


@compile_inline_kernel
def select_flags(matrix: TriangularMatrix, values: SimdArray) -> int:
    """Return the flags with which `multiply_row` multiplies `matrix` by `values`."""
    return WEIGHTED * (len(matrix.weights) > 0) | PREFETCHED * (len(values) * values.itemsize > MIN_PREFETCHED_BYTES)


@compile_inline_kernel
def multiply_row(matrix: TriangularMatrix, i: int | np.integer, values: SimdArray, flags: int | np.integer) -> Any:
    """Return the product of row `i` of `matrix` with `values`, as a SIMD vector. Constant `flags` cost no branches."""
    start, stop, total = np.uint64(matrix.starts[i]), np.uint64(matrix.stops[i]), make_zero_row(values)
    one, chunk_length = np.uint64(1), np.uint64(_CHUNK_LENGTH)
    if flags & PREFETCHED:
        last_entry = np.uint64(len(matrix.indices) - 1)
        for offset in range(stop - start):
            entry = stop - one - offset if flags & BACKWARD else start + offset
            later_entry = entry - PREFETCH_DISTANCE if flags & BACKWARD else entry + PREFETCH_DISTANCE
            prefetch_row(values, matrix.indices[min(later_entry, last_entry)])
            total = total + _load_term(matrix, entry, values, flags)
        return total
    while start + chunk_length <= stop:
        entry = stop - chunk_length if flags & BACKWARD else start
        even_sum = _load_term(matrix, entry, values, flags)
        odd_sum = _load_term(matrix, entry + one, values, flags)
        for _ in range(_CHUNK_LENGTH // 2 - 1):
            entry += one + one
            even_sum = even_sum + _load_term(matrix, entry, values, flags)
            odd_sum = odd_sum + _load_term(matrix, entry + one, values, flags)
        total = total + (even_sum + odd_sum)
        start, stop = (start, stop - chunk_length) if flags & BACKWARD else (start + chunk_length, stop)
    for _ in range(_CHUNK_LENGTH - 1):  # a constant bound, so that LLVM does not add its own unrolling
        if start == stop:
            break
        total, start = total + _load_term(matrix, start, values, flags), start + one
    return total


@compile_inline_kernel
def _load_term(matrix: TriangularMatrix, entry: np.uint64, values: SimdArray, flags: int | np.integer) -> Any:
    row = load_row(values, matrix.indices[entry])
    return matrix.weights[entry] * row if flags & WEIGHTED else row
