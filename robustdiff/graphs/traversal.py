"""Breadth-first search of a whole graph, cached per graph."""

from typing import NamedTuple

import numpy as np

from robustdiff.graphs.graph import CsrArrays, Graph
from robustdiff.runtime.arrays import IntArray
from robustdiff.runtime.jit import compile_kernel
from robustdiff.runtime.object_cache import cache_per_object


class Traversal(NamedTuple):
    """The result of `traverse_graph`."""

    nodes: IntArray
    """The node indices in the order of their visits."""
    depth: int
    """The largest distance from a search's root, which is at least half of the largest distance in any component."""
    component_count: int


@cache_per_object
def traverse_graph(graph: Graph) -> Traversal:
    """Search from a node with the fewest edges, which tends to be peripheral, and then from each unvisited node."""
    return Traversal(*_search_components(graph.csr, int(np.diff(graph.csr.indptr).argmin())))


@compile_kernel
def _search_components(csr: CsrArrays, root: int) -> tuple[IntArray, int, int]:
    indptr, indices, _ = csr
    n, max_depth, component_count, next_root = len(indptr) - 1, 0, 0, 0
    queue, is_unvisited, visited_count = np.empty(n + 1, dtype=np.uint32), np.ones(n, dtype=np.uint8), np.uint64(0)
    while visited_count < n:
        while not is_unvisited[root]:
            root, next_root = next_root, next_root + 1
        queue[visited_count], is_unvisited[root] = root, 0
        level_start, visited_count, depth = visited_count, visited_count + np.uint64(1), 0
        while level_start < visited_count < n:
            level, level_start = queue[level_start:visited_count], visited_count
            for node in level:
                if visited_count == n:
                    break
                for entry in range(np.uint64(indptr[node]), np.uint64(indptr[node + 1])):
                    queue[visited_count] = neighbor = indices[entry]
                    visited_count += np.uint64(is_unvisited[neighbor])  # avoids an unpredictable branch
                    is_unvisited[neighbor] = 0
            depth += int(level_start < visited_count)
        max_depth, component_count = max(max_depth, depth), component_count + 1
    return queue[:n], max_depth, component_count
