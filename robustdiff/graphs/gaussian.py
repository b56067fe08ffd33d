"""Pairwise distances, and the Gaussian kernel's weights for any bandwidth."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from robustdiff.errors import InputError
from robustdiff.graphs.graph import Graph
from robustdiff.runtime.arrays import FloatArray, IntArray
from robustdiff.runtime.buffer_pool import BufferPool
from robustdiff.runtime.jit import compile_fastmath_kernel, compile_kernel
from robustdiff.runtime.memory import reserve_memory
from robustdiff.runtime.parallel import map_parallel, split_range, split_work

# Scores scale as 1/degree, so a smaller weight could overflow them. Such edges are dropped.
_MIN_EDGE_WEIGHT = 1e-250
_SCALED_SIGMA_RANGE = (1e-150, 1e150)  # the weights are constant in sigma outside it
_TILE_ROWS = 32  # rows that stay in the CPU cache during one pass over the preceding points

_EXP_TAYLOR_COEFFICIENTS = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_MIN_BINARY_EXPONENT = -1000.0  # far below that of _MIN_EDGE_WEIGHT
_ROUNDING_OFFSET = 1.5 * 2**52  # adding it to a float64 leaves the nearest integer in the low mantissa bits


@dataclass(frozen=True)
class PairDistances:
    """The squared distances between points that were scaled by 2 ** `exponent`, as the CSR rows of a complete graph."""

    squares: FloatArray
    """Of shape (n, n - 1), as is `indices`."""
    indices: IntArray
    min_square: float
    max_square: float
    exponent: int
    weight_pool: BufferPool


def compute_pair_distances(points: FloatArray, exponent: int) -> PairDistances:
    """Return the distances between `points`, which are scaled by 2 ** `exponent`."""
    n = len(points)
    with reserve_memory(12 * n * n, "the distances between points"):
        squares, indices = np.empty((n, n - 1)), np.empty((n, n - 1), dtype=np.int32)
        ranges = map_parallel(
            lambda rows: _fill_distances(points, rows.start, rows.stop, squares, indices),
            split_range(n, 1 + n // _TILE_ROWS),
            squares.size,
        )
    return PairDistances(
        squares,
        indices,
        min(low for low, _ in ranges),
        max(high for _, high in ranges),
        exponent,
        BufferPool(squares.size),
    )


def build_gaussian_graph(distances: PairDistances, sigma: float) -> Graph:
    """Return the graph with weights exp(-distance² / 2 `sigma`²), without those below `_MIN_EDGE_WEIGHT`."""
    with np.errstate(over="ignore"):
        scale = -0.5 / float(np.clip(np.ldexp(sigma, distances.exponent), *_SCALED_SIGMA_RANGE)) ** 2
        min_distance = np.ldexp(distances.min_square**0.5, -distances.exponent)
    if distances.min_square * scale < math.log(_MIN_EDGE_WEIGHT):
        raise InputError(
            f"sigma = {sigma:g} leaves no edges: the closest points are {min_distance:g} apart. Raise sigma."
        )
    squares, n = distances.squares, len(distances.squares)
    has_zeros = distances.max_square * scale < math.log(_MIN_EDGE_WEIGHT)
    with reserve_memory((24 if has_zeros else 8) * n * n, "the RBF graph"):
        weights, degrees = distances.weight_pool.allocate_array().reshape(squares.shape), np.empty(n)
        map_parallel(
            lambda rows: _fill_weights(squares[rows], scale, weights[rows], degrees[rows]), split_work(n, n * n), n * n
        )
        indptr = np.arange(n + 1, dtype=np.int32) * (n - 1)
        matrix = sparse.csr_array((weights.ravel(), distances.indices.ravel(), indptr), shape=(n, n))
        if has_zeros:
            matrix.indices = matrix.indices.copy()
            matrix.eliminate_zeros()
    graph = Graph.from_validated_csr(matrix)
    degrees.setflags(write=False)
    graph.degrees = degrees
    return graph


@compile_fastmath_kernel
def _fill_distances(
    points: FloatArray, start: int, stop: int, squares: FloatArray, indices: IntArray
) -> tuple[float, float]:
    """Write the squared distances from points `start:stop` to all preceding ones, and return their range."""
    low, high, totals = np.inf, 0.0, np.empty(4)
    for j in range(stop):
        point = points[j]
        for i in range(max(start, j + 1), stop, 4):  # four rows share each load of `point`
            a, b, c, d = (
                points[i],
                points[min(i + 1, stop - 1)],
                points[min(i + 2, stop - 1)],
                points[min(i + 3, stop - 1)],
            )
            sum_a = sum_b = sum_c = sum_d = 0.0
            for axis in range(len(point)):
                sum_a, sum_b = sum_a + (a[axis] - point[axis]) ** 2, sum_b + (b[axis] - point[axis]) ** 2
                sum_c, sum_d = sum_c + (c[axis] - point[axis]) ** 2, sum_d + (d[axis] - point[axis]) ** 2
            totals[0], totals[1], totals[2], totals[3] = sum_a, sum_b, sum_c, sum_d
            for row in range(i, min(i + 4, stop)):
                squares[row, j] = squares[j, row - 1] = total = totals[row - i]
                low, high = min(low, total), max(high, total)
    for i in range(start, stop):
        for entry in range(len(points) - 1):
            indices[i, entry] = entry + (entry >= i)
    return low, high


@compile_kernel
def _fill_weights(squares: FloatArray, scale: float, weights: FloatArray, degrees: FloatArray) -> None:
    """Write exp(`scale` × `squares`) to `weights`, as 2ⁿ × exp(r) with r small, and each row's sum to `degrees`.

    Each change of σ needs millions of exponentials. This loop vectorizes, whereas NumPy's is scalar without AVX-512.
    """
    for row in range(len(squares)):
        values, output = squares[row], weights[row]
        for index in range(len(values)):
            exponent = max(values[index] * (scale / math.log(2)), _MIN_BINARY_EXPONENT)
            rounded = np.float64(exponent + _ROUNDING_OFFSET)
            remainder = (exponent - (rounded - _ROUNDING_OFFSET)) * math.log(2)
            weight = _evaluate_series(remainder) * np.int64((rounded.view(np.int64) + 1023) << 52).view(np.float64)
            output[index] = weight if weight >= _MIN_EDGE_WEIGHT else 0.0
        degrees[row] = _sum_values(output)


@compile_fastmath_kernel
def _evaluate_series(value: float) -> float:
    """Return exp(`value`) for |`value`| ≤ ln(2)/2, with fused multiply-adds."""
    total = 0.0
    for coefficient in _EXP_TAYLOR_COEFFICIENTS:
        total = total * value + coefficient
    return total


@compile_fastmath_kernel
def _sum_values(values: FloatArray) -> float:
    total = 0.0
    for index in range(len(values)):
        total += values[index]
    return total
