import numpy as np
import pytest
from scipy.sparse.csgraph import shortest_path

import robustdiff as rd
from robustdiff.graphs.traversal import traverse_graph


@pytest.mark.parametrize("edge_probability", [0, 0.01, 0.03, 0.2, 1])
def test_traversal_visits_every_node_and_bounds_the_diameter(edge_probability):
    graph = rd.BlockModel([80], [[edge_probability]]).sample(0)[0]
    nodes, depth, component_count = traverse_graph(graph)
    distances = shortest_path(graph.adjacency)
    assert sorted(nodes) == list(range(80))
    assert component_count == graph.components.max() + 1
    assert depth <= distances[np.isfinite(distances)].max() <= 2 * depth
