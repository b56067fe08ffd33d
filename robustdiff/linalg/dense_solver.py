"""Solver for dense graphs: minimize ½ yᵀ(L + αD) y − sᵀy + τ dᵀy subject to y ≥ 0, for many columns at once.

With τ = 0 the solution is that of (L + αD) y = s, and with τ = κ/α it is that of push. An iteration relaxes the strong
edges, corrects the mean of each cluster (of the support, if τ > 0), and applies Anderson acceleration. One float32
product, or for a narrow kernel a truncated one, then updates the residual of every column. That residual drifts, so it
is recomputed in float64 from all edges, and only that residual ends the iteration.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from robustdiff.graphs.graph import Graph
from robustdiff.linalg import dense_steps
from robustdiff.linalg.dense_kernel import (
    MIN_SIGNIFICANT_STRENGTH,
    estimate_weak_flow,
    get_dense_kernel,
    limit_blas_threads,
    multiply_float32,
)
from robustdiff.linalg.dense_steps import RESIDUAL, SCORES
from robustdiff.linalg.laplacian import compute_laplacian_product
from robustdiff.linalg.simd import get_row_dtype
from robustdiff.linalg.triangular import TriangularMatrix
from robustdiff.linalg.truncation import get_truncated_graph, is_dense, select_truncation_threshold
from robustdiff.runtime.arrays import BoolArray, Float32Array, FloatArray
from robustdiff.runtime.memory import reserve_memory
from robustdiff.runtime.parallel import map_parallel

_MIN_ALPHA = 1e-4  # below it, the float32 residual drifts too fast
_LANE_COUNT = 5
_MAX_BATCH_COLUMNS = 100  # BLAS is at its peak rate from here on
_MAX_LINEAR_ITERATIONS = 80
_MAX_PUSH_ITERATIONS = 400
_FLOAT32_DRIFT = 1e-8  # error of the updated residual, relative to the change in the scores
_FLOAT64_NOISE = 1e-14  # error of the recomputed residual, relative to the scores
# `estimate_errors` is a bound. It is attained only by a residual along the slowest mode, which the coarse correction
# removes, so without a threshold the bound is multiplied by √α, but by no less than this.
_MIN_BOUND_FACTOR = 0.1
_TOL_MARGIN = 0.5  # fraction of the tolerance to which the updated residual is reduced
_SWEEP_COUNT_FACTOR = 3  # over the square root of the fraction of the flow that the strong edges omit
_MAX_SWEEP_COUNT = 32
# Fraction of the flow outside the strong edges. Below it, unregularized scores span so many orders of magnitude that
# conjugate gradients needs fewer products.
_MIN_LINEAR_WEAK_FRACTION = 0.04
_MIN_SHIFT_WEAK_FRACTION = 0.3  # below it, a row of P is unlike its cluster's
_MAX_SUPPORT_CHANGE = 0.02  # relative, in one iteration
_SEARCH_ERROR_RATIO = 100  # τ changes once the estimated error is below this times its own relative error
_MAX_SEARCH_ERROR = 100
_MIN_SEARCH_LOG_GAP = 1e-7  # τ is final if it is this close to its target, as it is when scores tie
_MIN_THRESHOLD = 1e-250
_PARALLEL_WORK_FACTOR = 4  # converts the node count to the work estimate of map_parallel


class DenseSolution(NamedTuple):
    """The result of `solve_dense`."""

    scores: FloatArray
    errors: FloatArray
    """The estimated relative error of each score."""
    thresholds: FloatArray
    """The τ of each column."""
    has_converged: BoolArray
    """Per column. The caller must solve any other column by a general method."""


def can_solve_dense(graph: Graph, alpha: float, *, is_linear: bool = False) -> bool:
    """Return whether `solve_dense` suits `graph` and `alpha`. `is_linear` means that τ is 0."""
    if alpha < _MIN_ALPHA or not is_dense(graph):
        return False
    return not is_linear or (
        estimate_weak_flow(graph) >= _MIN_LINEAR_WEAK_FRACTION and select_truncation_threshold(graph, alpha) is None
    )


def solve_dense(
    graph: Graph,
    source: FloatArray,
    alpha: float,
    tol: float,
    initial_guess: FloatArray | None = None,
    thresholds: FloatArray | None = None,
    support_bounds: tuple[int, int] | None = None,
) -> DenseSolution:
    """Solve for `source`, of shape (nodes, columns), to the componentwise relative tolerance `tol`.

    `thresholds` gives each column's τ, by default 0. With `support_bounds`, τ is adjusted until the column's
    number of non-zeros is within them.
    """
    thresholds = np.zeros(source.shape[1]) if thresholds is None else thresholds.copy()
    scores = np.zeros(source.shape) if initial_guess is None else np.maximum(initial_guess, 0)
    solution = DenseSolution(scores, np.empty(source.shape), thresholds, np.zeros(len(thresholds), dtype=bool))
    work_bytes = 8 * (dense_steps.WORK_ARRAY_COUNT + 6) * len(source) * min(len(thresholds), _MAX_BATCH_COLUMNS)
    is_linear = not (support_bounds or thresholds.any())
    bound_factor = min(max(math.sqrt(alpha), _MIN_BOUND_FACTOR), 1) if is_linear else 1
    max_bound = max(tol / bound_factor, _FLOAT64_NOISE / min(alpha, 1))
    with limit_blas_threads(), reserve_memory(work_bytes, "the solver"):
        iteration = _DenseIteration(graph, alpha, max_bound, support_bounds, is_linear)
        for start in range(0, len(thresholds), _MAX_BATCH_COLUMNS):
            starts = range(start, min(start + _MAX_BATCH_COLUMNS, len(thresholds)), _LANE_COUNT)
            slices = [slice(first, first + _LANE_COUNT) for first in starts]
            groups = [_ColumnGroup(iteration, source[:, part], scores[:, part], thresholds[part]) for part in slices]
            iteration.solve_groups(groups)
            for part, group in zip(slices, groups, strict=True):
                scores[:, part], solution.errors[:, part] = group.scores, bound_factor * group.errors
                thresholds[part], solution.has_converged[part] = group.thresholds, ~group.is_pending
    return solution


class _DenseIteration:
    """The parameters that all columns share, and the loop that batches their products."""

    def __init__(
        self, graph: Graph, alpha: float, tol: float, support_bounds: tuple[int, int] | None, is_linear: bool
    ) -> None:
        self.graph, self.alpha, self.tol, self.support_bounds = graph, alpha, tol, support_bounds
        self.kernel = kernel = get_dense_kernel(graph)
        if not len(kernel.matrix):
            indptr, indices, weights = get_truncated_graph(graph, MIN_SIGNIFICANT_STRENGTH).csr
            self.significant_edges = TriangularMatrix(indptr[:-1], indptr[1:], indices, weights)
        weak_fraction = max(1 - float(kernel.strong_fractions.mean()), 0)
        sweep_count = min(
            round(_SWEEP_COUNT_FACTOR * math.sqrt((1 + alpha) / (weak_fraction + alpha))), _MAX_SWEEP_COUNT
        )
        # Young's factor for each node's own strong edges, limited so that its oscillation decays within the sweeps.
        young_factors = 2 / (1 + np.sqrt(1 - (kernel.strong_fractions / (1 + alpha)) ** 2))
        relaxation = np.minimum(young_factors, 2 / (1 + 2 / sweep_count))
        coarse_inverse, self._is_linear = np.empty((0, 0)), is_linear
        if self._is_linear:
            coarse_inverse = np.linalg.inv((1 + alpha) * np.eye(len(kernel.coarse_matrix)) - kernel.coarse_matrix)
        self.settings = dense_steps.StepSettings(
            alpha,
            relaxation,
            sweep_count,
            coarse_inverse,
            weak_fraction >= _MIN_SHIFT_WEAK_FRACTION,
            np.sqrt(graph.degrees),
        )

    def solve_groups(self, groups: list[_ColumnGroup]) -> None:
        """Iterate until the float64 residual of every group meets the tolerance, or the iteration limit is reached."""
        remaining_count = _MAX_LINEAR_ITERATIONS if self._is_linear else _MAX_PUSH_ITERATIONS
        while groups:
            self._recompute_residuals(groups)
            active_groups = groups = [group for group in groups if remaining_count and group.is_pending.any()]
            while active_groups and remaining_count:
                self._run_iteration(active_groups)
                active_groups = [group for group in active_groups if group.is_pending.any()]
                remaining_count -= 1

    def _recompute_residuals(self, groups: list[_ColumnGroup]) -> None:
        scores = np.hstack([group.scores for group in groups])
        products = (
            compute_laplacian_product(self.graph, self.alpha * self.graph.degrees, scores) if scores.any() else scores
        )
        for index, group in enumerate(groups):
            group.reset_residual(products[:, index * _LANE_COUNT : (index + 1) * _LANE_COUNT])

    def _run_iteration(self, groups: list[_ColumnGroup]) -> None:
        steps = np.empty((sum(len(group.thresholds) for group in groups), self.graph.n_nodes), dtype=np.float32)
        map_parallel(
            lambda index: groups[index].take_step(steps[index * _LANE_COUNT : (index + 1) * _LANE_COUNT]),
            range(len(groups)),
            _PARALLEL_WORK_FACTOR * steps.size,
        )
        if len(self.kernel.matrix):
            products = multiply_float32(self.kernel, steps)
            for index, group in enumerate(groups):
                group.update_residual(products, index * _LANE_COUNT)
        else:
            map_parallel(_ColumnGroup.update_residual_sparsely, groups, len(self.significant_edges.weights))


@dataclass
class _ThresholdSearch:
    """Secant search for the τ that equals the `target_size`-th largest inflow, s/d + Py, of its own solution."""

    log_threshold: float = math.nan
    log_gap: float = math.nan

    def propose_threshold(self, threshold: float, log_gap: float) -> float:
        """Return the next τ, given that the inflow is exp(`log_gap`) times `threshold`."""
        log_threshold = math.log(threshold)
        # The inflow decreases as τ increases, so the slope is at most −1.
        slope = (log_gap - self.log_gap) / (log_threshold - self.log_threshold or math.nan)
        step = log_gap / (-slope if slope < -1 else 2)
        self.log_threshold, self.log_gap = log_threshold, log_gap
        return max(threshold * math.exp(step), _MIN_THRESHOLD)


class _ColumnGroup:
    """The state of up to `_LANE_COUNT` columns. `scores`, `errors` and `thresholds` are views of its buffers."""

    def __init__(
        self, iteration: _DenseIteration, source: FloatArray, scores: FloatArray, thresholds: FloatArray
    ) -> None:
        self._iteration, self._source, self._step_count = iteration, source, 0
        (n, width), dtype, graph = source.shape, get_row_dtype(_LANE_COUNT), iteration.graph
        self._work = np.zeros((dense_steps.WORK_ARRAY_COUNT, n), dtype=dtype)
        self._scalars, self._errors = np.zeros(dense_steps.SCALAR_COUNT, dtype=dtype), np.empty(n, dtype=dtype)
        self._values = self._scalars["lanes"][:, :width]
        self.scores, self._residual = (self._work["lanes"][index, :, :width] for index in (SCORES, RESIDUAL))
        self.errors, self.thresholds = self._errors["lanes"][:, :width], self._values[dense_steps.THRESHOLD]
        self.scores[:], self.thresholds[:] = scores, thresholds
        self._target_errors, self.is_pending = np.full(width, iteration.tol), np.ones(width, dtype=bool)
        self._searches, self._sizes = {}, np.zeros(width, dtype=int)
        if bounds := iteration.support_bounds:
            # The support's volume is at most sum(s)/τ, and it is empty above max(s/d).
            estimates = source.sum(axis=0) * n / (max(sum(bounds), 1) * graph.volume)
            estimates = np.minimum(estimates, (source / graph.degrees[:, None]).max(axis=0) / 2)
            self.thresholds[:] = np.where(thresholds > 0, thresholds, estimates)
            self._searches = {lane: _ThresholdSearch() for lane in np.flatnonzero(self.thresholds).tolist()}

    def reset_residual(self, products: FloatArray) -> None:
        """Set the residual from the float64 `products`, (L + αD) y, and choose how far to reduce it in float32."""
        tol, alpha = self._iteration.tol, self._iteration.alpha
        self._residual[:] = (self._source - products) / self._iteration.graph.degrees[:, None]
        self._values[dense_steps.HAS_HISTORY] = 0
        self._target_errors[:] = tol
        errors = self._check_convergence()
        self._target_errors = np.maximum(_TOL_MARGIN * tol, np.fmin(errors, 1) * _FLOAT32_DRIFT / min(alpha, 1))

    def update_residual(self, products: Float32Array, first_column: int) -> None:
        dense_steps.update_residual(products, first_column, self._iteration.alpha, self._work, self._scalars)
        self._check_convergence()

    def update_residual_sparsely(self) -> None:
        iteration = self._iteration
        dense_steps.update_residual_sparsely(
            iteration.significant_edges, iteration.graph.degrees, iteration.alpha, self._work
        )
        self._check_convergence()

    def _check_convergence(self) -> FloatArray:
        """Update `errors` and `is_pending`, advance the searches for τ, and return each column's largest error."""
        dense_steps.estimate_errors(self._work, self._scalars, self._iteration.alpha, self._errors)
        errors: FloatArray = np.ascontiguousarray(self.errors.T).max(axis=1)
        if self.thresholds.any():
            last_sizes, self._sizes = self._sizes, np.count_nonzero(np.ascontiguousarray(self.scores.T), axis=1)
            # The iteration is linear only for a fixed support, so after a large change its history misleads.
            is_stale = abs(self._sizes - last_sizes) > _MAX_SUPPORT_CHANGE * self._sizes
            self._values[dense_steps.IS_VALID :, is_stale] = 0
            for lane in self._searches:
                if self._update_threshold(lane, errors[lane]):
                    errors[lane], is_stale[lane] = np.inf, True
            self._values[dense_steps.HAS_HISTORY, is_stale] = 0
        self.is_pending = ~(errors <= self._target_errors)
        return errors

    def _update_threshold(self, lane: int, error: float) -> bool:
        """Change the τ of `lane` if its support is out of bounds and `error` is small, and return whether it did."""
        assert self._iteration.support_bounds
        (min_size, max_size), threshold = self._iteration.support_bounds, self.thresholds[lane]
        if error > _MAX_SEARCH_ERROR or min_size <= self._sizes[lane] <= max_size:
            return False
        inflows = self._residual[:, lane] + (1 + self._iteration.alpha) * self.scores[:, lane]
        index = len(inflows) - max(1, min((min_size + max_size) // 2, len(inflows) - 1))
        closest_inflows = np.partition(inflows, (index - 1, index))[index - 1 : index + 1]  # outside and inside
        log_gap = math.log(max(closest_inflows.mean(), _MIN_THRESHOLD)) - math.log(threshold)
        if abs(log_gap) < _MIN_SEARCH_LOG_GAP or error > _SEARCH_ERROR_RATIO * abs(log_gap):
            return False
        self.thresholds[lane] = self._searches[lane].propose_threshold(threshold, log_gap)
        return True

    def take_step(self, scaled_steps: Float32Array) -> None:
        """Advance the scores of the pending columns, and write their change to `scaled_steps`."""
        kernel, settings = self._iteration.kernel, self._iteration.settings
        self._values[dense_steps.IS_ACTIVE] = self.is_pending
        dense_steps.take_step(kernel, settings, self._step_count, self._work, self._scalars, scaled_steps)
        self._step_count += 1
