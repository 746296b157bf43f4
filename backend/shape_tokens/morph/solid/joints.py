"""Keeps a shape in one piece. A thin joint that is stretched drops out of the field, and a limb would float away."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

from ...geometry.fields.grid import Grid
from ...geometry.neighbours import nearest
from ..parts import links

SMALLEST_PIECE = 30  # nodes; a smaller one is a droplet, which the level set drops
WIDTH, DEPTH = 1.5, 0.06  # of a joint: its Gaussian's in cells, and how far below zero its middle lies at least
POINTS_PER_CELL, STRAIGHTENING = 2, 2.0  # along a joint; and over how many cells its zigzags are smoothed


def joined(values: np.ndarray, grid: Grid, rest: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """`values` with rods between the pieces that a shape connects. Its samples went from `rest` to `positions`."""
    labels, _ = ndimage.label(values < 0)
    large = np.bincount(labels.ravel()) >= SMALLEST_PIECE
    if large[1:].sum() < 2:
        return values
    nodes = ((positions - grid.low) / grid.cell).round().astype(int).clip(0, np.subtract(grid.shape, 1))
    pieces = labels[tuple(nodes.T)]
    rods = [_evenly(positions[path], grid.cell) for path in _joints(pieces * large[pieces], rest, positions)]
    if not rods:
        return values
    points = np.vstack(rods)
    near = ndimage.maximum_filter(grid.splat(points, np.ones((len(points), 1)))[0] > 0, 2 * round(3 * WIDTH) + 1)
    distance, index = (column[:, 0] for column in nearest(grid.positions(near), points))
    depths = 2 * grid.sample(values[None], points)[:, 0].clip(0) + DEPTH
    values = values.copy()
    values[near] -= depths[index] * np.exp(-((distance / (WIDTH * grid.cell)) ** 2) / 2)
    return values


def _joints(pieces: np.ndarray, rest: np.ndarray, positions: np.ndarray) -> Iterator[list[int]]:
    """The shortest paths over the shape that span the `pieces` [n], by Kruskal's algorithm. 0 is no piece."""
    if not pieces.any():
        return
    start, end = links(rest)
    lengths = np.linalg.norm(positions[start] - positions[end], axis=1) + 1e-9
    graph = coo_array((lengths, (start, end)), (len(rest),) * 2).tocsr()
    distance, previous, source = dijkstra(graph, False, np.flatnonzero(pieces), True, min_only=True)
    owner = np.where(source < 0, 0, pieces[source.clip(0)])
    borders, tree = np.flatnonzero(owner[start] != owner[end]), DisjointSet(np.unique(owner))
    for link in borders[(distance[start] + lengths + distance[end])[borders].argsort()]:
        if tree.merge(owner[start[link]], owner[end[link]]):
            halves = [start[link]], [end[link]]
            for half in halves:
                while previous[half[-1]] >= 0:
                    half.append(previous[half[-1]])
            yield halves[0][::-1] + halves[1]


def _evenly(path: np.ndarray, cell: float) -> np.ndarray:
    along = np.r_[0, np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum()]
    at = np.linspace(0, along[-1], int(POINTS_PER_CELL * along[-1] / cell) + 2)
    points = np.stack([np.interp(at, along, column) for column in path.T], 1)
    reach = round(3 * POINTS_PER_CELL * STRAIGHTENING)  # its ends repeat, so that smoothing does not pull them in
    return ndimage.gaussian_filter1d(np.pad(points, [(reach, reach), (0, 0)], "edge"), reach / 3, 0).astype("f4")
