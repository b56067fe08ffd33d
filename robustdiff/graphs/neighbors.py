"""Nearest-neighbor search: exact through scikit-learn, and approximate through faiss's NN-descent.

The exact search expands |x - y|², so the points must be centered, and scaled so that their squares are finite.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
lazy import faiss
lazy from sklearn.neighbors import NearestNeighbors

from robustdiff.graphs.csr import select_entries
from robustdiff.graphs.graph import Graph
from robustdiff.runtime.arrays import Float32Array, FloatArray, IntArray, view_read_only
from robustdiff.runtime.cancellation import raise_if_cancelled
from robustdiff.runtime.jit import compile_fastmath_kernel
from robustdiff.runtime.memory import reserve_memory
from robustdiff.runtime.parallel import CPU_COUNT, map_parallel, split_range, split_work

MAX_EXACT_POINT_COUNT = 50_000
RECALL_SAMPLE_COUNT = 500

# Neighbors queried beyond the last, so that ties in distance are broken by point index.
_EXTRA_NEIGHBOR_COUNT = 8
# scikit-learn uses a tree up to 15 dimensions, where on large inputs it is ten times slower than brute force.
_LARGE_POINT_COUNT = 10_000
_MAX_TREE_DIMENSIONS = 10
# Rows per call, between which cancellation is polled.
_MIN_BRUTE_FORCE_ROWS = 512
_BRUTE_FORCE_OPERATIONS = 2_000_000_000  # multiply-adds
_INDEX_BATCH_ROWS = 20_000
_MAX_RANKED_PAIR_COUNT = 2_000_000  # up to this size, a table keeps its edges so that a change of r only filters them

_TARGET_RECALL = 0.986  # on a sample; the margin over 0.98 is about three standard errors
_EXTRA_CANDIDATE_COUNT = 14  # per point, beyond the neighbors
_CANDIDATE_GROWTH = 1.75
_POINTS_PER_CANDIDATE = 1000  # with more candidates than the point count over this, the exact search is faster
_TREE_COUNT = 12  # random trees that give the first candidates; one round then usually suffices
_MAX_MISS_RATIO = 0.7  # a round that leaves more of the missing neighbors has stalled
_MAX_JOINED_COUNT = 48  # new candidates of a point that one round compares, in each direction
_BYTES_PER_CANDIDATE = 40  # peak memory
_CANDIDATE_COST_NNZ = 50  # the time to rank one candidate, in stored entries
_POINTS_PER_REGION = 1000
_MAX_REGION_COUNT = 256
_DISTANCE_TOLERANCE = 1e-9  # relative


@dataclass(frozen=True)
class NeighborTable:
    """Each point's nearest other points."""

    indices: IntArray
    """Of shape (points, neighbors), nearest first."""
    sample_distances: tuple[FloatArray, FloatArray] | None = None
    """For an approximate search, the found and the true distances of a random sample of rows."""

    def build_graph(self, r: int) -> Graph:
        """Return the graph that joins each point to its first `r` neighbors."""
        n, neighbor_count = self.indices.shape
        if r == neighbor_count or self.indices.size > _MAX_RANKED_PAIR_COUNT:
            return Graph.from_pairs(np.repeat(np.arange(n, dtype=np.int32), r), self.indices[:, :r].ravel(), n)
        edges = self._ranked_edges
        indptr, indices = select_entries(edges.indptr, edges.indices, edges.data, neighbor_count - r)
        matrix = sparse.csr_array((n, n))  # the constructor would copy a short slice of `_unit_weights`
        matrix.data, matrix.indices, matrix.indptr = self._unit_weights[: len(indices)], indices, indptr
        graph = Graph.from_validated_csr(matrix)
        graph.degrees = view_read_only(np.diff(indptr).astype(np.float64))
        return graph

    @cached_property
    def _unit_weights(self) -> FloatArray:
        """The weights that the graphs for all r share."""
        return view_read_only(np.ones(self._ranked_edges.nnz))

    @cached_property
    def _ranked_edges(self) -> sparse.csr_array:
        """The edges for all neighbors, each with the number of values of r whose graph has it."""
        n, neighbor_count = self.indices.shape
        counts = np.tile(np.arange(neighbor_count, 0, -1, dtype=np.int32), n)
        indptr = neighbor_count * np.arange(n + 1, dtype=np.int32)
        matrix = sparse.csr_array((counts, self.indices.ravel(), indptr), shape=(n, n)).sorted_indices()
        return matrix.maximum(matrix.T)

    def compute_recall(self, r: int) -> float | None:
        """Return the fraction of the `r` nearest neighbors that were found, or None if the search was exact."""
        return None if self.sample_distances is None else _compute_recall(*self.sample_distances, r)


def is_search_quadratic(points: FloatArray) -> bool:
    """Return whether `points` has so many rows and columns that the default search is approximate."""
    return len(points) > MAX_EXACT_POINT_COUNT and points.shape[1] > _MAX_TREE_DIMENSIONS


def find_exact_neighbors(points: FloatArray, neighbor_count: int, rows: IntArray | None = None) -> IntArray:
    """Return the `neighbor_count` nearest other points of each of `rows`, by default all. Ties go to lower indices."""
    n, is_large = len(points), len(points) > _LARGE_POINT_COUNT
    rows = np.arange(n) if rows is None else rows
    is_brute_force = is_large and points.shape[1] > _MAX_TREE_DIMENSIONS
    search = NearestNeighbors(
        n_neighbors=min(neighbor_count + 1 + _EXTRA_NEIGHBOR_COUNT, n),
        algorithm="brute" if is_brute_force else "auto",
        n_jobs=CPU_COUNT if is_large else None,
    ).fit(points)
    batch_size = max(_MIN_BRUTE_FORCE_ROWS, _BRUTE_FORCE_OPERATIONS // points.size)
    batch_size = batch_size if points.shape[1] > _MAX_TREE_DIMENSIONS else _INDEX_BATCH_ROWS
    indices = np.empty((len(rows), neighbor_count), dtype=np.int32)
    for batch in split_range(len(rows), 1 + len(rows) // batch_size):
        raise_if_cancelled()
        distances, neighbors = search.kneighbors(points[rows[batch]])
        distances[neighbors == rows[batch, None]] = np.inf
        indices[batch] = np.take_along_axis(neighbors, np.lexsort((neighbors, distances))[:, :neighbor_count], axis=1)
    return indices


def find_approximate_neighbors(points: FloatArray, neighbor_count: int) -> NeighborTable:
    """Return about 99% of each point's `neighbor_count` nearest other points, the same on every run.

    NN-descent (Dong, Charikar and Li 2011) runs until it reaches that recall on one sample of rows, and its recall is
    measured on another. If it stalls, it starts again with more candidates per point, or else the result is exact.
    """
    n, rng = len(points), np.random.default_rng(0)
    samples = rng.choice(n, 2 * RECALL_SAMPLE_COUNT, replace=False)
    true_distances = _compute_distances(points, samples, find_exact_neighbors(points, neighbor_count, samples))
    tuning_rows, test_rows = np.split(samples, 2)
    tuning_distances, test_distances = np.split(true_distances, 2)
    descent, candidate_count = _NeighborDescent(points, rng), neighbor_count + _EXTRA_CANDIDATE_COUNT
    while candidate_count * _POINTS_PER_CANDIDATE <= n:
        with reserve_memory(_BYTES_PER_CANDIDATE * n * candidate_count, "the neighbour search"):
            last_miss_rate = np.inf
            for candidates in descent.iter_candidates(candidate_count):
                neighbors = descent.select_neighbors(candidates, tuning_rows, neighbor_count)
                distances = _compute_distances(points, tuning_rows, neighbors)
                if (recall := _compute_recall(distances, tuning_distances, neighbor_count)) >= _TARGET_RECALL:
                    indices = np.empty((n, neighbor_count), dtype=np.int32)
                    indices[descent.rows] = descent.select_neighbors(candidates, descent.rows, neighbor_count)
                    distances = _compute_distances(points, test_rows, indices[test_rows])
                    return NeighborTable(indices, (distances, test_distances))
                if 1 - recall > _MAX_MISS_RATIO * last_miss_rate:
                    break
                last_miss_rate = 1 - recall
        candidate_count = round(_CANDIDATE_GROWTH * candidate_count)
    return NeighborTable(find_exact_neighbors(points, neighbor_count))


class _NeighborDescent:
    """A float32 copy of the points, in which nearby points are stored together for the CPU cache."""

    def __init__(self, points: FloatArray, rng: np.random.Generator) -> None:
        self._points, (n, dimension) = points, points.shape
        scale = 1 / (max(points.max(), -points.min()) or 1)
        vectors: Float32Array = np.multiply(points, scale, out=np.empty(points.shape, np.float32))
        centers = faiss.IndexFlatL2(dimension)
        centers.add(vectors[rng.choice(n, min(1 + n // _POINTS_PER_REGION, _MAX_REGION_COUNT), replace=False)])
        self.rows: IntArray = np.argsort(centers.search(vectors, 1)[1][:, 0], kind="stable")
        """The point at each position of the copy."""
        self._positions = np.argsort(self.rows)
        self._storage = faiss.IndexFlatL2(dimension)
        for batch in split_range(n, 1 + n // _INDEX_BATCH_ROWS):
            self._storage.add(vectors[self.rows[batch]])

    def iter_candidates(self, candidate_count: int) -> Iterator[IntArray]:
        """Yield the positions of each position's candidates: from random trees, and then after each round."""
        descent = faiss.DeterministicNNDescent()
        descent.K, descent.R, descent.sample = candidate_count, _MAX_JOINED_COUNT, _MAX_JOINED_COUNT
        descent.ntrees = _TREE_COUNT
        raise_if_cancelled()
        descent.init(self._storage)
        while True:
            yield faiss.vector_to_array(descent.ids).reshape(-1, candidate_count)
            raise_if_cancelled()
            descent.round(self._storage)

    def select_neighbors(self, candidates: IntArray, rows: IntArray, neighbor_count: int) -> IntArray:
        """Return the nearest candidates of `rows` by float64 distance, which the float32 products approximate."""
        neighbors = np.empty((len(rows), neighbor_count), dtype=np.int32)
        work = len(rows) * candidates.shape[1] * _CANDIDATE_COST_NNZ

        def select_part(part: slice) -> None:
            others = np.sort(self.rows[candidates[self._positions[rows[part]]]])  # so that ties go to lower indices
            order = np.argsort(_compute_distances(self._points, rows[part], others), kind="stable")
            neighbors[part] = np.take_along_axis(others, order[:, :neighbor_count], axis=1)

        map_parallel(select_part, split_work(len(rows), work), work)
        return neighbors


@compile_fastmath_kernel
def _compute_distances(points: FloatArray, rows: IntArray, neighbors: IntArray) -> FloatArray:
    """Return the distance from each of `rows` to each point in its row of `neighbors`."""
    distances = np.empty(neighbors.shape)
    for index, row in enumerate(rows):
        for column in range(neighbors.shape[1]):
            point, other, total = points[row], points[neighbors[index, column]], 0.0
            for axis in range(len(point)):
                total += (point[axis] - other[axis]) ** 2
            distances[index, column] = np.sqrt(total)
    return distances


def _compute_recall(distances: FloatArray, true_distances: FloatArray, r: int) -> float:
    """Return the fraction of the first `r` found neighbors that are no further than the true `r`-th."""
    return float(np.mean(distances[:, :r] <= true_distances[:, r - 1 : r] * (1 + _DISTANCE_TOLERANCE)))
