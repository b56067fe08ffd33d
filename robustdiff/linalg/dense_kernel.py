"""The transition matrix P = D⁻¹A of a dense graph, in the three forms that `dense_solver` iterates on.

All of P is held in float32, for dense products, unless so few entries are significant that a sparse product is
faster. Its largest entries are also held as a sparse matrix, and its sums over clusters of nodes as a coarse matrix.
None depends on the labels or α, so they are cached per graph.
"""

import math
import threading
from collections.abc import Generator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

from robustdiff.graphs.graph import CsrArrays, Graph, is_complete
from robustdiff.linalg.triangular import TriangularMatrix, compact_rows
from robustdiff.linalg.truncation import sample_edges
from robustdiff.runtime.arrays import Float32Array, FloatArray, IntArray
from robustdiff.runtime.jit import compile_fastmath_kernel, compile_kernel
from robustdiff.runtime.memory import reserve_memory
from robustdiff.runtime.object_cache import cache_per_object
from robustdiff.runtime.parallel import map_parallel, split_work

# Both factors of a float32 product are scaled to at most 2⁶⁰, and their small entries are flushed to zero. Products
# then use the whole float32 range, and are never subnormal, which would slow BLAS.
FLOAT32_SCALE = 2.0**60
MIN_FLOAT32_FACTOR = 2.0**-85
_MIN_FLOAT32_ENTRY = 2.0**-40

MIN_SIGNIFICANT_STRENGTH = 1e-8
"""The weaker edges of a row sum to about as much as the rounding error of a float32 product."""
_STRONG_EDGES_PER_NODE = 16  # the mean
_MAX_STRONG_EDGES_PER_NODE = 64
_MIN_STRONG_PROBABILITY = 1e-4
_MAX_SIGNIFICANT_FRACTION = 0.15  # of the stored entries, for sparse products
_CLUSTER_COUNT_FACTOR = 3  # times the square root of the node count
_MAX_UNPACKED_COLUMN_COUNT = 20  # up to this many columns, BLAS spends more time packing the matrix than it saves
_BLAS_SPEEDUP = 30  # multiply-adds of a BLAS product in the time of one stored entry of a sparse kernel


class DenseKernel(NamedTuple):
    """The cached forms of a graph's transition matrix P."""

    matrix: Float32Array
    """P times `FLOAT32_SCALE`; it has no rows if the edges above `MIN_SIGNIFICANT_STRENGTH` replace it."""
    strong_edges: TriangularMatrix
    """The entries of P that are large in either direction."""
    strong_fractions: FloatArray
    """The row sums of `strong_edges`."""
    clusters: IntArray
    """The cluster index of each node."""
    cluster_fractions: FloatArray
    """Each node's fraction of its cluster's volume."""
    cluster_rows: FloatArray
    """The mean row of P in each cluster, weighted by degree, with shape (clusters, nodes)."""
    coarse_matrix: FloatArray
    """The transition matrix between clusters."""


def estimate_kernel_bytes(graph: Graph) -> int:
    """Return the size of the `DenseKernel` of `graph`."""
    n = graph.n_nodes
    return n * (4 * n + 8 * _count_clusters(n) + 12 * _MAX_STRONG_EDGES_PER_NODE)


def _count_clusters(node_count: int) -> int:
    return _CLUSTER_COUNT_FACTOR * math.isqrt(node_count) // 4 * 4  # rows are multiplied four at a time


@cache_per_object
def get_dense_kernel(graph: Graph) -> DenseKernel:
    """Return the `DenseKernel` of a graph for which `is_dense` holds, computing it on the first call."""
    n, csr, degrees, cluster_count = graph.n_nodes, graph.csr, graph.degrees, _count_clusters(graph.n_nodes)
    clusters = _assign_clusters(csr, np.linspace(0, n - 1, cluster_count).astype(np.int64))
    nodes = np.argsort(clusters, kind="stable")
    offsets = np.searchsorted(clusters[nodes], np.arange(cluster_count + 1))
    starts, capacity = _MAX_STRONG_EDGES_PER_NODE * np.arange(n, dtype=np.uint32), _MAX_STRONG_EDGES_PER_NODE * n
    thresholds = _find_strong_threshold(graph) * degrees
    is_truncated = sample_edges(graph).compute_strong_fraction(MIN_SIGNIFICANT_STRENGTH) < _MAX_SIGNIFICANT_FRACTION
    with reserve_memory(estimate_kernel_bytes(graph), "the float32 kernel"):
        kernel = DenseKernel(
            np.empty((0 if is_truncated else n, n), dtype=np.float32),
            TriangularMatrix(starts, starts.copy(), np.empty(capacity, dtype=np.uint32), np.empty(capacity)),
            np.empty(n),
            clusters,
            degrees / np.bincount(clusters, degrees)[clusters],
            np.empty((cluster_count, n)),
            np.zeros((cluster_count, cluster_count)),
        )
        map_parallel(
            lambda part: _fill_clusters(csr, degrees, thresholds, nodes, offsets, part.start, part.stop, kernel),
            split_work(cluster_count, n * n),
            n * n,
        )
    return kernel._replace(strong_edges=compact_rows(kernel.strong_edges))


@cache_per_object
def estimate_weak_flow(graph: Graph) -> float:
    """Estimate the mean probability that a step follows none of `DenseKernel.strong_edges`."""
    return sample_edges(graph).compute_weak_flow(_find_strong_threshold(graph))


def _find_strong_threshold(graph: Graph) -> float:
    return max(sample_edges(graph).find_threshold(_STRONG_EDGES_PER_NODE), _MIN_STRONG_PROBABILITY)


@compile_kernel
def _assign_clusters(csr: CsrArrays, centers: IntArray) -> IntArray:
    """Return, for each node, the index of the element of `centers` to which it has the heaviest edge."""
    clusters, max_weights = np.zeros(len(csr.indptr) - 1, dtype=np.uint32), np.zeros(len(csr.indptr) - 1)
    for cluster, center in enumerate(centers):
        clusters[center], max_weights[center] = cluster, np.inf
        for entry in range(csr.indptr[center], csr.indptr[center + 1]):
            if csr.weights[entry] > max_weights[csr.indices[entry]]:
                clusters[csr.indices[entry]], max_weights[csr.indices[entry]] = cluster, csr.weights[entry]
    return clusters


@compile_fastmath_kernel
def _fill_clusters(
    csr: CsrArrays,
    degrees: FloatArray,
    thresholds: FloatArray,
    nodes: IntArray,
    offsets: IntArray,
    start: int,
    stop: int,
    kernel: DenseKernel,
) -> None:
    """Fill `kernel` for clusters `start:stop`. Cluster c has the nodes `nodes[offsets[c]:offsets[c + 1]]`."""
    n = len(degrees)
    row, is_strong = np.empty(n), np.zeros((n + 7) // 8 * 8, dtype=np.uint8)
    unused_row = np.empty(n, dtype=np.float32)
    for cluster in range(start, stop):
        cluster_row = kernel.cluster_rows[cluster]
        cluster_row[:] = 0.0
        for i in nodes[offsets[cluster] : offsets[cluster + 1]]:
            _expand_row(csr, i, row)
            inverse_degree, output = 1 / degrees[i], kernel.matrix[i] if len(kernel.matrix) else unused_row
            scale, min_weight = FLOAT32_SCALE / degrees[i], _MIN_FLOAT32_ENTRY / FLOAT32_SCALE * degrees[i]
            fraction, threshold, strong_count = kernel.cluster_fractions[i] / degrees[i], thresholds[i], 0
            for j in range(n):
                output[j] = scale * row[j] if row[j] > min_weight else 0.0
                cluster_row[j] += fraction * row[j]
            for j in range(n):
                is_strong[j] = row[j] > min(threshold, thresholds[j])
                strong_count += is_strong[j]
            while strong_count > _MAX_STRONG_EDGES_PER_NODE:  # a hub keeps its heaviest edges
                strong_count = 0
                for j in range(n):
                    is_strong[j] = row[j] > threshold
                    strong_count += is_strong[j]
                threshold *= 2
            kernel.strong_fractions[i] = _store_strong_edges(row, inverse_degree, is_strong, i, kernel.strong_edges)
        for j in range(n):
            kernel.coarse_matrix[cluster, kernel.clusters[j]] += cluster_row[j]


@compile_kernel
def _expand_row(csr: CsrArrays, i: int, row: FloatArray) -> None:
    """Write row `i` of `csr` to the dense array `row`."""
    indices, weights = csr.indices[csr.indptr[i] : csr.indptr[i + 1]], csr.weights[csr.indptr[i] : csr.indptr[i + 1]]
    if is_complete(len(row), len(csr.weights)):  # two contiguous copies
        for j in range(i):
            row[j] = weights[j]
        row[i], source, target = 0.0, weights[i:], row[i + 1 :]
        for j in range(len(source)):
            target[j] = source[j]
    else:
        row[:] = 0.0
        for entry in range(len(indices)):
            row[indices[entry]] = weights[entry]


@compile_kernel
def _store_strong_edges(row: FloatArray, scale: float, is_strong: IntArray, i: int, edges: TriangularMatrix) -> float:
    """Append `scale` × `row[is_strong]` to row `i` of `edges`, and return its sum."""
    total, words = 0.0, is_strong.view(np.uint64)  # skips 8 weak edges at a time
    for word in range(len(words)):
        if words[word]:
            for j in range(8 * word, 8 * word + 8):
                if is_strong[j]:
                    edges.indices[edges.stops[i]], edges.weights[edges.stops[i]] = j, scale * row[j]
                    edges.stops[i] += 1
                    total += scale * row[j]
    return total


def multiply_float32(kernel: DenseKernel, vectors: Float32Array) -> Float32Array:
    """Return `kernel.matrix` times each row of `vectors`, as columns. Call it within `limit_blas_threads`."""
    products = np.empty((vectors.shape[1], len(vectors)), dtype=np.float32)

    def multiply_rows(rows: slice) -> None:
        if len(vectors) > _MAX_UNPACKED_COLUMN_COUNT:
            np.matmul(kernel.matrix[rows], vectors.T, out=products[rows])
        else:
            _multiply_few_vectors(kernel.matrix[rows], vectors, products[rows])

    work = kernel.matrix.size * len(vectors) // _BLAS_SPEEDUP
    map_parallel(multiply_rows, split_work(len(products), work), work)
    return products


@compile_fastmath_kernel
def _multiply_few_vectors(matrix: Float32Array, vectors: Float32Array, products: Float32Array) -> None:
    """Write `matrix` times `vectors.T` to `products`, by blocks of 5 rows and 2 vectors, which fit the registers."""
    last_row, last_column = len(matrix) - 1, len(vectors) - 1
    for a in range(0, len(matrix), 5):
        b, c, d, e = min(a + 1, last_row), min(a + 2, last_row), min(a + 3, last_row), min(a + 4, last_row)
        for x in range(0, len(vectors), 2):
            y = min(x + 1, last_column)
            ax = bx = cx = dx = ex = ay = by = cy = dy = ey = np.float32(0)
            for j in range(matrix.shape[1]):
                x_j, y_j = vectors[x, j], vectors[y, j]
                ax, ay = ax + matrix[a, j] * x_j, ay + matrix[a, j] * y_j
                bx, by = bx + matrix[b, j] * x_j, by + matrix[b, j] * y_j
                cx, cy = cx + matrix[c, j] * x_j, cy + matrix[c, j] * y_j
                dx, dy = dx + matrix[d, j] * x_j, dy + matrix[d, j] * y_j
                ex, ey = ex + matrix[e, j] * x_j, ey + matrix[e, j] * y_j
            products[a, x], products[b, x], products[c, x], products[d, x], products[e, x] = ax, bx, cx, dx, ex
            products[a, y], products[b, y], products[c, y], products[d, y], products[e, y] = ay, by, cy, dy, ey


class _BlasLimit:
    """Reference count of the threads that need single-threaded BLAS, which is a process-wide setting."""

    lock, holder_count, stack = threading.Lock(), 0, ExitStack()


_get_threadpool_controller = cache(ThreadpoolController)


@contextmanager
def limit_blas_threads() -> Generator[None]:
    """Make BLAS single-threaded. Its own threads busy-wait, which is slow whenever another task shares the CPUs."""
    with _BlasLimit.lock:
        if not _BlasLimit.holder_count:
            _BlasLimit.stack.enter_context(_get_threadpool_controller().limit(limits=1, user_api="blas"))
        _BlasLimit.holder_count += 1
    try:
        yield
    finally:
        with _BlasLimit.lock:
            _BlasLimit.holder_count -= 1
            if not _BlasLimit.holder_count:
                _BlasLimit.stack.close()
