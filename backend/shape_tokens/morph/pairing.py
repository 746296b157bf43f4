"""Pairs two clouds point for point, close to the optimal assignment, in close to linear time."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from ..progress import Progress, stages

EXACT_DEPTH = 9  # so many halvings leave few enough cells to assign all at once
BLOCK = 32  # the fewest pairs that swap partners among themselves


def pair_up(first: np.ndarray, second: np.ndarray, rng: np.random.Generator, progress: Progress) -> np.ndarray:
    """For each row of `first` [n, d], its own row of `second` [n, d].

    Both are cut into cells of equally many points. The cells are paired, then their quarters, and so on.
    """
    count = len(first)
    if count < 2 ** (EXACT_DEPTH + 1):
        return _assign(first, second)
    depths = range(EXACT_DEPTH, count.bit_length() - 1, 2)[: max((count.bit_length() - EXACT_DEPTH - 2) // 2, 1)]
    orders = [halve(rows, depths[-1]) for rows in (first, second)]
    *reports, last = stages(progress, *(2**depth for depth in depths), count / 2)
    for depth, report in zip(depths, reports, strict=True):
        one, other = (cell_means(rows[order], depth) for rows, order in zip((first, second), orders, strict=True))
        if depth == EXACT_DEPTH:
            partner = _assign(one, other)
        else:
            partner = _swap(one, other, (4 * partner[:, None] + np.arange(4)).ravel(), 4, rng, report)
    cell = np.repeat(partner, np.diff(_bounds(count, depths[-1])))
    partner = np.empty(count, np.int64)
    partner[orders[0][cell.argsort(kind="stable")]] = orders[1]
    return _swap(first, second, partner, 2, rng, last)


def halve(rows: np.ndarray, depth: int) -> np.ndarray:
    """The order that sorts `rows` into `2**depth` compact cells, by halving each across its widest axis."""
    order, apart = np.arange(len(rows)), 2 * float(np.ptp(rows)) + 1
    for level in range(depth):
        bounds = _bounds(len(rows), level)
        sizes = np.diff(bounds)
        probes = rows[order[bounds[:-1, None] + sizes[:, None] * np.arange(16) // 16]]
        key = rows.take(order * rows.shape[1] + probes.var(1).argmax(1).repeat(sizes))
        order = order[(key + apart * np.arange(len(sizes)).repeat(sizes)).argsort()]
    return order


def cell_means(ordered: np.ndarray, depth: int) -> np.ndarray:
    bounds = _bounds(len(ordered), depth)
    return np.add.reduceat(ordered, bounds[:-1]) / np.diff(bounds).astype(ordered.dtype)[:, None]


def _bounds(count: int, depth: int) -> np.ndarray:
    return np.arange(2**depth + 1) * count // 2**depth


def _assign(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return linear_sum_assignment(cdist(first, second, "sqeuclidean"))[1]


def _swap(
    first: np.ndarray,
    second: np.ndarray,
    partner: np.ndarray,
    rounds: int,
    rng: np.random.Generator,
    progress: Progress,
) -> np.ndarray:
    """Improve `partner` within blocks of neighbours, which are cut differently each round."""
    depth = (len(first) // BLOCK).bit_length() - 1
    bounds = _bounds(len(first), depth)
    for done in range(rounds):
        axes = np.linalg.qr(rng.normal(size=(first.shape[1],) * 2))[0].astype("f4")
        order = halve((second[partner] if done % 2 else first) @ axes, depth)
        theirs = partner[order]
        one, other = first[order].astype(float), second[theirs].astype(float)
        for index, block in enumerate(map(slice, bounds[:-1], bounds[1:])):
            if index % 512 == 0:
                progress((done + index / len(bounds)) / rounds)
            theirs[block] = theirs[block][_assign(one[block], other[block])]
        partner[order] = theirs
    return partner
