"""Push on USPS's RBF graph, against the node-by-node solver and against float32 products with the kernel."""

import numpy as np

import robustdiff as rd
from benchmarks.measure import measure_cost, measure_warm_cost
from benchmarks.report import MarkdownTable, format_megabytes, format_milliseconds, format_ratio
from robustdiff.datasets.registry import get_dataset
from robustdiff.diffusion.methods import DEFAULT_ALPHA, DEFAULT_TOL
from robustdiff.diffusion.push import PushSolver
from robustdiff.runtime.parallel import CPU_COUNT, map_parallel

_SUPPORT = (0.33, 0.5)
_LABEL_COUNT = 50
_CLASS_COUNT = 10
_WARM_UP_CASES = [(2000, 0.8), (600, 2.5)]  # A narrow and a wide kernel, which load different code.
_CASES = [(3000, 0.8), (3000, 2.5), (9298, 0.8), (9298, 2.5)]  # Points and σ.


def _measure_push(point_count, sigma):
    """Return the table cells for one case. Our time includes the search for κ and the float32 copy of the kernel."""
    usps = get_dataset("usps")
    rows = np.random.default_rng(1).permutation(usps.n_nodes)[:point_count]
    graph, labels = rd.rbf_graph(usps.points.points[rows], sigma), rd.sample_labels(usps.truth[rows], _LABEL_COUNT)
    cost = measure_cost(lambda _: rd.diffuse(graph.replace_adjacency(graph.adjacency), labels, support=_SUPPORT))

    def push_class(label):
        seeds = np.array([node for node in labels if labels[node] == label])
        solver = PushSolver(graph, seeds, np.ones(len(seeds)), DEFAULT_ALPHA)
        solver.search_kappa(*(round(fraction * point_count) for fraction in _SUPPORT), DEFAULT_TOL)

    classes = range(min(CPU_COUNT, _CLASS_COUNT))
    sparse_cost = measure_cost(lambda _: map_parallel(push_class, classes, graph.adjacency.nnz))
    sparse_seconds = sparse_cost.seconds * _CLASS_COUNT / len(classes)
    kernel, block = np.ones((point_count, point_count), np.float32), np.ones((point_count, _CLASS_COUNT), np.float32)
    product_seconds = measure_warm_cost(lambda _: kernel @ block).seconds
    times = format_milliseconds(cost.seconds), format_milliseconds(sparse_seconds)
    product_count = f"{cost.seconds / product_seconds:.0f}"
    return *times, format_ratio(sparse_seconds, cost.seconds), product_count, format_megabytes(cost.peak_bytes)


def run_benchmark(options):
    table = MarkdownTable(
        *("Kernel", "Ours, ms", "Node by node, ms", "Ratio", "Ours, in products", "Peak, MB"),
        note=f"{_CLASS_COUNT} classes. The node-by-node time is extrapolated from one class per core.",
    )
    for case in _WARM_UP_CASES:
        _measure_push(*case)
    for point_count, sigma in _CASES:
        if options.is_selected(title := f"{point_count:,} points, σ={sigma}"):
            table.print_row(title, *_measure_push(point_count, sigma))
