"""Kernels that build, validate and index symmetric matrices in compressed sparse row (CSR) format."""

import numpy as np

from robustdiff.runtime.arrays import FloatArray, IntArray
from robustdiff.runtime.jit import compile_kernel


@compile_kernel
def is_simple_graph(indptr: IntArray, indices: IntArray, weights: FloatArray) -> bool:
    """Return whether a CSR matrix with sorted rows is symmetric, with positive finite entries and no self-loops."""
    first_unmatched = indptr[:-1].copy()  # per row, the first entry not yet paired with its transpose
    for i in range(len(first_unmatched)):
        for entry in range(first_unmatched[i], indptr[i + 1]):
            j, weight = indices[entry], weights[entry]
            if not i < j < len(first_unmatched) or not 0 < weight < np.inf:
                return False
            transpose_entry = first_unmatched[j]
            if transpose_entry == indptr[j + 1] or indices[transpose_entry] != i or weights[transpose_entry] != weight:
                return False
            first_unmatched[j] += 1
    return True


@compile_kernel
def build_symmetric_csr(sources: IntArray, targets: IntArray, node_count: int) -> tuple[IntArray, IntArray]:
    """Return `indptr` and sorted `indices` for an undirected edge list, without self-loops or duplicates.

    `sources` and `targets` have shape (pair_count,). Two counting sorts keep this linear, because the app calls it
    on every frame of a slider drag.
    """
    offsets = np.zeros(node_count + 1, dtype=np.uint32)
    for pair in range(len(sources)):
        offsets[sources[pair] + 1] += 1
        offsets[targets[pair] + 1] += 1
    for row in range(node_count):
        offsets[row + 1] += offsets[row]

    unsorted_indices, row_ends = np.empty(offsets[node_count], dtype=np.uint32), offsets[:node_count].copy()
    for pair in range(len(sources)):
        for row, column in ((sources[pair], targets[pair]), (targets[pair], sources[pair])):
            unsorted_indices[row_ends[row]] = column
            row_ends[row] += 1

    # The matrix is symmetric, so transposing it sorts each row and makes duplicates adjacent.
    indices, row_ends = np.empty(offsets[node_count], dtype=np.int32), offsets[:node_count].copy()
    last_column = np.full(node_count, -1, dtype=np.int32)
    for column in range(node_count):
        last_column[column] = column
        for row in unsorted_indices[offsets[column] : offsets[column + 1]]:
            if last_column[row] != column:
                indices[row_ends[row]] = last_column[row] = column
                row_ends[row] += 1

    indptr = np.zeros(node_count + 1, dtype=np.int32)
    for row in range(node_count):
        write_index = np.uint32(indptr[row])
        for entry in range(offsets[row], row_ends[row]):
            indices[write_index] = indices[entry]
            write_index += np.uint32(1)
        indptr[row + 1] = write_index
    return indptr, indices[: indptr[node_count]]


@compile_kernel
def find_transpose_indices(indptr: IntArray, indices: IntArray) -> IntArray:
    """Return the index of entry (j, i) for each entry (i, j) of a symmetric CSR matrix with sorted rows."""
    transpose_indices, cursors = np.empty(len(indices), dtype=np.uint32), indptr.copy()
    for entry, column in enumerate(indices):
        transpose_indices[entry] = cursors[column]
        cursors[column] += 1
    return transpose_indices


@compile_kernel
def select_entries(indptr: IntArray, indices: IntArray, values: IntArray, threshold: int) -> tuple[IntArray, IntArray]:
    """Return `indptr` and `indices` of the entries of a CSR matrix whose value exceeds `threshold`."""
    new_indptr, entry_count, capacity = np.zeros(len(indptr), dtype=np.int32), np.uint64(0), 1
    for index in range(len(values)):
        capacity += values[index] > threshold
    new_indices = np.empty(capacity, dtype=np.int32)
    for row in range(len(indptr) - 1):
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            new_indices[entry_count] = indices[entry]
            entry_count += np.uint64(values[entry] > threshold)  # avoids an unpredictable branch
        new_indptr[row + 1] = entry_count
    return new_indptr, new_indices[:entry_count]
