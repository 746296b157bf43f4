"""Where the tokens go: cells that tile the surface, smaller where it is harder to describe."""

from typing import NamedTuple

import numpy as np

from ...geometry.neighbours import group_scatter, group_sums, main_axis, nearest
from ...geometry.scans import Surfels

GROWTH = 1.3  # of the number of cells, each round
POINTS_PER_CELL = 20  # enough to judge a cell while there are still rounds to come
FLAT_COST = 0.01  # keeps the cells of a plane from growing without bound
SETTLING_ROUNDS = 2


class Layout(NamedTuple):
    anchors: np.ndarray  # [k, 3], the centres of the cells
    scales: np.ndarray  # [k], RMS distance from a cell's surface to its anchor
    shares: np.ndarray  # [k], of the whole area
    owner: np.ndarray  # [n], each point's cell


def lay_out(surfels: Surfels, count: int) -> Layout:
    """Grow `count` Voronoi cells from one, each round moving anchors to centroids and splitting the costliest."""
    anchors = surfels.points[:1]
    while len(anchors) < count:
        anchors = _split(surfels, anchors, min(int(len(anchors) * GROWTH) + 1, count) - len(anchors))
    for _ in range(SETTLING_ROUNDS):
        anchors = _centroids(surfels.points[: 32 * count], anchors)[0]

    distance, owner = (column[:, 0] for column in nearest(surfels.points, anchors))
    members, spread, area = group_sums(owner, np.stack([np.ones_like(distance), distance**2, surfels.areas]), count).T
    # The gap to the next anchor steadies the scale of a cell with few points.
    gap = nearest(anchors, anchors, 2)[0][:, 1].clip(max=4 * distance.max())
    steadier = 2 * np.minimum(0.4 * gap, 3 * np.sqrt(spread.sum() / members.sum())) ** 2
    scales = np.sqrt((spread + steadier) / (members + 2)).clip(1e-7)
    return Layout(anchors, scales.astype(np.float32), (area / area.sum()).astype(np.float32), owner)


def _centroids(points: np.ndarray, anchors: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One step of k-means: the moved anchors, each point's cell, and each cell's number of points."""
    owner = nearest(points, anchors)[1][:, 0]
    members = np.bincount(owner, minlength=len(anchors))
    means = group_sums(owner, points.T, len(anchors)) / members.clip(1)[:, None]
    return np.where(members[:, None] > 0, means, anchors).astype(np.float32), owner, members


def _split(surfels: Surfels, anchors: np.ndarray, more: int) -> np.ndarray:
    seen = slice(max(POINTS_PER_CELL * len(anchors), 1024))
    points, count = surfels.points[seen], len(anchors)
    anchors, owner, members = _centroids(points, anchors)
    spread = group_scatter(owner, points - anchors[owner], count) / members.clip(1)[:, None, None]
    facing = group_scatter(owner, surfels.normals[seen], count) / members.clip(1)[:, None, None]

    # A token's error grows with its size and with its relief, most of all at corners and between close sheets.
    size = np.einsum("nii->n", spread)
    (bend, corner), (_, depth) = _lesser_shares(facing), _lesser_shares(spread)
    cost = np.bincount(owner, surfels.areas[seen], count) * np.sqrt(size) * (bend + 6 * corner + 8 * depth + FLAT_COST)

    chosen = np.argsort(-cost, kind="stable")[:more]
    step = (0.6 * np.sqrt(size[chosen, None]) * main_axis(spread[chosen])).astype(np.float32)
    twins = anchors[chosen] + step
    anchors[chosen] -= step
    return np.concatenate([anchors, twins])


def _lesser_shares(scatter: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Roughly the share of the trace in the two least eigenvalues, and in the least, from the invariants."""
    scatter = scatter / (np.einsum("nii->n", scatter)[:, None, None] + 1e-30)
    pairs = (np.einsum("nii->n", scatter) ** 2 - np.einsum("nij,nij->n", scatter, scatter)).clip(0) / 2
    determinant = np.einsum("ni,ni->n", scatter[:, 0], np.cross(scatter[:, 1], scatter[:, 2])).clip(0)
    return 1.5 * pairs, 1.5 * determinant / (pairs + 1e-6)
