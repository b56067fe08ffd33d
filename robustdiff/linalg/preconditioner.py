"""Approximate Cholesky preconditioners (P − Wᵀ) P⁻¹ (P − W) for L + diag(sink).

P holds the pivots, and W the weights from each node to the nodes eliminated after it. Eliminating a node adds a clique
on its neighbors, and the two factors approximate that fill differently:

- The zero-fill factor drops it, so W is the upper triangle of the adjacency matrix.
- The randomized factor replaces it by a random tree with the same expected weights, so the edge count never grows
  (Kyng and Sachdeva 2016). It suits systems with a small sink or a wide range of weights: its pivots are sums of
  weights, never differences, so they are accurate for any range.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustdiff.graphs.graph import CsrArrays
from robustdiff.linalg.ordering import OrderedGraph
from robustdiff.linalg.triangular import TriangularMatrix
from robustdiff.runtime.arrays import BoolArray, FloatArray, IntArray
from robustdiff.runtime.jit import compile_fastmath_kernel, compile_kernel
from robustdiff.runtime.memory import reserve_memory
from robustdiff.runtime.parallel import map_parallel, split_work
from robustdiff.runtime.rng import draw_uniform

# Fraction of the dropped fill that is subtracted from the diagonal. A value of 1 would preserve row sums, and so be
# exact on the slowest error mode, but would give a tiny pivot to a node with no upper-triangle entry.
_RELAXATION = 0.9
_MAX_UNRELAXED_RATIO = 20  # degree over sink; up to it the sink keeps every pivot large, so the fraction is 1
# An edge is weak if its weight is below this fraction of the degree at both endpoints. Weak edges mix quickly, so if
# every node has a sink it is cheaper to lump them into the diagonal than to eliminate them.
_WEAK_EDGE_FRACTION = 1 / 256
_MIN_LUMPING_SINK_RATIO = 1e-4  # sink over degree, required at every node for that lumping
_ELIMINATION_BYTES_PER_ENTRY = 56  # peak memory, with the fill
_PARALLEL_WORK_DIVISOR = 50  # converts the nnz of one pass over the weights to the work estimate of map_parallel


class Factor(NamedTuple):
    """An approximate Cholesky factorization."""

    order: IntArray
    """The elimination order, with respect to which `lower` and `upper` are triangular."""
    pivots: NDArray[np.floating]
    inverse_pivots: NDArray[np.floating]
    """Zero, as is the pivot, for a node whose score is fixed."""
    lower: TriangularMatrix
    upper: TriangularMatrix
    eisenstat_diagonal: NDArray[np.floating]
    """2 − diagonal/pivot for the zero-fill factor; empty for the randomized factor."""
    error_multiplier: float
    """The ratio by which the preconditioned residual may underestimate the error."""


def build_zero_fill_factor(graph: OrderedGraph, sink: FloatArray, dtype: type[np.floating]) -> Factor:
    """Return the relaxed incomplete Cholesky factor, with values of `dtype`. `sink` must be positive at every node."""
    (lower, upper), n = graph.get_triangles(dtype), len(sink)
    pivots, inverse_pivots, eisenstat_diagonal = np.empty((3, n), dtype=dtype)
    max_ratio = float((graph.degrees / sink).max())
    relaxation = 1.0 if max_ratio <= _MAX_UNRELAXED_RATIO else _RELAXATION
    _compute_pivots(lower, graph.degrees, sink, relaxation, pivots, inverse_pivots, eisenstat_diagonal)
    error_multiplier = math.sqrt(1 + (1 - relaxation) / 4 * max_ratio)
    return Factor(
        np.arange(n, dtype=np.uint32), pivots, inverse_pivots, lower, upper, eisenstat_diagonal, error_multiplier
    )


@compile_kernel
def _compute_pivots(
    lower: TriangularMatrix,
    degrees: FloatArray,
    sink: FloatArray,
    relaxation: float,
    pivots: NDArray[np.floating],
    inverse_pivots: NDArray[np.floating],
    eisenstat_diagonal: NDArray[np.floating],
) -> None:
    """Fill the three diagonals of the zero-fill factor."""
    n, is_weighted = len(degrees), len(lower.weights) > 0
    coefficients = np.zeros((n + 1, 2))  # of the squared weight and the weight of an edge to each node
    for i in range(n):
        correction = lower_weight = 0.0
        for entry in range(np.uint64(lower.starts[i]), np.uint64(lower.stops[i])):
            j, weight = lower.indices[entry], np.float64(lower.weights[entry]) if is_weighted else 1.0
            correction += weight * (weight * coefficients[j, 0] + coefficients[j, 1])
            lower_weight += weight * (j < n)
        pivots[i] = degrees[i] + sink[i] - correction
        inverse_pivots[i] = 1 / np.float64(pivots[i])
        inverse_pivot = np.float64(inverse_pivots[i])
        eisenstat_diagonal[i] = 2 - (degrees[i] + sink[i]) * inverse_pivot
        coefficients[i, 0] = (1 - relaxation) * inverse_pivot
        coefficients[i, 1] = relaxation * (degrees[i] - lower_weight) * inverse_pivot


def build_randomized_factor(graph: OrderedGraph, sink: FloatArray, pinned: BoolArray) -> Factor:
    """Return the factor from approximate Gaussian elimination, in increasing order of eliminated edge count."""
    csr, degrees, n = graph.csr, graph.degrees, len(sink)
    should_lump = bool((sink >= _MIN_LUMPING_SINK_RATIO * degrees).all())
    thresholds = degrees * (_WEAK_EDGE_FRACTION if should_lump else 0.0)
    edge_counts, lumped_weights = np.empty(n, dtype=np.int64), np.empty(n)
    map_parallel(
        lambda rows: _partition_edges(csr, thresholds, pinned, rows.start, rows.stop, edge_counts, lumped_weights),
        split_work(n, len(csr.weights)),
        len(csr.weights) // _PARALLEL_WORK_DIVISOR,
    )
    order = np.argsort(edge_counts, kind="stable")
    with reserve_memory(_ELIMINATION_BYTES_PER_ENTRY * int(edge_counts.sum()), "the preconditioner"):
        pivots, upper = _eliminate_nodes(
            csr, graph.upper_starts, thresholds, pinned, edge_counts, order, sink + lumped_weights
        )
        lower = _transpose_matrix(upper).to_read_only()
    error_multiplier = (
        float(np.sqrt(1 + (lumped_weights[sink > 0] / sink[sink > 0]).max(initial=0))) if should_lump else 1.0
    )
    inverse_pivots = np.divide(1, pivots, out=np.zeros(n), where=pivots > 0)
    return Factor(
        order.astype(np.uint32), pivots, inverse_pivots, lower, upper.to_read_only(), np.zeros(0), error_multiplier
    )


@compile_kernel
def _transpose_matrix(matrix: TriangularMatrix) -> TriangularMatrix:
    counts = np.bincount(matrix.indices, minlength=len(matrix.starts))
    starts = (np.cumsum(counts) - counts).astype(np.uint32)
    stops, indices, weights = starts.copy(), np.empty_like(matrix.indices), np.empty_like(matrix.weights)
    for i in range(len(starts)):
        for entry in range(matrix.starts[i], matrix.stops[i]):
            j = matrix.indices[entry]
            indices[stops[j]], weights[stops[j]] = i, matrix.weights[entry]
            stops[j] += 1
    return TriangularMatrix(starts, stops, indices, weights)


@compile_kernel
def _should_eliminate_edge(
    weight: float, i: int, j: int | np.integer, thresholds: FloatArray, pinned: BoolArray
) -> bool:
    """Return whether edge (i, j) is neither weak nor incident to a pinned node."""
    return bool((weight >= min(thresholds[i], thresholds[j])) & ~(pinned[i] | pinned[j]))


@compile_fastmath_kernel
def _partition_edges(
    csr: CsrArrays,
    thresholds: FloatArray,
    pinned: BoolArray,
    start: int,
    stop: int,
    edge_counts: IntArray,
    lumped_weights: FloatArray,
) -> None:
    """For rows `start:stop`, count the edges to eliminate in `edge_counts` and sum the others in `lumped_weights`."""
    for i in range(start, stop):
        edge_count, lumped_weight = 0, 0.0
        for entry in range(csr.indptr[i], csr.indptr[i + 1]):
            is_eliminated = _should_eliminate_edge(csr.weights[entry], i, csr.indices[entry], thresholds, pinned)
            edge_count += is_eliminated
            lumped_weight += 0.0 if is_eliminated else csr.weights[entry]
        edge_counts[i], lumped_weights[i] = edge_count, lumped_weight


@compile_kernel
def _eliminate_nodes(
    csr: CsrArrays,
    upper_starts: IntArray,
    thresholds: FloatArray,
    pinned: BoolArray,
    edge_counts: IntArray,
    order: IntArray,
    sink: FloatArray,
) -> tuple[FloatArray, TriangularMatrix]:
    """Eliminate the nodes in `order`, and return the pivots and the upper triangle. Overwrites `sink`."""
    n, edge_count = len(order), edge_counts.sum() // 2
    ranks = np.empty(n, dtype=np.int32)
    for step in range(n):
        ranks[order[step]] = step

    # Each edge is in the linked list of the endpoint that is eliminated first.
    list_heads = np.full(n, -1, dtype=np.int32)
    next_edges, targets = np.empty(edge_count, dtype=np.int32), np.empty(edge_count, dtype=np.int32)
    edge_weights = np.empty(edge_count)
    edge = 0
    for i in range(n):
        if edge_counts[i]:
            for entry in range(csr.indptr[i], upper_starts[i]):
                j = np.int64(csr.indices[entry])
                if _should_eliminate_edge(csr.weights[entry], i, j, thresholds, pinned):
                    source, target = (i, j) if ranks[i] < ranks[j] else (j, i)
                    next_edges[edge], targets[edge], edge_weights[edge] = list_heads[source], target, csr.weights[entry]
                    list_heads[source] = edge
                    edge += 1

    pivots, starts, stops = np.zeros(n), np.empty(n, dtype=np.uint32), np.empty(n, dtype=np.uint32)
    indices, weights = np.empty(2 * edge_count + n, dtype=np.uint32), np.empty(2 * edge_count + n)
    free_edges, neighbors = np.empty(n, dtype=np.int32), np.empty(n, dtype=np.int32)
    merged_weights, suffix_sums = np.zeros(n), np.zeros(n + 1)
    nnz = 0
    for step in range(n):
        node, degree = order[step], 0
        edge = list_heads[node]
        while edge >= 0:
            if merged_weights[targets[edge]] == 0 and edge_weights[edge] > 0:
                free_edges[degree], neighbors[degree] = edge, targets[edge]
                degree += 1
            merged_weights[targets[edge]] += edge_weights[edge]
            edge = next_edges[edge]
        _sort_by_key(neighbors, degree, merged_weights)
        suffix_sums[degree] = 0.0
        for k in range(degree - 1, -1, -1):
            suffix_sums[k] = suffix_sums[k + 1] + merged_weights[neighbors[k]]
        pivot = suffix_sums[0] + sink[node]
        # The last node of a component with no sink has a zero pivot. That component has no source, so its scores are 0.
        pivots[node] = 0.0 if pinned[node] else pivot
        starts[node], stops[node] = nnz, nnz + degree
        if nnz + degree > len(weights):
            indices, weights = np.concatenate((indices, indices)), np.concatenate((weights, weights))
        for k in range(degree):
            i = neighbors[k]
            fraction = merged_weights[i] / pivot
            indices[nnz], weights[nnz], merged_weights[i] = i, merged_weights[i], 0.0
            nnz += 1
            sink[i] += fraction * sink[node]
            if k < degree - 1:
                j = neighbors[_sample_index(suffix_sums, k + 1, degree, draw_uniform(node, k))]
                source, target = (i, j) if ranks[i] < ranks[j] else (j, i)
                edge, fill_weight = free_edges[k], fraction * suffix_sums[k + 1]
                next_edges[edge], targets[edge], edge_weights[edge] = list_heads[source], target, fill_weight
                list_heads[source] = edge
    return pivots, TriangularMatrix(starts, stops, indices[:nnz], weights[:nnz])


@compile_kernel
def _sort_by_key(items: IntArray, item_count: int, keys: FloatArray) -> None:
    """Shell-sort `items[:item_count]` in place by `keys[item]`. On short lists, argsort's allocations cost more."""
    gap = 1
    while gap < item_count // 9:
        gap = 3 * gap + 1
    while gap:
        for end in range(gap, item_count):
            item, index = items[end], end
            while index >= gap and keys[items[index - gap]] > keys[item]:
                items[index] = items[index - gap]
                index -= gap
            items[index] = item
        gap //= 3


@compile_kernel
def _sample_index(suffix_sums: FloatArray, low: int, high: int, draw: float) -> int:
    """Map the uniform `draw` to an index in [`low`, `high`), with probability proportional to its weight."""
    target = draw * suffix_sums[low]
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if suffix_sums[middle] > target else (low, middle)
    return low
