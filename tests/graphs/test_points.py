"""Graphs from points: metrics, feature magnitudes, duplicates and the approximate search."""

import re
import weakref

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import zscore
from threadpoolctl import threadpool_limits

import robustdiff as rd
from robustdiff.graphs import neighbors
from robustdiff.graphs.points import PointCloud, _get_pair_distances, build_point_graph, standardize_columns

POINTS = np.random.default_rng(0).normal(size=(60, 20))
MAGNITUDES = [1e-300, 1e-160, 1e160, 1e307]


def compute_expected_adjacency(points, r, metric="euclidean"):
    distances = cdist(points, points, metric)
    np.fill_diagonal(distances, np.inf)
    is_neighbor = distances <= np.sort(distances, axis=1)[:, [r - 1]]
    return is_neighbor | is_neighbor.T


def test_cosine_graph_ignores_row_lengths():
    points = POINTS * np.logspace(-200, 200, len(POINTS))[:, None]
    graphs = [
        rd.knn_graph(points, 4, metric="cosine"),
        PointCloud(points).knn_graph(4, metric="cosine"),
        build_point_graph(PointCloud(points), range(len(points)), r=4, metric="cosine"),
    ]
    for graph in graphs:
        np.testing.assert_array_equal(graph.adjacency.toarray(), compute_expected_adjacency(POINTS, 4, "cosine"))
    assert graphs[-1].notes == ("Joined each point to its 4 nearest by cosine distance.",)


def test_invalid_metric_and_zero_row_are_rejected():
    with pytest.raises(rd.InputError, match="metric is 'manhattan'"):
        rd.knn_graph(POINTS, 3, metric="manhattan")
    with pytest.raises(rd.InputError, match=r"points\[1\] is all zeros"):
        rd.knn_graph([[1, 2], [0, 0], [2, 1]], 1, metric="cosine")


@pytest.mark.parametrize("magnitude", MAGNITUDES)
@pytest.mark.parametrize("feature_count", [3, 20])
def test_graphs_do_not_depend_on_feature_magnitude(magnitude, feature_count):
    points = POINTS[:, :feature_count]
    scaled = np.column_stack([points * magnitude, np.full(len(points), 1e300)])
    np.testing.assert_array_equal(rd.knn_graph(scaled, 4).adjacency.toarray(), compute_expected_adjacency(points, 4))
    expected = np.exp(-cdist(points, points, "sqeuclidean") / 8) - np.eye(len(points))
    np.testing.assert_allclose(rd.rbf_graph(scaled, 2 * magnitude).adjacency.toarray(), expected, rtol=1e-10)
    np.testing.assert_allclose(rd.rbf_graph(scaled).adjacency.data, rd.rbf_graph(points).adjacency.data, rtol=1e-9)
    np.testing.assert_allclose(standardize_columns(scaled)[:, :-1], zscore(points), atol=1e-12)


def test_extreme_outlier_preserves_other_neighbors():
    cloud = PointCloud(np.vstack([POINTS, np.full(POINTS.shape[1], 1e160)]))
    expected = np.argsort(cdist(POINTS, POINTS), axis=1)[:, 1:5]
    np.testing.assert_array_equal(cloud.find_nearest_neighbors(4)[:-1], expected)


def test_graph_does_not_depend_on_earlier_neighbor_counts():
    cloud = PointCloud(POINTS)
    for r in (3, 4, 30, 1, 59, 7):
        graph = cloud.knn_graph(r)
        np.testing.assert_array_equal(graph.adjacency.toarray(), compute_expected_adjacency(POINTS, r))
        assert graph.adjacency.has_sorted_indices


def test_duplicate_rows_are_joined_to_distinct_points():
    graph = rd.knn_graph(np.repeat([0, 1, 2, 3, 4, 100, 101, 102, 103, 104], 6), 3)
    assert graph.components.tolist() == [graph.components[0]] * 30 + [1 - graph.components[0]] * 30
    assert graph.notes[0].startswith("60 rows have 3 or more duplicates")
    assert rd.knn_graph(np.zeros((5, 2)), 2).n_edges > 0


@pytest.fixture
def large_points(monkeypatch):
    """Points for which the default search is approximate."""
    monkeypatch.setattr(neighbors, "MAX_EXACT_POINT_COUNT", 1000)
    monkeypatch.setattr(neighbors, "_POINTS_PER_CANDIDATE", 1)
    return np.random.default_rng(0).normal(size=(2000, 30))


@pytest.mark.parametrize("magnitude", [1, 1e160])
def test_approximate_graph_is_reproducible_and_reports_its_recall(large_points, magnitude):
    cloud, expected = PointCloud(large_points * magnitude), compute_expected_adjacency(large_points, 8)
    true_neighbors = np.argsort(cdist(large_points, large_points), axis=1)[:, 1:9]
    recall = (cloud.find_nearest_neighbors(8)[:, :, None] == true_neighbors[:, None]).sum() / true_neighbors.size
    assert 0.98 <= recall < 1
    graph = build_point_graph(cloud, range(2000), r=8)
    assert float(re.search(r"recall of ([\d.]+) ", graph.notes[1])[1]) == pytest.approx(recall, abs=0.006)
    cloud.knn_graph(25)
    with threadpool_limits(1):
        assert (cloud.knn_graph(8).adjacency != graph.adjacency).nnz == 0
    exact_graph = cloud.knn_graph(8, exact=True)
    np.testing.assert_array_equal(exact_graph.adjacency.toarray(), expected)
    assert exact_graph.notes == ()


def test_search_is_exact_if_float32_cannot_separate_points(large_points, monkeypatch):
    monkeypatch.setattr(neighbors, "_POINTS_PER_CANDIDATE", 50)
    large_points[0] = 1e60
    cloud = PointCloud(large_points)
    expected = np.argsort(cdist(large_points, large_points), axis=1)[1:, 1:6]
    np.testing.assert_array_equal(cloud.find_nearest_neighbors(5)[1:], expected)
    assert cloud.knn_graph(5).notes == ()


def test_distances_are_released_with_their_cloud():
    cloud = PointCloud(POINTS)
    reference = weakref.ref(_get_pair_distances(cloud))
    assert _get_pair_distances(cloud) is reference()
    del cloud
    assert reference() is None


@pytest.mark.parametrize("layout", ["dominant column", "distant clusters", "duplicates"])
def test_approximate_search_keeps_its_recall_where_float32_products_are_inexact(large_points, layout):
    rng = np.random.default_rng(1)
    if layout == "dominant column":
        large_points[:, 0] = rng.lognormal(8, 1, len(large_points))
    elif layout == "distant clusters":
        large_points += 300 * rng.normal(size=(4, 30))[rng.integers(4, size=len(large_points))]
    else:
        large_points = large_points[rng.integers(40, size=len(large_points))]
    distances, rows = cdist(large_points, large_points), np.arange(len(large_points))[:, None]
    found = PointCloud(large_points).find_nearest_neighbors(8)
    assert (found != rows).all()
    assert np.diff(np.sort(found)).all()
    assert (np.diff(distances[rows, found]) >= -1e-9).all()
    assert np.mean(distances[rows, found] <= np.sort(distances)[:, 8:9] * (1 + 1e-9)) >= 0.98
