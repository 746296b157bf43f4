"""Consistent normal orientation: votes from visibility, and propagation over a graph."""

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from .sampling import GOLDEN

VIEWS = 48  # each is also used from the opposite side


def spiral_views(count: int) -> np.ndarray:
    """Cameras spread over a hemisphere, [count, 3, 3]. The rows of each point right, up and towards it."""
    height, angle = (np.arange(count) + 0.5) / count, 2 * np.pi * GOLDEN * np.arange(count)
    across, flat = np.c_[-np.sin(angle), np.cos(angle), 0 * angle], np.sqrt(1 - height**2)
    towards = np.c_[np.cos(angle) * flat, np.sin(angle) * flat, height]
    return np.stack([across, np.cross(towards, across), towards], 1).astype(np.float32)


def visibility_votes(points: np.ndarray, normals: np.ndarray, pixel: float) -> np.ndarray:
    """How often each point is frontmost in an orthographic depth buffer, seen from its front and its back: [2, n]."""
    seen = np.zeros((2, len(points)))
    for view in spiral_views(VIEWS):
        x, y, depth = view @ points.T / pixel
        cell = np.floor(x).astype(np.int64) << 21 ^ np.floor(y).astype(np.int64) & (1 << 21) - 1
        rank = ((depth - depth.min()) / (np.ptp(depth) + 1e-30) * ((1 << 20) - 1)).astype(np.int64)
        order = np.argsort(cell << 21 | rank)
        ends = np.flatnonzero(np.diff(cell[order]))
        # One sort serves the view and its opposite.
        for front, sign in (order[np.r_[ends, -1]], 1), (order[np.r_[0, ends + 1]], -1):
            facing = sign * normals[front] @ view[2]
            seen[(facing < 0).astype(int), front] += facing**4  # a grazing look can slip round a thin wall
    return seen


def propagate_orientation(agreement: csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Signs that make neighbours agree, and each node's connected component. Negative links ask for opposite signs.

    As in Boruvka's algorithm, each round joins every group to the one with which it has the strongest link. Links add
    up along a whole border, so one wrong pair cannot turn a limb inside out, as it does on a spanning tree.
    """
    signs, component = np.ones(agreement.shape[0]), np.arange(agreement.shape[0])
    while True:
        agreement = agreement.copy()
        agreement.setdiag(0)
        agreement.eliminate_zeros()
        if not agreement.nnz:
            return signs, component
        count, links = agreement.shape[0], agreement.tocoo()
        order = np.lexsort((-np.abs(links.data), links.row))
        best = order[np.unique(links.row[order], return_index=True)[1]]
        # Weak links wait until their groups have grown.
        best = best[np.abs(links.data[best]) >= 0.5 * np.median(np.abs(links.data[best]))]
        one, two, flip = links.row[best], links.col[best], count * (links.data[best] < 0)
        # Node i is a group as it is, and i + count the same group flipped.
        ends = np.r_[one, one + count], np.r_[two + flip, two + count - flip]
        label = connected_components(coo_array((np.ones(len(ends[0])), ends), (2 * count, 2 * count)), False)[1]
        sign = np.where(label[:count] <= label[count:], 1.0, -1.0)
        group = np.unique(np.minimum(label[:count], label[count:]), return_inverse=True)[1]
        merge = csr_array((sign, (np.arange(count), group)))
        agreement = (merge.T @ agreement @ merge).tocsr()
        signs, component = signs * sign[component], group[component]
