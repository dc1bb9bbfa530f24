"""Euclidean distances between rows. SciPy's spatial module is slow to import, so it is loaded on first use."""

from locum.numerics.arrays import IntMatrix, Matrix


def squared_distances(points: Matrix, others: Matrix) -> Matrix:
    """A row for each of `points`, and a column for each of `others`."""
    from scipy.spatial.distance import cdist

    return cdist(points, others, "sqeuclidean")


def nearest(points: Matrix, among: Matrix, count: int = 1) -> tuple[Matrix, IntMatrix]:
    """For each point, the distances and positions of the `count` nearest rows of `among`, the nearest first."""
    from scipy.spatial import KDTree

    return KDTree(among).query(points, range(1, count + 1))
