"""The float32 solver for dense graphs, against direct float64 solutions."""

import numpy as np
import pytest

import robustdiff as rd
from robustdiff.diffusion.labels import GivenLabels
from robustdiff.diffusion.methods import DiffusionProblem
from robustdiff.diffusion.rounding import ROUNDINGS, solve_batch_for_rounding, solve_for_rounding
from robustdiff.linalg import dense_solver
from robustdiff.linalg.dense_kernel import MIN_SIGNIFICANT_STRENGTH, get_dense_kernel
from robustdiff.linalg.dense_solver import can_solve_dense, solve_dense
from robustdiff.linalg.truncation import get_truncated_graph
from tests.support import references

NODE_COUNT = 520
POINTS = np.random.default_rng(0).normal(size=(NODE_COUNT, 8)) + 2 * np.eye(8)[np.arange(NODE_COUNT) % 8]
LABELS = {node: node % 7 for node in range(21)}
SOURCE = references.build_indicator_matrix(NODE_COUNT, LABELS)


def build_graph(name):
    if name == "incomplete":
        upper = np.triu(
            rd.rbf_graph(POINTS, 2).adjacency.toarray() * (np.random.default_rng(1).random((NODE_COUNT,) * 2) < 0.6)
        )
        return rd.Graph(upper + upper.T)
    return rd.rbf_graph(POINTS, {"narrow": 0.35, "medium": 0.9, "wide": 4}[name])


def solve_on_support(graph, source, alpha, kappa, support):
    """Return the direct solution that is zero outside `support`, after checking that it is the optimum."""
    adjacency, degrees = graph.adjacency.toarray(), graph.degrees
    matrix, excess = (1 + alpha) * np.eye(NODE_COUNT) - adjacency / degrees[:, None], source / degrees - kappa / alpha
    scores = np.zeros(NODE_COUNT)
    scores[support] = np.linalg.solve(matrix[np.ix_(support, support)], excess[support])
    assert (scores[support] > 0).all()
    assert (excess - matrix @ scores)[~support].max(initial=-1) < 0
    return scores


@pytest.mark.parametrize("name", ["medium", "wide", "incomplete"])
@pytest.mark.parametrize(("alpha", "tol"), [(1e-4, 1e-6), (references.ALPHA, 1e-10), (5, 1e-6)])
def test_linear_solution_matches_elimination(name, alpha, tol):
    graph = build_graph(name)
    assert can_solve_dense(graph, alpha, is_linear=True)
    solution = solve_dense(graph, SOURCE, alpha, tol)
    assert solution.has_converged.all()
    expected = references.solve_diffusion_exactly(graph.adjacency.toarray(), SOURCE, "zhou", alpha)
    np.testing.assert_allclose(solution.scores, expected, rtol=tol)


@pytest.mark.parametrize("name", ["narrow", "medium", "wide", "incomplete"])
@pytest.mark.parametrize("bounds", [(172, 260), (52, 52), (463, 473)])
def test_push_has_exact_support_within_bounds(name, bounds):
    graph, alpha = build_graph(name), references.ALPHA
    solution = solve_dense(graph, SOURCE, alpha, 1e-6, support_bounds=bounds)
    assert solution.has_converged.all()
    for source, scores, threshold in zip(SOURCE.T, solution.scores.T, solution.thresholds, strict=True):
        assert bounds[0] <= np.count_nonzero(scores) <= bounds[1]
        expected = solve_on_support(graph, source, alpha, alpha * threshold, scores > 0)
        np.testing.assert_allclose(scores, expected, rtol=1e-5, atol=1e-7 * threshold)


@pytest.mark.parametrize("max_iterations", [2, 400])
@pytest.mark.parametrize("kappa", [0, 1e-6])
def test_diffuse_is_exact_whether_or_not_dense_iteration_converges(monkeypatch, max_iterations, kappa):
    monkeypatch.setattr(dense_solver, "_MAX_LINEAR_ITERATIONS", max_iterations)
    monkeypatch.setattr(dense_solver, "_MAX_PUSH_ITERATIONS", max_iterations)
    graph = build_graph("incomplete")
    result = rd.diffuse(graph, LABELS, kappa=kappa)
    assert (result.kappas == kappa).all()
    for source, scores in zip(SOURCE.T, result.scores.T, strict=True):
        expected = solve_on_support(graph, source, references.ALPHA, kappa, scores > 0)
        np.testing.assert_allclose(scores, expected, rtol=1e-5, atol=1e-5 * kappa)


def test_uniform_complete_graph_with_tied_scores_terminates():
    scores = rd.diffuse(rd.Graph(1 - np.eye(NODE_COUNT)), {0: "a", 1: "b"}, support=0.4).scores
    assert (scores[[0, 1], [0, 1]] > 0).all()
    assert np.ptp(scores[2:]) <= 1e-6 * scores.max()


@pytest.mark.parametrize("support", [None, (0.33, 0.5)])
def test_batch_has_classes_of_separate_solves(monkeypatch, support):
    monkeypatch.setattr(dense_solver, "_MAX_BATCH_COLUMNS", 10)
    graph = build_graph("medium")
    labelings = [GivenLabels.from_mapping(graph, {node: node % count for node in range(20)}) for count in (3, 8, 6)]
    for given, rounder in zip(labelings, solve_batch_for_rounding(graph, labelings, ROUNDINGS, support), strict=True):
        expected = solve_for_rounding(DiffusionProblem(graph, given, support=support), ROUNDINGS)
        assert rounder.diffusion.classes == given.classes
        for rounding in ROUNDINGS:
            np.testing.assert_array_equal(
                rounder.round_scores(rounding).columns, expected.round_scores(rounding).columns
            )


@pytest.mark.parametrize("column_count", [1, 7, 21])
def test_float32_product_matches_float64(column_count):
    kernel = get_dense_kernel(rd.rbf_graph(POINTS[:503], 4))
    vectors = np.random.default_rng(0).random((column_count, 503), dtype=np.float32)
    np.testing.assert_allclose(
        dense_solver.multiply_float32(kernel, vectors), kernel.matrix @ vectors.T.astype(float), 1e-5
    )


def test_only_narrow_kernel_is_truncated():
    assert get_dense_kernel(build_graph("wide")).matrix.shape == (NODE_COUNT, NODE_COUNT)
    assert not get_dense_kernel(build_graph("narrow")).matrix.size


@pytest.mark.parametrize(
    ("name", "threshold"), [("narrow", MIN_SIGNIFICANT_STRENGTH), ("incomplete", 1e-3), ("wide", 0)]
)
def test_truncated_graph_has_exactly_the_stronger_edges(name, threshold):
    graph = build_graph(name)
    adjacency, truncated = graph.adjacency.toarray(), get_truncated_graph(graph, threshold).adjacency
    transitions = adjacency / graph.degrees[:, None]
    rows, columns = np.nonzero(np.maximum(transitions, transitions.T) > threshold)
    assert np.array_equal(truncated.indices, columns)
    assert np.array_equal(truncated.data, adjacency[rows, columns])
