"""Kernels of one iteration of `dense_solver`, with one column per SIMD lane.

They share two buffers: `work`, of shape (WORK_ARRAY_COUNT, nodes), and `scalars`, of shape (SCALAR_COUNT,). Every
equation is divided by its node's degree, so the residual is s/d + Py − (1 + α)y, and the threshold τ = κ/α is a scalar.
"""

from typing import NamedTuple

import numpy as np

from robustdiff.linalg.dense_kernel import FLOAT32_SCALE, MIN_FLOAT32_FACTOR, DenseKernel
from robustdiff.linalg.simd import (
    SimdArray,
    load_row,
    make_zero_row,
    select_max,
    select_where_positive,
    store_row,
)
from robustdiff.linalg.triangular import WEIGHTED, TriangularMatrix, multiply_row
from robustdiff.runtime.arrays import Float32Array, FloatArray
from robustdiff.runtime.jit import compile_kernel

HISTORY_LENGTH = 8  # iterations that Anderson acceleration combines

# Indices into `work`.
SCORES = 0
RESIDUAL = 1
_CORRECTION = 2  # the change in the scores before acceleration
_LAST_CORRECTION = 3
_STEP = 4  # the change in the scores after acceleration
_SCRATCH = 5
_SUPPORT = 6
_CORRECTION_HISTORY = 7  # differences between consecutive corrections
_SCORE_HISTORY = _CORRECTION_HISTORY + HISTORY_LENGTH  # differences between consecutive corrected scores
WORK_ARRAY_COUNT = _SCORE_HISTORY + HISTORY_LENGTH

# Indices into `scalars`, which has one value per lane.
THRESHOLD = 0
IS_ACTIVE = 1  # 0 freezes the scores
HAS_HISTORY = 2  # 0 if the last iteration was on another problem, or there was none
_MAX_STEP = 3
_COEFFICIENTS = 4  # of the history
IS_VALID = _COEFFICIENTS + HISTORY_LENGTH  # 0 excludes an element of the history
SCALAR_COUNT = IS_VALID + HISTORY_LENGTH

_THRESHOLD_TOL_FRACTION = 1e-2  # absolute tolerance, as a fraction of the relative tolerance times the threshold
_THRESHOLD_NOISE = 1e-14  # rounding error of a residual, relative to the threshold
_MIN_SCALE = 1e-300  # avoids division by zero
_GRAM_REGULARIZATION = 1e-10


class StepSettings(NamedTuple):
    """The parameters of `take_step` that depend on α."""

    alpha: float
    relaxation: FloatArray
    """Each node's over-relaxation factor."""
    sweep_count: int
    coarse_inverse: FloatArray
    """The inverse of (1 + α)I − `DenseKernel.coarse_matrix`; empty for no coarse correction."""
    should_shift_support: bool
    norm_weights: FloatArray
    """Each node's weight in the norm that the acceleration minimizes."""


@compile_kernel
def estimate_errors(work: SimdArray, scalars: SimdArray, alpha: float, errors: SimdArray) -> None:
    """Write each score's estimated relative error to `errors`. A residual of δ changes the scores by at most δ/α."""
    thresholds = load_row(scalars, THRESHOLD)
    min_scale = _MIN_SCALE + _THRESHOLD_TOL_FRACTION * min(alpha, 1.0) * thresholds
    for i in range(len(errors)):
        score, excess = load_row(work[SCORES], i), load_row(work[RESIDUAL], i) - thresholds
        violation = select_max(excess, select_where_positive(score, 0.0 - excess)) - _THRESHOLD_NOISE * thresholds
        store_row(errors, i, select_max(0.0, violation) / (alpha * score + min_scale))


@compile_kernel
def take_step(
    kernel: DenseKernel,
    settings: StepSettings,
    step_count: int,
    work: SimdArray,
    scalars: SimdArray,
    scaled_steps: Float32Array,
) -> None:
    """Advance the scores, and write their change to `scaled_steps`, of shape (columns, nodes)."""
    _relax_strong_edges(kernel, settings, work, scalars)
    if len(settings.coarse_inverse):
        _add_coarse_correction(kernel, settings, work)
    elif settings.should_shift_support:
        _add_support_shift(kernel, settings, work, scalars)
    history_length = min(step_count, HISTORY_LENGTH)
    _record_history((step_count - 1) % HISTORY_LENGTH, work, scalars)
    _compute_coefficients(settings.norm_weights, history_length, work, scalars)
    scores, steps, is_active = work[SCORES], work[_STEP], load_row(scalars, IS_ACTIVE)
    max_step = _MIN_SCALE + make_zero_row(scores)
    for i in range(len(scores)):
        score, step = load_row(scores, i), load_row(work[_CORRECTION], i)
        corrected = score + step
        for index in range(history_length):
            step = step - load_row(scalars, _COEFFICIENTS + index) * load_row(work[_SCORE_HISTORY + index], i)
        # A score that the correction sets to zero is exactly zero, whatever the history adds.
        step = is_active * (select_where_positive(corrected, select_max(0.0, score + step)) - score)
        store_row(steps, i, step)
        store_row(scores, i, score + step)
        max_step = select_max(max_step, select_max(step, 0.0 - step))
    store_row(scalars, _MAX_STEP, max_step)
    for lane in range(len(scaled_steps)):
        scale = 1 / scalars[_MAX_STEP].lanes[lane]
        for i in range(len(scores)):
            value = steps[i].lanes[lane] * scale * FLOAT32_SCALE
            scaled_steps[lane, i] = value if abs(value) > MIN_FLOAT32_FACTOR else 0.0


@compile_kernel
def _relax_strong_edges(kernel: DenseKernel, settings: StepSettings, work: SimdArray, scalars: SimdArray) -> None:
    """Compute the correction by projected over-relaxation on the strong edges, with the other edges' flow fixed."""
    scores, residual, correction, relaxation = work[SCORES], work[RESIDUAL], work[_CORRECTION], settings.relaxation
    thresholds, edges, beta = load_row(scalars, THRESHOLD), kernel.strong_edges, 1 / (1 + settings.alpha)
    for i in range(len(scores)):
        store_row(correction, i, make_zero_row(scores))
    for _ in range(settings.sweep_count):
        for i in range(len(scores)):
            excess = load_row(residual, i) - thresholds + multiply_row(edges, i, correction, WEIGHTED)
            relaxed = (1 - relaxation[i]) * load_row(correction, i) + relaxation[i] * beta * excess
            store_row(correction, i, select_max(relaxed, 0.0 - load_row(scores, i)))


@compile_kernel
def _add_coarse_correction(kernel: DenseKernel, settings: StepSettings, work: SimdArray) -> None:
    """Add a constant per cluster to the correction, so that it leaves each cluster a mean residual of zero."""
    residual, correction, clusters = work[RESIDUAL], work[_CORRECTION], kernel.clusters
    coarse_residual, coarse_correction = work[_SCRATCH], work[_SCRATCH, len(settings.coarse_inverse) :]
    _multiply_dense(kernel.cluster_rows, correction, coarse_residual)
    for i in range(len(clusters)):
        value = load_row(residual, i) - (1 + settings.alpha) * load_row(correction, i)
        store_row(
            coarse_residual, clusters[i], load_row(coarse_residual, clusters[i]) + kernel.cluster_fractions[i] * value
        )
    _multiply_dense(settings.coarse_inverse, coarse_residual, coarse_correction)
    for i in range(len(clusters)):
        store_row(correction, i, load_row(correction, i) + load_row(coarse_correction, clusters[i]))


@compile_kernel
def _add_support_shift(kernel: DenseKernel, settings: StepSettings, work: SimdArray, scalars: SimdArray) -> None:
    """Add one constant to the correction on the support, so that it leaves the support a mean excess of about zero.

    This is the slowest mode when the support covers most of the graph. Each row of P is replaced by its cluster's.
    """
    scores, correction, support = work[SCORES], work[_CORRECTION], work[_SUPPORT]
    inflows, support_fractions = work[_SCRATCH], work[_SCRATCH, len(kernel.cluster_rows) :]
    zeros, thresholds = make_zero_row(scores), load_row(scalars, THRESHOLD)
    for i in range(len(scores)):
        store_row(support, i, select_where_positive(load_row(scores, i) + load_row(correction, i), 1.0 + zeros))
    _multiply_dense(kernel.cluster_rows, correction, inflows)
    _multiply_dense(kernel.cluster_rows, support, support_fractions)
    total_excess, curvature = zeros, _MIN_SCALE + zeros
    for i in range(len(scores)):
        weight, cluster = settings.norm_weights[i] ** 2 * load_row(support, i), kernel.clusters[i]
        excess = load_row(work[RESIDUAL], i) - thresholds - (1 + settings.alpha) * load_row(correction, i)
        total_excess = total_excess + weight * (excess + load_row(inflows, cluster))
        curvature = curvature + weight * (1 + settings.alpha - load_row(support_fractions, cluster))
    shift = total_excess / curvature
    for i in range(len(scores)):
        store_row(
            correction, i, select_max(load_row(correction, i) + shift * load_row(support, i), 0.0 - load_row(scores, i))
        )


@compile_kernel
def _multiply_dense(matrix: FloatArray, values: SimdArray, product: SimdArray) -> None:
    """Write `matrix` times `values` to `product`. The row count of `matrix` must be a multiple of 4."""
    for i in range(0, len(matrix), 4):  # four accumulators, so that additions pipeline
        row_a, row_b, row_c, row_d = matrix[i], matrix[i + 1], matrix[i + 2], matrix[i + 3]
        sum_a = sum_b = sum_c = sum_d = make_zero_row(values)
        for j in range(len(row_a)):
            value = load_row(values, j)
            sum_a, sum_b = sum_a + row_a[j] * value, sum_b + row_b[j] * value
            sum_c, sum_d = sum_c + row_c[j] * value, sum_d + row_d[j] * value
        store_row(product, i, sum_a)
        store_row(product, i + 1, sum_b)
        store_row(product, i + 2, sum_c)
        store_row(product, i + 3, sum_d)


@compile_kernel
def _record_history(index: int, work: SimdArray, scalars: SimdArray) -> None:
    """Store the differences from the last iteration as element `index` of the history."""
    correction = work[_CORRECTION]
    for i in range(len(correction)):
        difference = load_row(correction, i) - load_row(work[_LAST_CORRECTION], i)
        store_row(work[_CORRECTION_HISTORY + index], i, difference)
        store_row(work[_SCORE_HISTORY + index], i, difference + load_row(work[_STEP], i))
        store_row(work[_LAST_CORRECTION], i, load_row(correction, i))
    store_row(scalars, IS_VALID + index, load_row(scalars, HAS_HISTORY))
    store_row(scalars, HAS_HISTORY, 1.0 + make_zero_row(scalars))


@compile_kernel
def _compute_coefficients(norm_weights: FloatArray, history_length: int, work: SimdArray, scalars: SimdArray) -> None:
    """Find the combination of the correction history that is closest to the correction, by the normal equations."""
    size, zeros = history_length + 1, make_zero_row(scalars)  # the correction is the last of `size` vectors
    gram, weighted = work[_SCRATCH, : size * size], work[_SCRATCH, size * size :]
    for index in range(len(gram)):
        store_row(gram, index, zeros)
    for i in range(work.shape[1]):
        correction = load_row(work[_CORRECTION], i)
        for row in range(size):
            value = norm_weights[i] * correction
            if row < history_length:
                value = (
                    norm_weights[i] * load_row(scalars, IS_VALID + row) * load_row(work[_CORRECTION_HISTORY + row], i)
                )
            store_row(weighted, row, value)
            for column in range(row + 1):
                index = row * size + column
                store_row(gram, index, load_row(gram, index) + value * load_row(weighted, column))
    for row in range(history_length):
        store_row(gram, row * size + row, _MIN_SCALE + (1 + _GRAM_REGULARIZATION) * load_row(gram, row * size + row))
    for pivot in range(history_length):  # symmetric elimination of the lower triangle
        for row in range(pivot + 1, size):
            multiplier = load_row(gram, row * size + pivot) / load_row(gram, pivot * size + pivot)
            for column in range(pivot + 1, row + 1):
                index = row * size + column
                store_row(gram, index, load_row(gram, index) - multiplier * load_row(gram, column * size + pivot))
    for lane in range(len(scalars[0].lanes)):
        for column in range(history_length - 1, -1, -1):
            total = gram[history_length * size + column].lanes[lane]
            for row in range(column + 1, history_length):
                total -= gram[row * size + column].lanes[lane] * scalars[_COEFFICIENTS + row].lanes[lane]
            coefficient = total / gram[column * size + column].lanes[lane]
            scalars[_COEFFICIENTS + column].lanes[lane] = coefficient if np.isfinite(coefficient) else 0.0


@compile_kernel
def update_residual(
    products: Float32Array, first_column: int, alpha: float, work: SimdArray, scalars: SimdArray
) -> None:
    """Update the residual for the last step. `products[:, first_column:]` is the float32 matrix times that step."""
    residual, steps = work[RESIDUAL], work[_STEP]
    for lane in range(min(len(residual[0].lanes), products.shape[1] - first_column)):
        scale = scalars[_MAX_STEP].lanes[lane]
        for i in range(len(residual)):
            inflow = products[i, first_column + lane] * FLOAT32_SCALE**-2 * scale
            residual[i].lanes[lane] += inflow - (1 + alpha) * steps[i].lanes[lane]


@compile_kernel
def update_residual_sparsely(edges: TriangularMatrix, degrees: FloatArray, alpha: float, work: SimdArray) -> None:
    """Update the residual for the last step, given the significant entries of the adjacency matrix."""
    residual, steps = work[RESIDUAL], work[_STEP]
    for i in range(len(residual)):
        inflow = 1 / degrees[i] * multiply_row(edges, i, steps, WEIGHTED)
        store_row(residual, i, load_row(residual, i) + inflow - (1 + alpha) * load_row(steps, i))
