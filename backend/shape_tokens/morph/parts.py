"""Separate parts, such as letters, and which of one shape's go to which of the other's."""

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from ..geometry.neighbours import group_sums, nearest
from ..geometry.spacing import area_per_point

NEIGHBOURS, REACH = 10, 1.8  # a sample is joined to so many others, within so many spacings; a wider gap separates
MIN_SHARE = 0.005  # of the area; a smaller piece goes with the part that is nearest
SHARE_WEIGHT, LANDMARK_BONUS = 0.1, 100  # beside the squared distance between centres, when parts are paired
ROW_SLOPE, ROW_SHARE = 0.5, 0.15  # the sine of the slope to a neighbour in a row, and its least share of the largest
MAX_IMBALANCE = 4  # between the shares of two partners; the points of the smaller would not cover the larger


def links(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of samples that are neighbours on the surface."""
    distance, index = nearest(positions, positions, NEIGHBOURS + 1)
    rows, columns = (distance < REACH * area_per_point(positions) ** 0.5).nonzero()
    return rows, index[rows, columns]


def separate_parts(positions: np.ndarray) -> np.ndarray:
    """The part [n] that each sample is in, from 0. What lies within another part, like an inner wall, belongs to it."""
    pairs = links(positions)
    graph = sparse.coo_array((np.ones(len(pairs[0]), bool), pairs), (len(positions),) * 2)
    piece = connected_components(graph, directed=False)[1]
    sizes = np.bincount(piece)
    large = np.flatnonzero(sizes >= min(MIN_SHARE * len(positions), sizes.max()))
    lows, highs = (np.array([end(positions[piece == one], 0) for one in large]) for end in (np.min, np.max))
    enclosed = ((lows[:, None] > lows) & (highs[:, None] < highs)).all(2).any(1)
    kept = np.isin(piece, large[~enclosed])
    piece[~kept] = piece[kept][nearest(positions[~kept], positions[kept])[1][:, 0]] if not kept.all() else 0
    return np.unique(piece, return_inverse=True)[1]


def in_a_row(positions: np.ndarray, parts: np.ndarray) -> bool:
    """Whether another part stands beside the largest, as letters do, and not on or in it, as antlers and wheels do.

    The shape stands on +z.
    """
    sizes = np.bincount(parts)
    centres, largest = group_sums(parts, positions.T, len(sizes)) / sizes[:, None], sizes.argmax()
    arms, body = centres - centres[largest], positions[parts == largest] - centres[largest]
    lengths = np.linalg.norm(arms, axis=1)
    beyond = lengths**2 > (body @ arms.T).max(0)
    return bool((beyond & (np.abs(arms[:, 2]) < ROW_SLOPE * lengths) & (sizes > ROW_SHARE * sizes[largest])).any())


def group_parts(positions: list[np.ndarray], parts: list[np.ndarray], landmarks: np.ndarray) -> list[np.ndarray]:
    """The group [n] of each sample of two aligned shapes. A group of the first goes to the same group of the second.

    Parts are paired one to one, by place and size. A spare part joins the nearest pair, so it splits off or merges.
    """
    shares = [np.bincount(part) / len(part) for part in parts]
    centres = [
        group_sums(part, points.T, len(share)) / (len(part) * share[:, None])
        for points, part, share in zip(positions, parts, shares, strict=True)
    ]
    costs = cdist(*centres, "sqeuclidean") + SHARE_WEIGHT * np.log(shares[0][:, None] / shares[1]) ** 2
    marked = tuple(parts[side][cdist(landmarks[side], positions[side]).argmin(1)] for side in (0, 1))
    costs[marked] -= LANDMARK_BONUS
    pairs = np.array(linear_sum_assignment(costs))
    while True:
        groups = [cdist(centre, centre[paired]).argmin(1) for centre, paired in zip(centres, pairs, strict=True)]
        for group, paired in zip(groups, pairs, strict=True):
            group[paired] = np.arange(len(paired))
        imbalance = np.abs(np.log(np.bincount(groups[0], shares[0]) / np.bincount(groups[1], shares[1])))
        imbalance[groups[0][marked[0]]] = 0
        if imbalance.max() <= np.log(MAX_IMBALANCE):
            return [group[part] for group, part in zip(groups, parts, strict=True)]
        pairs = np.delete(pairs, imbalance.argmax(), 1)
