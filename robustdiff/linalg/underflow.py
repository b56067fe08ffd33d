"""Recovery of the scores that underflow far from every source, as on a long path."""

import numpy as np
from scipy import sparse

from robustdiff.graphs.graph import Graph
from robustdiff.linalg.cg_solver import Solution
from robustdiff.linalg.solver import LinearSystem
from robustdiff.runtime.arrays import BoolArray, FloatArray, IntArray

# A row whose sum is below 2 to this power, about 1e-240, is solved again. That is 1e40 times the solver's `MIN_SCORE`.
_MIN_EXPONENT = -797


def rescale_underflowed_rows(system: LinearSystem, solution: Solution, tol: float) -> tuple[Solution, IntArray | None]:
    """Return `solution` of `system` with each underflowed row solved again and scaled to about 1e-240, and exponents.

    The true scores are `np.ldexp(scores, exponents[:, None])`, so the ratios within each row are true. The exponents
    are None if no row has underflowed. A row that no source reaches stays zero.
    """
    scores, errors = solution
    if scores.min(initial=np.inf) >= 2.0**_MIN_EXPONENT:  # ten times faster than the row sums
        return solution, None
    is_pending = (np.einsum("ij->i", scores) < 2.0**_MIN_EXPONENT) & ~system.pinned
    exponents = None
    while is_pending.any():
        nodes = np.flatnonzero(is_pending)
        rows = system.graph.adjacency[nodes]
        if is_pending[rows.indices].all():
            break
        if exponents is None:
            scores, errors, exponents = scores.copy(), errors.copy(), np.zeros(len(scores), dtype=np.int64)
        source, source_exponent, outflows = _compute_inflow(rows, is_pending, scores, exponents)
        if not source.any():
            break
        subgraph = Graph.from_validated_csr(rows[:, nodes].sorted_indices())
        new_scores, new_errors = LinearSystem(subgraph, system.sink[nodes] + outflows).solve(source, tol)
        sums = new_scores.sum(axis=1)
        if not (is_solved := sums >= 2.0**_MIN_EXPONENT).any():
            break
        nodes, shifts = nodes[is_solved], _MIN_EXPONENT - np.frexp(sums[is_solved])[1]
        scores[nodes], exponents[nodes] = np.ldexp(new_scores[is_solved], shifts[:, None]), source_exponent - shifts
        errors[nodes], is_pending[nodes] = (
            new_errors[is_solved] + errors[rows.indices[~is_pending[rows.indices]]].max(),
            False,
        )
    return (scores, errors), exponents


def _compute_inflow(
    rows: sparse.csr_array, is_pending: BoolArray, scores: FloatArray, exponents: IntArray
) -> tuple[FloatArray, int, FloatArray]:
    """Return the flow from solved nodes into `rows` over 2 ** exponent, that exponent, and those edges' weight."""
    edges = rows.tocoo()
    is_boundary = ~is_pending[edges.col]
    targets, neighbors, weights = edges.row[is_boundary], edges.col[is_boundary], edges.data[is_boundary]
    sums, score_exponents = np.frexp(scores[neighbors].sum(axis=1))
    edge_exponents = score_exponents + exponents[neighbors]
    # The largest inflow per unit of degree bounds the scores.
    log_inflows = np.log2(weights) - np.log2(rows.sum(axis=1)[targets]) + edge_exponents
    exponent = int(log_inflows[sums > 0].max(initial=log_inflows.min()))
    flows = np.ldexp(weights * (sums > 0), edge_exponents - exponent)[:, None] * np.ldexp(
        scores[neighbors], -score_exponents[:, None]
    )
    source = np.zeros((rows.shape[0], scores.shape[1]))
    np.add.at(source, targets, flows)
    return source, exponent, np.bincount(targets, weights, rows.shape[0])
