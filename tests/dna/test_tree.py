import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import pdist, squareform

from caisc_engine.core.trees import Tree, neighbour_joining
from tests.oracles.neighbour_joining import path_lengths


def along(tree):
    parent, length = tree.parent, tree.length
    nodes = len(parent)
    edges = (np.arange(nodes - 1), parent[:-1])
    graph = coo_array((length[:-1] + 1e-300, edges), (nodes, nodes))
    leaves = (nodes + 1) // 2
    return shortest_path(graph.tocsr(), directed=False)[:leaves, :leaves]


@pytest.mark.parametrize("cells", [2, 3, 4, 9, 40, 70])
def test_it_builds_the_same_tree_as_the_literal_method(cells):
    rng = np.random.default_rng(cells)
    points = rng.normal(size=(cells, 200)) + rng.normal(size=(3, 200))[rng.integers(3, size=cells)]
    distances = squareform(pdist(points))
    untouched = distances.copy()
    np.testing.assert_allclose(along(neighbour_joining(distances)), path_lengths(distances))
    np.testing.assert_array_equal(distances, untouched)


def test_distances_that_come_from_a_tree_give_it_back():
    rng = np.random.default_rng(0)
    cells, loose = 300, list(range(300))
    parent = np.full(2 * cells - 1, -1)
    for node in range(cells, len(parent)):
        parent[[loose.pop(rng.integers(len(loose))) for _ in range(2)]] = node
        loose.append(node)
    distances = along(Tree(parent, rng.exponential(size=len(parent))))
    np.testing.assert_allclose(along(neighbour_joining(distances)), distances, atol=1e-8)


@pytest.mark.parametrize("cells", [1, 2, 25])
def test_identical_cells_make_one_tree_with_no_length(cells):
    tree = neighbour_joining(np.zeros((cells, cells)))
    parent, length = tree.parent, tree.length
    assert parent[-1] == -1
    assert np.bincount(parent[:-1], minlength=cells).tolist() == [0] * cells + [2] * (cells - 1)
    assert not length.any()
