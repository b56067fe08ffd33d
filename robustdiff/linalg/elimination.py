"""Direct solver for the small systems on which iteration fails, such as a narrow kernel's with no sink.

It is Gaussian elimination in which each pivot is a sum of the remaining entries (Grassmann, Taksar and Heyman 1985).
Nothing is subtracted, so every score is accurate for any range of weights. The time is cubic in the node count.
"""

import numpy as np

from robustdiff.graphs.graph import Graph
from robustdiff.linalg.cg import MIN_SCORE
from robustdiff.runtime.arrays import BoolArray, FloatArray
from robustdiff.runtime.cancellation import raise_if_cancelled
from robustdiff.runtime.jit import compile_fastmath_kernel
from robustdiff.runtime.memory import reserve_memory

MAX_NODE_COUNT = 3000
RELATIVE_ERROR = 1e-13
_MIN_ROW_SUM = 1e-20  # a smaller row is scaled up, so that products of small entries do not underflow


def solve_by_elimination(graph: Graph, sink: FloatArray, pinned: BoolArray, source: FloatArray) -> FloatArray:
    """Return the scores of `LinearSystem.solve`."""
    n = graph.n_nodes
    with reserve_memory(16 * n * (n + source.shape[1]), "the direct solver"):
        rows = np.column_stack([graph.adjacency.toarray(), sink, source])
        rows[pinned, :n], rows[pinned, n] = 0, 1
        sums = rows[:, : n + 1].sum(axis=1, keepdims=True)
        rows /= np.where(sums > 0, sums, 1)
        for node in range(n):
            raise_if_cancelled()
            _eliminate_node(rows, node)
        scores = rows[:, n + 1 :].copy()
        for node in reversed(range(n)):
            scores[node] += rows[node, node + 1 : n] @ scores[node + 1 :]
    return np.where(scores >= MIN_SCORE, scores, 0)


@compile_fastmath_kernel
def _eliminate_node(rows: FloatArray, node: int) -> None:
    """Normalize the row of `node`, and substitute it into the later rows. Each has weights, a sink and sources."""
    weight_count, pivot_row = len(rows) - node, rows[node, node + 1 :]  # the count includes the sink
    pivot = pivot_row[:weight_count].sum()
    for j in range(len(pivot_row)):
        pivot_row[j] = pivot_row[j] / pivot if pivot > 0 else 0.0  # a component with no sink has no source
    for i in range(node + 1, len(rows)):
        weight, row = rows[i, node], rows[i, node + 1 :]
        if weight > 0:
            for j in range(len(row)):
                row[j] += weight * pivot_row[j]
            rows[i, i] = 0.0  # a self-loop cancels from both sides of the equation
            if pivot_row[i - node - 1] > 0.5:  # otherwise the row keeps at least half of its sum
                row_sum = row[:weight_count].sum()
                if 0 < row_sum < _MIN_ROW_SUM:
                    for j in range(len(row)):
                        row[j] /= row_sum
