"""Kernels of the preconditioned conjugate gradient (CG) method, with one class per SIMD lane.

The residual is stored after forward substitution with the factor, which gives it the units of the scores. With the
zero-fill factor, the two triangular solves also yield the matrix product (Eisenstat 1981).

The kernels share three buffers: `work`, of shape (WORK_ARRAY_COUNT, nodes + 1), `scalars`, of shape (SCALAR_COUNT,),
and the `vectors` of the iteration. Those are `work[FIRST_VECTOR:]`, or `FLOAT32_VECTOR_COUNT` arrays of float32 rows.
The scores and their true residual are always float64.
"""

from typing import Any

import numpy as np

from robustdiff.graphs.graph import CsrArrays
from robustdiff.linalg.laplacian import multiply_laplacian, write_laplacian_product
from robustdiff.linalg.preconditioner import Factor
from robustdiff.linalg.simd import (
    SimdArray,
    convert_row,
    flush_small_lanes,
    has_positive_lane,
    load_row,
    make_zero_row,
    select_max,
    select_where_positive,
    store_row,
)
from robustdiff.linalg.triangular import BACKWARD, WEIGHTED, multiply_row, select_flags
from robustdiff.runtime.arrays import FloatArray
from robustdiff.runtime.jit import compile_inline_kernel, compile_kernel

MIN_SCORE = 1e-280
"""Smaller scores are too close to underflow to be accurate, and are returned as zero."""

# Indices into `work`.
SOURCE = 0
SCORES = 1
FIRST_VECTOR = 2
WORK_ARRAY_COUNT = 6

# Indices into `vectors`.
_RESIDUAL = 0
_UPDATE = 1  # the search direction after backward substitution
_DIRECTION = 2
FLOAT32_VECTOR_COUNT = 3
_PRODUCT = 3  # only for the randomized factor

# Indices into `scalars`, which has one value per lane. Every iteration normalizes the residual, because it must
# decrease far below the point at which its square would underflow.
_SQUARED_NORM = 0  # of the residual, weighted by the pivots
_SCALE = 1  # undoes the accumulated normalization
_TARGET_NORM = 2  # to which the residual is normalized
_INVERSE_NORM = 3
_BETA = 4  # coefficient of the previous search direction
SCALAR_COUNT = 5


def compute_residual(
    csr: CsrArrays,
    sink: FloatArray,
    factor: Factor,
    work: SimdArray,
    scalars: SimdArray,
    is_zero_guess: bool,
    noise_levels: FloatArray | None = None,
) -> None:
    """Write the true residual, from which CG's recurrence drifts by rounding error, to `work`.

    With `noise_levels`, a residual of at most `noise_levels[i]` times the score of node i is set to zero,
    so that rounding error in the large scores does not dominate the steps that the small scores need.
    """
    source, residual = work[SOURCE], work[FIRST_VECTOR + _RESIDUAL]
    if not is_zero_guess:
        write_laplacian_product(csr, sink, work[SCORES], residual)
    if noise_levels is not None:
        sources, products, scores = source["lanes"][:-1], residual["lanes"][:-1], work["lanes"][SCORES, :-1]
        np.copyto(products, sources, where=abs(sources - products) <= noise_levels[:, None] * scores)
    _substitute_forward(factor, source, residual, scalars, is_zero_guess)


@compile_kernel
def _substitute_forward(
    factor: Factor, source: SimdArray, residual: SimdArray, scalars: SimdArray, is_zero_guess: bool
) -> None:
    """Replace the matrix product in `residual` by the preconditioned residual."""
    squared_norm, flags = make_zero_row(source), select_flags(factor.lower, source)
    for i in factor.order:
        unscaled = load_row(source, i) + multiply_row(factor.lower, i, residual, flags)
        if not is_zero_guess:
            unscaled = unscaled - load_row(residual, i)
        residual_i = factor.inverse_pivots[i] * unscaled
        store_row(residual, i, residual_i)
        squared_norm = squared_norm + unscaled * residual_i
    store_row(scalars, _SQUARED_NORM, squared_norm)


@compile_kernel
def estimate_errors(factor: Factor, work: SimdArray, errors: FloatArray) -> None:
    """Write each node's largest estimated relative error to `errors`. Call directly after `compute_residual`."""
    scores, residual, correction = work[SCORES], work[FIRST_VECTOR + _RESIDUAL], work[FIRST_VECTOR + _UPDATE]
    flags = select_flags(factor.upper, scores) | BACKWARD
    for i in factor.order[::-1]:
        inflow = multiply_row(factor.upper, i, correction, flags)
        store_row(correction, i, load_row(residual, i) + factor.inverse_pivots[i] * inflow)
    for i in range(len(errors)):
        max_error = 0.0
        for lane in range(len(correction[i].lanes)):
            absolute = abs(correction[i].lanes[lane])
            relative = absolute / scores[i].lanes[lane]
            max_error = max(max_error, 0.0 if absolute <= MIN_SCORE else relative if relative >= 0 else np.inf)
        errors[i] = max_error * factor.error_multiplier


@compile_kernel
def start_iteration(work: SimdArray, vectors: SimdArray, scalars: SimdArray, target_norm: float) -> None:
    """Reset `vectors` and `scalars` to the result of `compute_residual`, scaled to `target_norm`."""
    zeros = make_zero_row(scalars)
    store_row(scalars, _SCALE, 1.0 + zeros)
    store_row(scalars, _TARGET_NORM, target_norm + zeros)
    _update_normalization(scalars)
    store_row(scalars, _SQUARED_NORM, target_norm**2 + zeros)
    inverse_norm, residual = load_row(scalars, _INVERSE_NORM), work[FIRST_VECTOR + _RESIDUAL]
    for i in range(len(residual) - 1):
        store_row(vectors[_RESIDUAL], i, flush_small_lanes(convert_row(inverse_norm * load_row(residual, i), vectors)))
        store_row(vectors[_DIRECTION], i, make_zero_row(vectors))


@compile_kernel
def run_iterations(
    csr: CsrArrays | None,
    sink: FloatArray,
    factor: Factor,
    tol: float,
    scores: SimdArray,
    vectors: SimdArray,
    scalars: SimdArray,
    max_iterations: int,
) -> bool:
    """Run up to `max_iterations` CG iterations, updating `scores`, `vectors` and `scalars`.

    `csr` is None for the zero-fill factor, which implies the matrix; numba then compiles only that case. Return whether
    the last iteration changed every score by less than `tol` times that score.
    """
    flags, min_excess = select_flags(factor.lower, vectors[_UPDATE]), MIN_SCORE + make_zero_row(scalars)
    for _ in range(max_iterations):
        _update_normalization(scalars)
        # Each call is inlined, and constant flags remove a third of the instructions from a short row.
        if csr is not None:
            excess = _run_iteration(csr, sink, factor, tol, scores, vectors, scalars, flags | WEIGHTED)
        elif flags == 0:
            excess = _run_iteration(csr, sink, factor, tol, scores, vectors, scalars, np.int64(0))
        elif flags == WEIGHTED:
            excess = _run_iteration(csr, sink, factor, tol, scores, vectors, scalars, np.int64(WEIGHTED))
        else:
            excess = _run_iteration(csr, sink, factor, tol, scores, vectors, scalars, flags)
        if not has_positive_lane(excess - min_excess):
            return True
        # A converged lane stops, because further steps would only amplify its rounding error.
        store_row(scalars, _SQUARED_NORM, select_where_positive(excess - min_excess, load_row(scalars, _SQUARED_NORM)))
    return False


@compile_inline_kernel
def _run_iteration(
    csr: CsrArrays | None,
    sink: FloatArray,
    factor: Factor,
    tol: float,
    scores: SimdArray,
    vectors: SimdArray,
    scalars: SimdArray,
    flags: int | np.integer,
) -> Any:
    """Run one iteration, and return the maximum over the nodes of |change in score| − `tol` × score.

    With the zero-fill factor that takes two passes, and the forward substitution overwrites the update.
    """
    residual, direction, update = vectors[_RESIDUAL], vectors[_DIRECTION], vectors[_UPDATE]
    pivots, inverse_pivots, eisenstat_diagonal = factor.pivots, factor.inverse_pivots, factor.eisenstat_diagonal
    inverse_norm = convert_row(load_row(scalars, _INVERSE_NORM), vectors)
    beta = convert_row(load_row(scalars, _BETA), vectors)
    curvature, step = make_zero_row(vectors), np.uint64(len(sink))
    while step:
        step -= np.uint64(1)
        i = step if csr is None else np.uint64(factor.order[step])
        direction_i = inverse_norm * load_row(residual, i) + beta * load_row(direction, i)
        store_row(direction, i, direction_i)
        inflow = multiply_row(factor.upper, i, update, flags | BACKWARD)
        update_i = flush_small_lanes(direction_i + inverse_pivots[i] * inflow)
        store_row(update, i, update_i)
        if csr is None:
            remainder = direction_i - eisenstat_diagonal[i] * update_i
            curvature = curvature + pivots[i] * update_i * (direction_i + remainder)

    if csr is not None:
        product = vectors[_PRODUCT]
        multiply_laplacian(csr, sink, update, product)
        for i in factor.order:
            product_i = inverse_pivots[i] * (load_row(product, i) + multiply_row(factor.lower, i, product, flags))
            store_row(product, i, product_i)
            curvature = curvature + pivots[i] * load_row(direction, i) * product_i

    target_norm, exact_curvature = load_row(scalars, _TARGET_NORM), convert_row(curvature, scalars)
    exact_step_size = select_where_positive(exact_curvature, target_norm * target_norm / exact_curvature)
    score_step_size, step_size = exact_step_size * load_row(scalars, _SCALE), convert_row(exact_step_size, vectors)
    squared_norm, step_excess = make_zero_row(vectors), make_zero_row(scores)
    for index in range(len(sink)):
        i = np.uint64(index)
        update_i = load_row(update, i)
        if csr is None:
            remainder = load_row(direction, i) - eisenstat_diagonal[i] * update_i
            remainder = flush_small_lanes(remainder + inverse_pivots[i] * multiply_row(factor.lower, i, update, flags))
            store_row(update, i, remainder)
            product_i = remainder + update_i
        else:
            product_i = load_row(vectors[_PRODUCT], i)
        change = score_step_size * convert_row(update_i, scores)
        score = load_row(scores, i) + change
        store_row(scores, i, score)
        step_excess = select_max(step_excess, select_max(change, 0.0 - change) - tol * score)
        residual_i = inverse_norm * load_row(residual, i) - step_size * product_i
        store_row(residual, i, residual_i)
        squared_norm = squared_norm + pivots[i] * residual_i * residual_i
    store_row(scalars, _SQUARED_NORM, convert_row(squared_norm, scalars))
    return step_excess


@compile_kernel
def _update_normalization(scalars: SimdArray) -> None:
    """Set the coefficients that normalize the residual. A lane stops once its residual is zero."""
    for lane in range(len(scalars[0].lanes)):
        squared_norm = scalars[_SQUARED_NORM].lanes[lane]
        norm = np.sqrt(squared_norm) / scalars[_TARGET_NORM].lanes[lane] if 0 < squared_norm < np.inf else 0.0
        scalars[_INVERSE_NORM].lanes[lane] = 1 / norm if norm else 0.0
        scalars[_BETA].lanes[lane] = norm
        scalars[_SCALE].lanes[lane] *= norm
