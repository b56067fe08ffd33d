"""Node ordering for the solver. It is independent of the labels and α, so it is cached per graph."""

from dataclasses import dataclass, field
from weakref import WeakSet

import numpy as np

from robustdiff.graphs.graph import CsrArrays, Graph, is_complete
from robustdiff.graphs.traversal import traverse_graph
from robustdiff.linalg.triangular import TriangularMatrix, compact_rows, view_triangles
from robustdiff.runtime.arrays import FloatArray, IntArray
from robustdiff.runtime.jit import compile_kernel
from robustdiff.runtime.memory import reserve_memory
from robustdiff.runtime.object_cache import cache_per_object
from robustdiff.runtime.parallel import map_parallel, split_work

_MIN_NODE_COUNT = 500  # only larger graphs are reordered
_MAX_MEAN_DEGREE = 50  # stored entries per row; only sparser graphs are reordered
_MAX_CACHED_MEAN_DEGREE = 25  # the same for a graph that fits the CPU cache, where the order only saves iterations
_LEVEL_SCHEDULING_NODE_COUNT = 20_000  # larger graphs are also sorted by dependency level
_LEVEL_WINDOW_ROWS = 4096  # that sort stays within windows of this size, which preserves locality
MAX_COMPACTED_NNZ = 16_000_000
"""Only smaller graphs get a copy of each triangle."""
_KERNEL_WEIGHT_RATIO = 1e6  # largest over smallest weight, above which a graph is kernel-like


@dataclass(frozen=True)
class OrderedGraph:
    """A graph with its rows permuted into the solver's order."""

    nodes: IntArray
    """The original node index of each row."""
    rows: IntArray
    """The row of each node."""
    csr: CsrArrays
    upper_starts: IntArray
    """For each row, the offset in `csr` at which its lower-triangle entries end and its upper-triangle ones start."""
    degrees: FloatArray
    weight_range: tuple[float, float]
    """The smallest and the largest weight, unless the graph is complete."""
    is_kernel_like: bool
    """Whether the graph is complete or has a wide range of weights, so that a few edges dominate."""
    depth: float
    """The depth of a breadth-first search, or infinity if it is unknown."""
    _triangles_by_dtype: dict[type[np.floating], list[TriangularMatrix]] = field(default_factory=dict)

    def get_triangles(self, dtype: type[np.floating]) -> list[TriangularMatrix]:
        """Return the lower and upper triangle of `csr`, with weights of `dtype`, or as float64 views if it is large."""
        if dtype not in self._triangles_by_dtype:
            views, nnz = view_triangles(self.csr, self.upper_starts), len(self.csr.weights)
            if nnz > MAX_COMPACTED_NNZ:
                return views
            with reserve_memory(12 * nnz, "the preconditioner"):
                self._triangles_by_dtype[dtype] = map_parallel(
                    lambda view: compact_rows(view, dtype, is_unweighted=self.weight_range == (1, 1)), views, nnz // 10
                )
        return self._triangles_by_dtype[dtype]


_SOLVED_GRAPHS: WeakSet[Graph] = WeakSet()


def count_graph_copies(graph: Graph) -> int:
    """Return the most copies of the CSR arrays of `graph` that its `OrderedGraph` retains."""
    nnz = 2 * graph.n_edges
    return _should_reorder_nodes(graph) + (nnz <= MAX_COMPACTED_NNZ and not is_complete(graph.n_nodes, nnz))


def _should_reorder_nodes(graph: Graph) -> bool:
    """Return whether the solver may permute `graph` for cache locality."""
    # Reordering copies the CSR arrays, a net cost on small or dense graphs.
    max_mean_degree = _MAX_MEAN_DEGREE if graph.n_nodes > _LEVEL_SCHEDULING_NODE_COUNT else _MAX_CACHED_MEAN_DEGREE
    return graph.n_nodes > _MIN_NODE_COUNT and 2 * graph.n_edges < max_mean_degree * graph.n_nodes


@cache_per_object
def get_ordered_graph(graph: Graph) -> OrderedGraph:
    """Return `graph` in the solver's order, computing it on the first call."""
    _SOLVED_GRAPHS.add(graph)
    is_small_kernel = graph.n_nodes <= _LEVEL_SCHEDULING_NODE_COUNT and _is_kernel_like(graph)
    if is_small_kernel or not _should_reorder_nodes(graph):
        return keep_node_order(graph, traverse_graph(graph).depth)
    with reserve_memory(graph.nbytes, "the reordered graph"):
        return _reorder_nodes(graph)


def get_graph_for_short_solve(graph: Graph) -> OrderedGraph:
    """Like `get_ordered_graph`, but a large graph is reordered only at its second use: one short solve costs less."""
    if graph.n_nodes <= _LEVEL_SCHEDULING_NODE_COUNT or graph in _SOLVED_GRAPHS:
        return get_ordered_graph(graph)
    _SOLVED_GRAPHS.add(graph)
    return keep_node_order(graph)


def _is_kernel_like(graph: Graph) -> bool:
    min_weight, max_weight = _find_weight_range(graph)
    return is_complete(graph.n_nodes, 2 * graph.n_edges) or max_weight > _KERNEL_WEIGHT_RATIO * min_weight


@cache_per_object
def _find_weight_range(graph: Graph) -> tuple[float, float]:
    """Return the smallest and the largest weight, or zeros for a complete graph, whose range is never needed."""
    weights = graph.csr.weights
    if is_complete(graph.n_nodes, len(weights)) or not len(weights):
        return 0.0, 0.0
    return float(weights.min()), float(weights.max())


def keep_node_order(graph: Graph, depth: float = np.inf) -> OrderedGraph:
    """Return `graph` as an `OrderedGraph`, without permuting it."""
    nodes = np.arange(graph.n_nodes, dtype=np.uint32)
    return OrderedGraph(
        nodes,
        nodes,
        graph.csr,
        _find_upper_starts(graph.csr),
        graph.degrees,
        _find_weight_range(graph),
        _is_kernel_like(graph),
        depth,
    )


def _reorder_nodes(graph: Graph) -> OrderedGraph:
    n, csr, weights = graph.n_nodes, graph.csr, graph.csr.weights
    # A small bandwidth improves both cache locality and the zero-fill factor.
    nodes = (traversal := traverse_graph(graph)).nodes[::-1].copy()
    if n > _LEVEL_SCHEDULING_NODE_COUNT:
        nodes = nodes[np.sort(_compute_level_keys(csr, nodes)) & 0xFFFFFFFF]
    row_by_node, indptr, upper_starts = np.empty_like(nodes), np.zeros(n + 1, dtype=np.uint32), np.empty_like(nodes)
    row_by_node[nodes] = np.arange(n)
    np.cumsum(np.diff(csr.indptr)[nodes], out=indptr[1:])
    permuted, degrees = CsrArrays(indptr, np.empty_like(csr.indices), np.empty_like(weights)), graph.degrees[nodes]
    map_parallel(
        lambda rows: _permute_rows(csr, nodes, row_by_node, rows.start, rows.stop, permuted, upper_starts),
        split_work(n, len(weights)),
        n,
    )
    for array in (*permuted, degrees):
        array.setflags(write=False)
    return OrderedGraph(
        nodes,
        row_by_node,
        permuted,
        upper_starts,
        degrees,
        _find_weight_range(graph),
        _is_kernel_like(graph),
        traversal.depth,
    )


@compile_kernel
def _compute_level_keys(csr: CsrArrays, nodes: IntArray) -> IntArray:
    """Return sort keys that group mutually independent rows of equal length. The low 32 bits index `nodes`.

    The sort preserves the relative order of every edge's endpoints, so the factor is unchanged, but its triangular
    solves have fewer dependency stalls and branch mispredictions.
    """
    levels, keys = np.full(len(nodes), -1, dtype=np.int32), np.empty(len(nodes), dtype=np.int64)
    base_level = max_level = 0
    for index, node in enumerate(nodes):
        base_level = max_level + 1 if index % _LEVEL_WINDOW_ROWS == 0 else base_level
        level, lower_count = base_level, 0
        neighbors = csr.indices[csr.indptr[node] : csr.indptr[node + 1]]
        for neighbor in neighbors:
            level, lower_count = max(level, levels[neighbor] + 1), lower_count + (levels[neighbor] >= 0)
        upper_count = len(neighbors) - lower_count
        levels[node], max_level = level, max(max_level, level)
        # Levels that overflow 22 bits share one prefix, so those rows keep their input order, which is valid.
        prefix = level << 8 | min(lower_count, 15) << 4 | min(upper_count, 15) if level < 1 << 22 else 1 << 30
        keys[index] = prefix << 32 | index
    return keys


@compile_kernel
def _find_upper_starts(csr: CsrArrays) -> IntArray:
    """Return the offset of each row's first upper-triangle entry. Column indices must be sorted."""
    upper_starts = csr.indptr[:-1].copy()
    for i in range(len(upper_starts)):
        upper_starts[i] += np.searchsorted(csr.indices[csr.indptr[i] : csr.indptr[i + 1]], i)
    return upper_starts


@compile_kernel
def _permute_rows(
    csr: CsrArrays,
    nodes: IntArray,
    row_by_node: IntArray,
    start: int,
    stop: int,
    permuted: CsrArrays,
    upper_starts: IntArray,
) -> None:
    """Fill rows `start:stop` of `permuted` and `upper_starts`, with each row's lower-triangle entries first."""
    for i in range(start, stop):
        front, back = np.int64(permuted.indptr[i]), np.int64(permuted.indptr[i + 1]) - 1
        for entry in range(csr.indptr[nodes[i]], csr.indptr[nodes[i] + 1]):
            j = row_by_node[csr.indices[entry]]
            offset = front if j < i else back
            permuted.indices[offset], permuted.weights[offset] = j, csr.weights[entry]
            front, back = front + (j < i), back - (j > i)
        upper_starts[i] = front
