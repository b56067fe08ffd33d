"""Polynomials of the random walk matrix P = D⁻¹A, applied to many float32 columns at once.

A fixed polynomial has no stopping rule, so its result depends on the node order only through rounding. float32 halves
the memory traffic that bounds the product; use the solver where small values need relative accuracy.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import comb

from robustdiff.graphs.graph import CsrArrays, Graph
from robustdiff.linalg.ordering import get_ordered_graph
from robustdiff.linalg.simd import SimdArray, allocate_aligned, load_row, make_zero_row, store_row
from robustdiff.runtime.arrays import Float32Array, FloatArray, IntArray
from robustdiff.runtime.cancellation import raise_if_cancelled
from robustdiff.runtime.jit import compile_kernel
from robustdiff.runtime.parallel import map_parallel, split_range

BLOCK_WIDTH = 16
"""The float32 columns in one cache line. The width of every operand is a multiple of it."""
_BLOCK_DTYPE = np.dtype([("lanes", np.float32, (BLOCK_WIDTH,))], align=True)
_MAX_TRUNCATED_MASS = 1e-2  # sum of the Chebyshev coefficients that a lazy walk may drop
_MIN_TRANSITION_PROBABILITY = 1e-12  # smaller ones become 0, because subnormal float32 products are slow
_UNDERFLOW_GUARD = np.float32(1e-17)  # adding and subtracting it rounds values below about 1e-24 to 0


class RandomWalk:
    """The walk on a graph, with rows in the solver's cache-friendly order. An isolated node's row of P is zero."""

    def __init__(self, graph: Graph) -> None:
        ordered = get_ordered_graph(graph)
        self.nodes, self.degrees = ordered.nodes, ordered.degrees
        """The node index and the degree of each row."""
        self.rows = ordered.rows.astype(np.int64)
        """The row of each node."""
        self.relative_degrees = np.where(self.degrees > 0, self.degrees / (self.degrees.mean() or 1), 1).clip(1e-12)
        """Each row's degree over the mean degree, or 1 for an isolated node."""
        self.csr = ordered.csr
        self._transitions = _compute_transitions(self.csr, self.degrees)

    def allocate_operands(self, array_count: int, column_count: int) -> Float32Array:
        """Return `array_count` operands of zeros with at least `column_count` columns, aligned to cache lines."""
        shape = (array_count, len(self.nodes), math.ceil(column_count / BLOCK_WIDTH) * BLOCK_WIDTH)
        return allocate_aligned(shape, np.dtype(np.float32))

    def sum_steps(self, values: Float32Array, groups: IntArray, weights: FloatArray | None = None) -> Float32Array:
        """Return one operand per group. Step t ≥ 1 adds `weights[t - 1]` Pᵗ `values` to operand `groups[t - 1]`."""
        width = values.shape[1]
        sums, buffers = self.allocate_operands(int(groups.max()) + 1, width), self.allocate_operands(2, width)
        coefficients = np.ones((len(groups), width), dtype=np.float32)
        coefficients *= 1 if weights is None else weights[:, None]
        for step, group in enumerate(groups.tolist()):
            output = buffers[step % 2]
            self._advance(1.0, 0.0, values, values, output, coefficients[step], sums[group])
            values = output
        return sums

    def map_columns(
        self, values: NDArray[np.floating], function: Callable[[Float32Array], Float32Array]
    ) -> Float32Array:
        """Apply `function`, which transforms each column of an operand, to `values` of any width, in parallel."""
        result = np.empty(values.shape, dtype=np.float32)

        def process_columns(columns: slice) -> None:
            width = columns.stop - columns.start
            operand = self.allocate_operands(1, width)[0]
            operand[:, :width] = values[:, columns]
            result[:, columns] = function(operand)[:, :width]

        map_parallel(process_columns, split_range(values.shape[1]), len(self._transitions))
        return result

    def smooth_columns(self, values: NDArray[np.floating], step_count: int) -> Float32Array:
        """Approximate ((I + P) / 2)ᵗ `values` for t = `step_count`."""

        def take_steps(operand: Float32Array) -> Float32Array:
            return self.apply_lazy_steps(operand, np.array([step_count]), self.allocate_operands(3, operand.shape[1]))

        return self.map_columns(values, take_steps)

    def _advance(self, scale: float, previous_scale: float, *operands: Float32Array) -> None:
        raise_if_cancelled()
        blocks = (operand.view(_BLOCK_DTYPE) for operand in operands)
        _advance_rows(self.csr.indptr, self.csr.indices, self._transitions, scale, previous_scale, *blocks)

    def apply_lazy_steps(self, values: Float32Array, step_counts: IntArray, work: Float32Array) -> Float32Array:
        """Approximate ((I + P) / 2)ᵗ `values`, where t is each column's element of `step_counts`.

        The Chebyshev series needs about 2√t products. `work` holds three operands, and the result is the first.
        """
        step_counts = step_counts.take(np.arange(values.shape[1]), mode="wrap")
        coefficients = _tabulate_lazy_coefficients(max(step_counts.tolist())).take(step_counts, axis=1)
        result, previous, current = work[0], values, values
        np.multiply(values, coefficients[0], out=result)
        for degree in range(1, len(coefficients)):
            output, scales = work[1 + degree % 2], (1.0, 0.0) if degree == 1 else (2.0, -1.0)
            self._advance(*scales, current, previous, output, coefficients[degree], result)
            previous, current = current, output
        return np.asarray(result)


@cache
def _tabulate_lazy_coefficients(max_step_count: int) -> Float32Array:
    """Return the truncated Chebyshev coefficients (rows) of ((1 + x) / 2)ᵗ, for t up to `max_step_count` (columns)."""
    degrees, steps = np.arange(max_step_count + 1)[:, None], np.arange(max_step_count + 1)
    coefficients = comb(2 * steps, steps - degrees) / 4.0**steps * np.where(degrees > 0, 2, 1)
    coefficients[np.cumsum(coefficients[::-1], axis=0)[::-1] < _MAX_TRUNCATED_MASS] = 0
    coefficients /= coefficients.sum(axis=0)
    return np.asarray(coefficients[coefficients.any(axis=1)], dtype=np.float32)


@compile_kernel
def _compute_transitions(csr: CsrArrays, degrees: FloatArray) -> Float32Array:
    """Return the entries of P, in the order of `csr.weights`."""
    transitions = np.empty(len(csr.weights), dtype=np.float32)
    for i in range(len(degrees)):
        for entry in range(csr.indptr[i], csr.indptr[i + 1]):
            probability = csr.weights[entry] / degrees[i]
            transitions[entry] = probability if probability > _MIN_TRANSITION_PROBABILITY else 0.0
    return transitions


@compile_kernel
def _advance_rows(
    indptr: IntArray,
    indices: IntArray,
    transitions: Float32Array,
    scale: float,
    previous_scale: float,
    values: SimdArray,
    previous: SimdArray,
    output: SimdArray,
    coefficients: SimdArray,
    total: SimdArray,
) -> None:
    """Set `output` to `scale` P `values` + `previous_scale` `previous`, and add it, times `coefficients`, to `total`.

    `output` may be `previous`, but not `values`. Each has shape (rows, blocks), and `coefficients` (blocks,).
    """
    block_count, one = np.uint64(values.shape[1]), np.uint64(1)
    for i in range(len(values)):
        for block in range(block_count):
            column, entry, stop = np.uint64(block), np.uint64(indptr[i]), np.uint64(indptr[i + 1])
            even = odd = make_zero_row(values)  # two sums, so that the additions overlap
            while entry + one < stop:
                even = even + transitions[entry] * load_row(values, indices[entry] * block_count + column)
                odd = odd + transitions[entry + one] * load_row(values, indices[entry + one] * block_count + column)
                entry += one + one
            if entry < stop:
                even = even + transitions[entry] * load_row(values, indices[entry] * block_count + column)
            index = np.uint64(i) * block_count + column
            result = scale * even + (scale * odd + (_UNDERFLOW_GUARD + previous_scale * load_row(previous, index)))
            result = -_UNDERFLOW_GUARD + result
            store_row(output, index, result)
            store_row(total, index, load_row(total, index) + load_row(coefficients, column) * result)
