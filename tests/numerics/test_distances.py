import numpy as np

from locum.numerics.distances import nearest, squared_distances


def test_distances_and_neighbours_equal_the_naive_ones_far_from_the_origin():
    points, others = 1e6 + np.random.default_rng(0).random((2, 9, 3))
    naive = ((points[:, None] - others) ** 2).sum(axis=2)
    np.testing.assert_allclose(squared_distances(points, others), naive)
    for count in (1, 3):
        distances, rows = nearest(points, others, count)
        np.testing.assert_array_equal(rows, naive.argsort(axis=1)[:, :count])
        np.testing.assert_allclose(distances**2, np.sort(naive)[:, :count])
