"""Deforms each of two surfaces smoothly onto the other.

Entropic transport between two nets says where each node should go, smoothing keeps the net in one piece, and the
next transport compares the nodes both where they start and where they end. Blur and smoothing shrink together.
"""

import numpy as np
from scipy.spatial.distance import cdist

from ..progress import Progress, stages
from .ends import Points
from .frames import lerp
from .nets import Net

# The net's depth in halvings, the blur from first to last, and the rounds.
LEVELS = ((8, 0.5, 0.2, 12), (10, 0.2, 0.09, 12), (11, 0.09, 0.05, 9))
SMOOTHING, FACING, LANDMARK_PULL = 1.5, 1.5, 5.0  # in blurs
LANDMARK_REACH = 0.4
SINKHORN_STEPS = 8


def match(first: Points, second: Points, landmarks: np.ndarray, progress: Progress) -> list[Net]:
    """A net on each surface, whose moves take it to the other. `landmarks` [2, l, 3] are drawn to each other."""
    nets: list[Net] = []
    reports = stages(progress, *(rounds * 3**depth for depth, _, _, rounds in LEVELS))
    for (depth, *blurs, rounds), report in zip(LEVELS, reports, strict=True):
        coarser, nets = nets, [Net(first, depth), Net(second, depth)]
        for net, before in zip(nets, coarser, strict=False):
            net.moves = before.carry(net.nodes)[0]
        _anneal(nets, landmarks, np.geomspace(blurs[0], blurs[1], rounds).tolist(), report)
    return nets


def _anneal(nets: list[Net], landmarks: np.ndarray, blurs: list[float], progress: Progress) -> None:
    one, other = nets
    near = [np.exp(-cdist(net.positions, marks) / LANDMARK_REACH) for net, marks in zip(nets, landmarks, strict=True)]
    potential = np.zeros_like(other.masses)
    for done, blur in enumerate(blurs):
        progress(done / len(blurs))
        if done % 3 == 0:
            smoothers = [net.smoother(SMOOTHING * blur) for net in nets]
        paths = np.c_[one.positions, one.positions + one.moves], np.c_[other.positions + other.moves, other.positions]
        rows, columns = (
            np.c_[0.7 * path, FACING * blur * net.nodes.normals, LANDMARK_PULL * blur * nearness].astype("f4")
            for path, net, nearness in zip(paths, nets, near, strict=True)
        )
        kernel = _kernel(rows, columns, potential, blur)
        scales = np.ones_like(potential)
        for _ in range(SINKHORN_STEPS):
            left = one.masses / (kernel @ (scales * other.masses))
            scales = (1 / (left @ kernel)).clip(1e-8, 1e8)
        potential += blur**2 * np.log(scales)
        wishes = _wishes(one, other, kernel, scales * other.masses), _wishes(other, one, kernel.T, left)
        for net, smooth, wanted in zip(nets, smoothers, wishes, strict=True):
            net.moves = smooth(wanted)
            net.moves += smooth(wanted - net.moves)  # one pass leaves the tips of limbs behind


def _kernel(rows: np.ndarray, columns: np.ndarray, potential: np.ndarray, blur: float) -> np.ndarray:
    """exp((potential - squared distance) / blur**2), with each row scaled to a peak of 1."""
    kernel = rows @ (columns.T * (2 / blur**2))
    kernel += (potential - np.square(columns).sum(1)) / blur**2
    kernel -= kernel.max(1, keepdims=True)
    return np.exp(np.maximum(kernel, -45, out=kernel), out=kernel)  # smaller numbers end as slow denormals


def _wishes(net: Net, other: Net, kernel: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The moves that the transport asks of `net`. Partners that face the other way would fold it, and have no say."""
    ours, theirs = (np.insert(side.nodes.normals, 0, 1, axis=1) for side in (net, other))
    columns = weights[:, None, None] * theirs[:, :, None] * np.insert(other.positions, 3, 1, axis=1)[:, None]
    sums = (kernel @ columns.reshape(-1, 16)).reshape(-1, 4, 4)
    agreed = np.einsum("ni,nij->nj", ours, sums / (sums[:, :1, 3:] + 1e-37))  # weighted by 1 + the cosine
    asked = agreed[:, :3] / agreed[:, 3:].clip(1e-3) - net.positions
    return lerp(net.moves, asked, agreed[:, 3:].clip(0, 1)).astype("f4")
