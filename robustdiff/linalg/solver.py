"""Linear solver for (L + diag(sink)) Y = source, with optional pinned (Dirichlet) rows.

The stopping rule is componentwise: the estimated error of every score must be small relative to that score, not to the
largest score, because far from the labels scores of 1e-60 still determine the class.
"""

from weakref import WeakKeyDictionary

import numpy as np

from robustdiff.graphs.graph import Graph
from robustdiff.linalg import elimination
from robustdiff.linalg.cg_solver import MIN_TOL, Solution, solve_cg
from robustdiff.linalg.cg_system import CgSystem
from robustdiff.linalg.dense_solver import can_solve_dense, solve_dense
from robustdiff.linalg.ordering import get_graph_for_short_solve, get_ordered_graph
from robustdiff.runtime.arrays import BoolArray, FloatArray

# A solve with at most this many columns and at least this sink over degree is too short to repay a reordering.
_MAX_SHORT_COLUMN_COUNT = 10
_MIN_SHORT_SINK_RATIO = 0.05
# The iteration has failed if an error exceeds this value, and this multiple of the tolerance.
_MAX_ITERATIVE_ERROR = 1e-6
_FAILED_TOL_RATIO = 10

_LAST_SYSTEMS: WeakKeyDictionary[Graph, CgSystem] = WeakKeyDictionary()


class LinearSystem:
    """The matrix L + diag(`sink`) of `graph`, preconditioned once for any number of non-negative sources."""

    def __init__(self, graph: Graph, sink: FloatArray, pinned: BoolArray | None = None) -> None:
        self.graph, self.sink = graph, sink
        self.pinned = np.zeros(len(sink), dtype=bool) if pinned is None else pinned
        self._cg_system: CgSystem | None = None
        self._direct_solution: tuple[FloatArray, FloatArray] | None = None
        """The last source and scores of elimination, which a tighter tolerance would only repeat."""
        self._dense_alpha = None if self.pinned.any() else _find_dense_alpha(graph, sink)

    def solve(self, source: FloatArray, tol: float, initial_guess: FloatArray | None = None) -> Solution:
        """Solve for `source`, of shape (nodes, columns), to the componentwise relative tolerance `tol`.

        Pinned rows take their values from `source`. An infinite `tol` only estimates the error of `initial_guess`.
        """
        if self._dense_alpha:
            dense = solve_dense(self.graph, source, self._dense_alpha, tol, initial_guess)
            if dense.has_converged.all():
                return dense.scores, dense.errors.max(axis=1)
            initial_guess = dense.scores if np.isfinite(dense.scores).all() else None
        self._cg_system = self._cg_system or self._get_cg_system(source.shape[1])
        can_eliminate = self.graph.n_nodes <= elimination.MAX_NODE_COUNT
        if not (can_eliminate and self._cg_system.is_nearly_singular):
            scores, errors = solve_cg(self._cg_system, source, tol, initial_guess)
            # Where one score fails to converge, the error estimates of those that depend on it are unreliable too.
            if not can_eliminate or errors.max() <= max(_MAX_ITERATIVE_ERROR, _FAILED_TOL_RATIO * tol):
                return scores, errors
        if self._direct_solution is None or not np.array_equal(self._direct_solution[0], source):
            scores = elimination.solve_by_elimination(self.graph, self.sink, self.pinned, source)
            self._direct_solution = source.copy(), scores
        return self._direct_solution[1].copy(), np.full(len(source), elimination.RELATIVE_ERROR)

    def _get_cg_system(self, column_count: int) -> CgSystem:
        """Return the graph's last system if it has the same matrix, and otherwise a new one."""
        graph, sink = self.graph, self.sink
        is_short = column_count <= _MAX_SHORT_COLUMN_COUNT and (sink >= _MIN_SHORT_SINK_RATIO * graph.degrees).all()
        ordered = (get_graph_for_short_solve if is_short else get_ordered_graph)(graph)
        system = _LAST_SYSTEMS.get(graph)
        if not (system and system.has_matrix(ordered, sink, self.pinned)):
            system = CgSystem(graph, ordered, sink, self.pinned)
            if system.has_small_factor:
                _LAST_SYSTEMS[graph] = system
        return system


def _find_dense_alpha(graph: Graph, sink: FloatArray) -> float | None:
    """Return α if `sink` is αd and `solve_dense` suits the system, and otherwise None."""
    alpha = float(sink[0] / (graph.degrees[0] or 1))
    is_suitable = can_solve_dense(graph, alpha, is_linear=True)
    return alpha if is_suitable and np.allclose(sink, alpha * graph.degrees, MIN_TOL, 0) else None
