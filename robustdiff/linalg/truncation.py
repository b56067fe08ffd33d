"""The strongest edges of a dense graph, which for a narrow kernel carry nearly all of the flow.

An edge's strength is the larger of its two transition probabilities.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from robustdiff.graphs.graph import CsrArrays, Graph
from robustdiff.runtime.arrays import FloatArray, IntArray
from robustdiff.runtime.jit import compile_kernel
from robustdiff.runtime.memory import reserve_memory
from robustdiff.runtime.object_cache import cache_per_object
from robustdiff.runtime.parallel import map_parallel, split_work

_MIN_NODE_COUNT = 500
_MIN_DENSITY = 0.4
_SAMPLED_ROW_COUNT = 24
_MIN_ROW_LENGTH = 100  # of a truncated graph, on average
_BYTES_PER_KEPT_ENTRY = 30  # peak memory
_MAX_KEPT_FRACTION = 1 / 8  # of all pairs
_MAX_DROPPED_FLOW_RATIO = 0.03  # to the sink's flow; each restart of the solver reduces the error by about this factor


class EdgeSample(NamedTuple):
    """The edges of evenly spaced rows."""

    probabilities: FloatArray
    """The transition probability from the sampled row."""
    strengths: FloatArray
    sorted_strengths: FloatArray

    def find_threshold(self, row_length: int) -> float:
        """Return the strength that about `row_length` edges per node exceed."""
        return float(self.sorted_strengths[max(len(self.strengths) - row_length * _SAMPLED_ROW_COUNT, 0)])

    def compute_strong_fraction(self, threshold: float) -> float:
        """Return the fraction of the edges whose strength exceeds `threshold`."""
        return float(np.mean(self.strengths > threshold))

    def compute_weak_flow(self, threshold: float) -> float:
        """Return the mean probability that a step follows an edge with a strength of at most `threshold`."""
        return float((self.probabilities * (self.strengths <= threshold)).sum()) / _SAMPLED_ROW_COUNT


def is_dense(graph: Graph) -> bool:
    """Return whether `graph` is large and dense enough for the dense kernels, and has no isolated node."""
    n = graph.n_nodes
    return n >= _MIN_NODE_COUNT and 2 * graph.n_edges >= _MIN_DENSITY * n * n and bool(graph.degrees.all())


@cache_per_object
def sample_edges(graph: Graph) -> EdgeSample:
    """Return the `EdgeSample` of a graph for which `is_dense` holds."""
    (indptr, indices, weights), degrees = graph.csr, graph.degrees
    rows = np.linspace(0, graph.n_nodes - 1, _SAMPLED_ROW_COUNT).astype(int)
    spans = [slice(indptr[row], indptr[row + 1]) for row in rows]
    row_degrees = np.repeat(degrees[rows], indptr[rows + 1] - indptr[rows])
    row_weights = np.concatenate([weights[span] for span in spans])
    other_degrees = degrees.take(np.concatenate([indices[span] for span in spans]))
    strengths = row_weights / np.minimum(row_degrees, other_degrees)
    return EdgeSample(row_weights / row_degrees, strengths, np.sort(strengths))


def select_truncation_threshold(graph: Graph, sink_ratio: float) -> float | None:
    """Return a strength whose weaker edges carry little flow beside a sink of `sink_ratio` × degree.

    Return None if `graph` is not dense, or if too many edges would remain.
    """
    if not is_dense(graph):
        return None
    max_flow = _MAX_DROPPED_FLOW_RATIO * sink_ratio
    return next((threshold for threshold, flow in _list_truncations(graph) if flow <= max_flow), None)


@cache_per_object
def _list_truncations(graph: Graph) -> list[tuple[float, float]]:
    """Return thresholds that keep twice as many edges each, with the flow that they drop."""
    sample, count = sample_edges(graph), int(_MAX_KEPT_FRACTION * graph.n_nodes / _MIN_ROW_LENGTH).bit_length()
    thresholds = [sample.find_threshold(_MIN_ROW_LENGTH << index) for index in range(count)]
    return [(threshold, sample.compute_weak_flow(threshold)) for threshold in thresholds]


@cache_per_object
def _get_last_truncation(_: Graph) -> dict[float, Graph]:
    return {}


def get_truncated_graph(graph: Graph, threshold: float) -> Graph:
    """Return `graph` with only the edges that are stronger than `threshold`. The last result is cached per graph."""
    last_truncation = _get_last_truncation(graph)
    if (truncated := last_truncation.get(threshold)) is None:
        entry_count = int(2 * graph.n_edges * sample_edges(graph).compute_strong_fraction(threshold))
        with reserve_memory(_BYTES_PER_KEPT_ENTRY * entry_count, "the strongest edges"):
            truncated = _truncate_graph(graph, threshold)
        last_truncation.clear()
        last_truncation[threshold] = truncated
    return truncated


def _truncate_graph(graph: Graph, threshold: float) -> Graph:
    n, min_weights, lower_counts = graph.n_nodes, threshold * graph.degrees, np.empty(graph.n_nodes, dtype=np.int64)
    row_groups = split_work(n, 2 * graph.n_edges)
    bounds = [round(n * (rows.start / n) ** 0.5) for rows in row_groups] + [n]  # equal areas of the lower triangle
    parts = map_parallel(
        lambda index: _select_lower_entries(graph.csr, min_weights, bounds[index], bounds[index + 1], lower_counts),
        range(len(row_groups)),
        graph.n_edges,
    )
    indptr, indices, weights = _mirror_lower_triangle(lower_counts, *map(np.concatenate, zip(*parts, strict=True)))
    return Graph.from_validated_csr(sparse.csr_array((weights, indices, indptr), shape=(n, n)))


@compile_kernel
def _select_lower_entries(
    csr: CsrArrays, min_weights: FloatArray, start: int, stop: int, counts: IntArray
) -> tuple[IntArray, FloatArray]:
    """Return the lower-triangle entries of rows `start:stop` that exceed either endpoint's element of `min_weights`.

    Write each row's number of them to `counts`.
    """
    indices, weights = np.empty(_MIN_ROW_LENGTH * stop, dtype=np.uint32), np.empty(_MIN_ROW_LENGTH * stop)
    offset, positions = 0, np.empty(stop + 1, dtype=np.uint32)
    for i in range(start, stop):
        row_indices, row_weights = csr.indices[csr.indptr[i] : csr.indptr[i + 1]], csr.weights[csr.indptr[i] :]
        count, length, min_weight = np.uint64(0), np.searchsorted(row_indices, i), min_weights[i]
        for position in range(length):
            positions[count] = position  # avoids an unpredictable branch
            j = np.uint32(position) if length == i else row_indices[position]
            count += np.uint64(row_weights[position] > min(min_weight, min_weights[j]))
        if offset + i > len(weights):
            indices, weights = np.concatenate((indices, indices)), np.concatenate((weights, weights))
        for position in positions[:count]:
            indices[offset], weights[offset] = row_indices[position], row_weights[position]
            offset += 1
        counts[i] = count
    return indices[:offset], weights[:offset]


@compile_kernel
def _mirror_lower_triangle(
    lower_counts: IntArray, lower_indices: IntArray, lower_weights: FloatArray
) -> tuple[IntArray, IntArray, FloatArray]:
    """Return the CSR arrays of the symmetric matrix whose row i has `lower_counts[i]` of the given entries."""
    indptr = np.zeros(len(lower_counts) + 1, dtype=np.int32)
    indptr[1:] = np.cumsum(lower_counts + np.bincount(lower_indices, minlength=len(lower_counts)))
    indices, weights = np.empty(indptr[-1], dtype=np.int32), np.empty(indptr[-1])
    cursors, entry = indptr.astype(np.uint32), np.uint64(0)
    for i in range(len(lower_counts)):
        for _ in range(lower_counts[i]):
            j, weight = lower_indices[entry], lower_weights[entry]
            indices[cursors[i]], weights[cursors[i]] = j, weight
            indices[cursors[j]], weights[cursors[j]] = i, weight
            cursors[i] += 1
            cursors[j] += 1
            entry += np.uint64(1)
    return indptr, indices, weights
