"""Preconditioned conjugate gradients with restarts, for one class per SIMD lane.

Each restart computes the true residual in float64 from all edges, and only that residual ends the solve. The iterations
in between can therefore use a cheaper, approximate matrix for as long as the restarts reduce the error.
"""

from functools import reduce

import numpy as np

from robustdiff.linalg import cg
from robustdiff.linalg.cg import MIN_SCORE, SCORES, SOURCE
from robustdiff.linalg.cg_system import CgSystem, Scheme
from robustdiff.linalg.simd import (
    FLOAT32_ROW_DTYPE,
    LANE_COUNTS,
    SimdArray,
    allocate_aligned,
    allocate_simd_arrays,
    map_column_groups,
)
from robustdiff.runtime.arrays import FloatArray, IntArray
from robustdiff.runtime.cancellation import raise_if_cancelled
from robustdiff.runtime.jit import compile_kernel
from robustdiff.runtime.memory import reserve_memory
from robustdiff.runtime.parallel import CPU_COUNT, NNZ_PER_CANCELLATION_CHECK

type Solution = tuple[FloatArray, FloatArray]
"""The scores, of shape (nodes, columns), and each node's largest estimated relative error."""

MIN_TOL = 2e-15
"""The smallest relative error that float64 rounding permits."""
_RESIDUAL_NOISE = 1e-12  # fraction of diagonal × score below which a residual counts as rounding error
_MAX_ITERATIONS = 200  # per restart
_MAX_RANDOMIZED_ITERATIONS = 3000  # per restart of the last resort
# Rounding error may make a tight tolerance unreachable, so after _STRICT_RESTARTS restarts the solver continues, up to
# _MAX_RESTARTS, only while a relative error exceeds _FALLBACK_TOL.
_STRICT_RESTARTS = 4
_MAX_RESTARTS = 16
_FALLBACK_TOL = 1e-5
_TOL_MULTIPLIER = 3  # accepted error over tolerance: the estimate is conservative and a restart is expensive
# The factor by which one restart reduces the error before the approximation of the matrix dominates it.
_ATTAINABLE_REDUCTIONS = frozendict({Scheme.FLOAT32: 3e-7, Scheme.TRUNCATED: 5e-3})
_STALLED_REDUCTION = 0.2  # a restart that leaves more of the error has stalled
_MAX_STALLED_RESTARTS = 2  # of an approximate scheme
_STEP_TO_ERROR_RATIO = 15  # of the last step to the remaining error, per unit of sink over degree
_FLOAT32_NORM = 2.0**50  # of the residual; its square is near the top of the float32 range
_ROW_COST_NNZ = 10  # an iteration's fixed cost per row, in stored entries


def solve_cg(system: CgSystem, source: FloatArray, tol: float, initial_guess: FloatArray | None) -> Solution:
    """Implement `LinearSystem.solve`."""
    rows, scores, nnz = system.ordered.rows, np.empty(source.shape), len(system.ordered.csr.weights)

    def solve_columns(columns: slice) -> FloatArray:
        group = _ColumnGroup(system, source, initial_guess, columns, tol)
        scheme = system.select_approximate_scheme(columns.stop - columns.start)
        if not (scheme and group.run_approximate_restarts(scheme)):
            group.run_exact_restarts()
        _export_columns(group.work[SCORES], rows, columns.start, columns.stop, scores)
        return group.errors

    lane_count = min(source.shape[1] + 1, CPU_COUNT * LANE_COUNTS[-1])
    with reserve_memory(8 * cg.WORK_ARRAY_COUNT * len(rows) * lane_count, "the solver"):
        errors = reduce(np.maximum, map_column_groups(solve_columns, source.shape[1], nnz, len(rows)))
    return scores, errors.take(rows)


class _ColumnGroup:
    """The state of the columns that share a SIMD row. `errors` has each row's largest estimated relative error."""

    def __init__(
        self, system: CgSystem, source: FloatArray, initial_guess: FloatArray | None, columns: slice, tol: float
    ) -> None:
        self._system, self._tol = system, tol
        rows, pinned_rows = system.ordered.rows, np.flatnonzero(system.pinned)
        self.work = work = allocate_simd_arrays(cg.WORK_ARRAY_COUNT, len(rows), columns.stop - columns.start)
        _import_columns(source, rows, columns.start, columns.stop, work[SOURCE])
        if initial_guess is not None:
            _import_columns(initial_guess, rows, columns.start, columns.stop, work[SCORES])
        work[SCORES, pinned_rows] = work[SOURCE, pinned_rows]
        self.errors, self._scalars = np.empty(len(rows)), np.zeros(cg.SCALAR_COUNT, dtype=work.dtype)
        self._is_zero = initial_guess is None and not len(pinned_rows)

    def run_approximate_restarts(self, scheme: Scheme) -> bool:
        """Iterate until the error meets the tolerance or stalls, and return whether it meets it."""
        target_error, stall_count, error = self._get_target_error(scheme), 0, self._measure_error(scheme)
        while self._is_zero or error > _TOL_MULTIPLIER * target_error:
            attainable_error = max(target_error, _ATTAINABLE_REDUCTIONS[scheme] * min(error, 1))
            if stall_count > _MAX_STALLED_RESTARTS or not self._iterate(scheme, attainable_error):
                if not error < 1 or not np.isfinite(self.work["lanes"][SCORES]).all():
                    self.work["lanes"][SCORES:] = 0  # a guess that is far too large slows the exact scheme
                    self._is_zero = True
                return False
            last_error, error = error, self._measure_error(scheme)
            stall_count += not error < _STALLED_REDUCTION * last_error
        return True

    def run_exact_restarts(self) -> None:
        """Iterate until the error meets the tolerance. The randomized factor replaces one that converges slowly."""
        scheme = self._system.exact_scheme
        for restart_count in range(_MAX_RESTARTS + 1):
            target_error, error = self._get_target_error(scheme), self._measure_error(scheme)
            max_error = max(_TOL_MULTIPLIER * target_error, _FALLBACK_TOL * (restart_count >= _STRICT_RESTARTS))
            if (error <= max_error and not self._is_zero) or restart_count == _MAX_RESTARTS:
                return
            if restart_count and error > _FALLBACK_TOL:
                self._compute_residual(scheme, _RESIDUAL_NOISE * (self._system.ordered.degrees + self._system.sink))
            has_converged = self._iterate(scheme, target_error / 4 ** min(restart_count, 2))
            if not has_converged or restart_count == _STRICT_RESTARTS - 2:
                scheme = Scheme.RANDOMIZED

    def _get_target_error(self, scheme: Scheme) -> float:
        return max(self._tol, MIN_TOL * self._system.get_factor(scheme).error_multiplier)

    def _compute_residual(self, scheme: Scheme, noise_levels: FloatArray | None = None) -> None:
        csr, sink, factor = self._system.ordered.csr, self._system.sink, self._system.get_factor(scheme)
        cg.compute_residual(csr, sink, factor, self.work, self._scalars, self._is_zero, noise_levels)

    def _measure_error(self, scheme: Scheme) -> float:
        """Compute the true residual, and return the largest relative error, or infinity for zero scores."""
        self._compute_residual(scheme)
        if self._is_zero:
            return np.inf
        cg.estimate_errors(self._system.get_factor(scheme), self.work, self.errors)
        return float(self.errors.max())

    def _iterate(self, scheme: Scheme, target_error: float) -> bool:
        """Iterate from the true residual, and return whether the steps imply `target_error` within the limit."""
        csr, sink, factor = self._system.get_csr(scheme), self._system.sink, self._system.get_factor(scheme)
        vectors, target_norm, self._is_zero = self.work[cg.FIRST_VECTOR :], 1.0, False
        if scheme is Scheme.FLOAT32:
            vectors = allocate_aligned((cg.FLOAT32_VECTOR_COUNT, self.work.shape[1]), FLOAT32_ROW_DTYPE)
            target_norm = _FLOAT32_NORM
        cg.start_iteration(self.work, vectors, self._scalars, target_norm)
        matrix = None if len(factor.eisenstat_diagonal) else csr
        step_tol, iteration_cost = target_error / factor.error_multiplier, len(csr.weights) + _ROW_COST_NNZ * len(sink)
        if scheme is Scheme.ZERO_FILL:
            step_tol *= 1 + _STEP_TO_ERROR_RATIO * min(self._system.min_sink_ratio, 1)
        batch_size = max(1, min(_MAX_ITERATIONS, NNZ_PER_CANCELLATION_CHECK // iteration_cost))
        for _ in range(0, _MAX_RANDOMIZED_ITERATIONS if scheme is Scheme.RANDOMIZED else _MAX_ITERATIONS, batch_size):
            raise_if_cancelled()
            if cg.run_iterations(matrix, sink, factor, step_tol, self.work[SCORES], vectors, self._scalars, batch_size):
                return True
        return False


@compile_kernel
def _import_columns(values: FloatArray, rows: IntArray, start: int, stop: int, output: SimdArray) -> None:
    """Copy `values[:, start:stop]` to the lanes of `output[rows]`, which are zero."""
    for node in range(len(rows)):
        for lane, column in enumerate(range(start, stop)):
            if values[node, column] != 0:  # a source is sparse, and a scattered store is slow
                output[rows[node]].lanes[lane] = values[node, column]


@compile_kernel
def _export_columns(scores: SimdArray, rows: IntArray, start: int, stop: int, output: FloatArray) -> None:
    """Copy the lanes of `scores[rows]` to `output[:, start:stop]`, replacing values below `MIN_SCORE` by zero."""
    for node in range(len(rows)):
        for lane, column in enumerate(range(start, stop)):
            score = scores[rows[node]].lanes[lane]
            output[node, column] = score if score >= MIN_SCORE else 0.0
