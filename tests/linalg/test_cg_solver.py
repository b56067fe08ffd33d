"""The approximate schemes of the conjugate gradient solver, against direct float64 solutions."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import splu

import robustdiff as rd
from robustdiff.linalg import cg_solver
from robustdiff.linalg.cg_system import Scheme
from robustdiff.linalg.solver import LinearSystem
from tests.support import references


@pytest.fixture
def schemes(monkeypatch):
    """The set of the schemes that have iterated."""
    used_schemes, iterate = set(), cg_solver._ColumnGroup._iterate

    def record_scheme(group, scheme, target_error):
        used_schemes.add(scheme)
        return iterate(group, scheme, target_error)

    monkeypatch.setattr(cg_solver._ColumnGroup, "_iterate", record_scheme)
    return used_schemes


def solve_directly(graph, sink, source):
    matrix = sparse.diags_array(graph.degrees + sink) - graph.adjacency
    return splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0).solve(source)


def build_two_component_graph(weight_scale):
    """Return two neighbor graphs and an isolated node, with random weights, or unit weights for a scale of None."""
    rng = np.random.default_rng(0)
    blocks = [rd.knn_graph(rng.normal(size=(size, 4)), 12).adjacency for size in (700, 200)]
    upper = sparse.triu(sparse.block_diag([*blocks, sparse.csr_array((1, 1))]), format="csr")
    if weight_scale:
        upper.data = weight_scale * rng.uniform(0.1, 1, upper.nnz)
    return rd.Graph(upper + upper.T)


@pytest.mark.parametrize("tol", [1e-6, 1e-11])
@pytest.mark.parametrize(
    ("weight_scale", "expected_scheme"),
    [(None, Scheme.FLOAT32), (1e-4, Scheme.FLOAT32), (1e11, Scheme.FLOAT32), (1e60, Scheme.ZERO_FILL)],
)
def test_float32_iterations_reach_float64_tolerance(schemes, weight_scale, expected_scheme, tol):
    graph = build_two_component_graph(weight_scale)
    sink = 0.01 * np.where(graph.degrees > 0, graph.degrees, 1)
    source = np.eye(graph.n_nodes)[:, [0, 1, 2, 3, 4, 700, 701, 900]] * np.geomspace(1e-40, 1e40, 8)
    scores, errors = LinearSystem(graph, sink).solve(source, tol)
    np.testing.assert_allclose(scores, solve_directly(graph, sink, source), rtol=10 * tol)
    assert errors.max() <= 3 * tol
    assert schemes - {Scheme.ZERO_FILL} <= {expected_scheme} <= schemes


def test_scores_beyond_float32_range_are_exact(schemes):
    clique_count, size = 14, 40  # each bridge divides the scores by about a million
    adjacency = sparse.lil_array(sparse.block_diag([sparse.csr_array(1 - np.eye(size))] * clique_count))
    for node in range(size, clique_count * size, size):
        adjacency[node - 1, node] = adjacency[node, node - 1] = 1e-5
    graph = rd.Graph(adjacency)
    source, sink = np.eye(graph.n_nodes, 8), 0.01 * graph.degrees
    expected = solve_directly(graph, sink, source)
    assert expected.min() < 1e-70
    np.testing.assert_allclose(LinearSystem(graph, sink).solve(source, 1e-6)[0], expected, rtol=1e-5)
    assert Scheme.FLOAT32 in schemes


@pytest.mark.parametrize(("separation", "sigma", "alpha"), [(2, 0.3, 0.01), (2, 0.4, 1), (7, 0.3, 0.01)])
def test_truncated_kernel_gives_scores_of_whole_kernel(schemes, separation, sigma, alpha):
    node_count = 820
    points = np.random.default_rng(0).normal(size=(node_count, 6)) + separation * np.eye(6)[np.arange(node_count) % 6]
    graph, labels = rd.rbf_graph(points, sigma), {node: node % 6 for node in range(12)}
    source = references.build_indicator_matrix(node_count, labels)
    expected = references.solve_diffusion_exactly(graph.adjacency.toarray(), source, "zhou", alpha)
    np.testing.assert_allclose(rd.diffuse(graph, labels, alpha=alpha).scores, expected, rtol=1e-5)
    assert Scheme.TRUNCATED in schemes


def test_cached_factor_serves_only_its_own_matrix():
    graph = build_two_component_graph(None)
    source, degrees = np.eye(graph.n_nodes, 2), np.maximum(graph.degrees, 1)
    for alpha in (0.01, 0.01, 0.5, 0.01):
        scores = LinearSystem(graph, alpha * degrees).solve(source, 1e-6)[0]
        np.testing.assert_allclose(scores, solve_directly(graph, alpha * degrees, source), rtol=1e-5)
    pinned_scores = LinearSystem(graph, 0.01 * degrees, source.any(axis=1)).solve(source, 1e-6)[0]
    assert pinned_scores[:2].tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize("method", ["zgl", "joachims"])
@pytest.mark.parametrize("seed", range(6))
def test_narrow_kernel_without_sink_has_every_score_resolved(method, seed):
    rng = np.random.default_rng(seed)
    graph = rd.rbf_graph(rng.normal(size=(60, 6)) + 3 * rng.integers(3, size=(60, 1)), 0.17)
    labels = {node: node % 2 for node in range(4)}
    source = references.build_indicator_matrix(60, labels)
    expected = references.solve_diffusion_exactly(graph.adjacency.toarray(), source, method, references.ALPHA)
    result = rd.diffuse(graph, labels, method)
    assert not result.unresolved.any()
    np.testing.assert_allclose(result.scores, expected, rtol=1e-4, atol=1e-200)
