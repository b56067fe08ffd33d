"""Products with the shifted graph Laplacian L + diag(sink), with one class per SIMD lane.

Products are sums of weighted differences, so a weak edge between two dense clusters is not lost to cancellation.
"""

import numpy as np

from robustdiff.graphs.graph import CsrArrays, Graph, is_complete
from robustdiff.linalg.simd import (
    MIN_PREFETCHED_BYTES,
    PREFETCH_DISTANCE,
    SimdArray,
    allocate_simd_arrays,
    load_row,
    make_zero_row,
    map_column_groups,
    prefetch_row,
    store_row,
)
from robustdiff.runtime.arrays import FloatArray
from robustdiff.runtime.jit import compile_fastmath_kernel, compile_kernel


def write_laplacian_product(csr: CsrArrays, sink: FloatArray, values: SimdArray, product: SimdArray) -> None:
    """Write (L + diag(`sink`)) `values` to `product`. All three arrays have one row per node.

    A kernel calls `multiply_laplacian`, which is this function compiled, with both of its cases.
    """
    if is_complete(len(sink), len(csr.weights)):
        _multiply_complete_laplacian(csr.weights.reshape((len(sink), len(sink) - 1)), sink, values, product)
    else:
        _multiply_sparse_laplacian(csr, sink, values, product)


multiply_laplacian = compile_kernel(write_laplacian_product)


@compile_kernel
def _multiply_sparse_laplacian(csr: CsrArrays, sink: FloatArray, values: SimdArray, product: SimdArray) -> None:
    (indptr, indices, weights), n = csr, len(sink)
    if n * values.itemsize > MIN_PREFETCHED_BYTES:
        _multiply_large_laplacian(csr, sink, values, product)
        return
    one, two = np.uint64(1), np.uint64(2)
    for i in range(n):
        x_i = load_row(values, i)
        even_sum, odd_sum = sink[i] * x_i, make_zero_row(values)  # two accumulators, so that additions pipeline
        entry, stop = np.uint64(indptr[i]), np.uint64(indptr[i + 1])
        while entry + one < stop:
            even_sum = even_sum + weights[entry] * (x_i - load_row(values, indices[entry]))
            odd_sum = odd_sum + weights[entry + one] * (x_i - load_row(values, indices[entry + one]))
            entry += two
        if entry < stop:
            even_sum = even_sum + weights[entry] * (x_i - load_row(values, indices[entry]))
        store_row(product, i, even_sum + odd_sum)


@compile_kernel
def _multiply_large_laplacian(csr: CsrArrays, sink: FloatArray, values: SimdArray, product: SimdArray) -> None:
    """Specialize `write_laplacian_product` for `values` that exceed the CPU cache."""
    indptr, indices, weights = csr
    last_entry = np.uint64(len(indices) - 1)
    for i in range(len(sink)):
        x_i = load_row(values, i)
        total = sink[i] * x_i
        for entry in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            prefetch_row(values, indices[min(entry + PREFETCH_DISTANCE, last_entry)])
            total = total + weights[entry] * (x_i - load_row(values, indices[entry]))
        store_row(product, i, total)


@compile_kernel
def _multiply_complete_laplacian(weights: FloatArray, sink: FloatArray, values: SimdArray, product: SimdArray) -> None:
    """Specialize `write_laplacian_product` for a complete graph, with `weights` of shape (n, n - 1).

    Memory bandwidth is the bottleneck. This reads no column indices and only the lower triangle. It vectorizes along
    the rows, so that no operation is spent on an unused lane.
    """
    n, lane_count, used_count = len(sink), len(values[0].lanes), 0
    columns, products = np.empty((lane_count, n)), np.empty((lane_count, n))
    for i in range(n):
        for lane in range(lane_count):
            columns[lane, i], products[lane, i] = values[i].lanes[lane], sink[i] * values[i].lanes[lane]
            used_count = max(used_count, (lane + 1) * (columns[lane, i] != 0))
    _add_edge_flows(weights, columns[:used_count], products)
    for i in range(n):
        for lane in range(len(products)):
            product[i].lanes[lane] = products[lane, i]


@compile_fastmath_kernel
def _add_edge_flows(weights: FloatArray, columns: FloatArray, products: FloatArray) -> None:
    """Add the Laplacian times each row of `columns` to that row of `products`."""
    n = len(weights)
    for i in range(n):
        block_start = i - i % 4 if i < n - n % 4 else 0  # the blocked loop below covers the entries before this
        for lane in range(len(columns)):
            for j in range(block_start, i):
                flow = weights[i, j] * (columns[lane, i] - columns[lane, j])
                products[lane, i] += flow
                products[lane, j] -= flow
    for i in range(0, n - 3, 4):  # four rows share the load and store of each preceding one
        row_a, row_b, row_c, row_d = weights[i], weights[i + 1], weights[i + 2], weights[i + 3]
        for lane in range(len(columns)):
            values, product = columns[lane], products[lane]
            x_a, x_b, x_c, x_d = values[i], values[i + 1], values[i + 2], values[i + 3]
            sum_a = sum_b = sum_c = sum_d = 0.0
            for j in range(i):
                flow_a, flow_b = row_a[j] * (x_a - values[j]), row_b[j] * (x_b - values[j])
                flow_c, flow_d = row_c[j] * (x_c - values[j]), row_d[j] * (x_d - values[j])
                sum_a, sum_b, sum_c, sum_d = sum_a + flow_a, sum_b + flow_b, sum_c + flow_c, sum_d + flow_d
                product[j] -= flow_a + flow_b + flow_c + flow_d
            product[i] += sum_a
            product[i + 1] += sum_b
            product[i + 2] += sum_c
            product[i + 3] += sum_d


def compute_laplacian_product(graph: Graph, sink: FloatArray, values: FloatArray) -> FloatArray:
    """Return (L + diag(`sink`)) `values`, of shape (nodes, columns)."""
    result, nnz = np.empty(values.shape), graph.adjacency.nnz

    def multiply_columns(columns: slice) -> None:
        column_count = columns.stop - columns.start
        work = allocate_simd_arrays(2, graph.n_nodes, column_count)
        work["lanes"][0, :-1, :column_count] = values[:, columns]
        write_laplacian_product(graph.csr, sink, work[0], work[1])
        result[:, columns] = work["lanes"][1, :-1, :column_count]

    map_column_groups(multiply_columns, values.shape[1], nnz)
    return result
