"""Fills the gaps in a cloud that is made of lines, as from a spinning laser, so that it reads as a surface."""

import numpy as np

from .neighbours import main_axis, nearest
from .transforms import unit

NEIGHBOURS = 12
POINTS_PER_PROBE = 16
HALVINGS = 6  # of the cloud, in the search for the next line: that reaches across about 300 steps along one
LINE = 0.2  # the variance across a line, as a share of all. It is about 0.3 for random points on a plane
SMOOTH = np.cos(np.radians(25))  # between the steps to the lines on either side


def across_lines(points: np.ndarray) -> np.ndarray:
    """Shifts [n, 3] that spread shuffled `points` from their lines over the surface between them.

    A wire, a crease or a step in depth has no even run of lines beside it, and nothing is spread across it.
    """
    shifts, probes = np.zeros_like(points), points[: len(points) // POINTS_PER_PROBE + 1]
    lined = (_tangents(probes, points)[2] < LINE)[nearest(probes, probes, 9)[1]].mean(1) > 0.6
    if not lined.any():
        return shifts
    chosen = np.flatnonzero(lined[nearest(points, probes)[1][:, 0]])
    steps, targets = _next_lines(points, chosen)
    ways, between, across = unit(steps), np.zeros(len(points), bool), np.zeros_like(points)
    between[chosen], across[chosen] = (ways[0] * ways[1]).sum(1) < -SMOOTH, unit(ways[0] - ways[1])
    aligned = np.abs((across[targets] * ways).sum(2)) > SMOOTH
    between[chosen] &= (between[targets] & aligned).any(0)  # a run takes four lines
    open_ = between[chosen] | between[targets] & aligned
    share = np.random.default_rng(0).uniform(-0.5, 0.5, len(chosen))
    side, each = (share < 0).astype(int), np.arange(len(chosen))
    side = np.where(open_[side, each], side, 1 - side)
    share, step = np.abs(share[:, None]) * open_[side, each, None], steps[side, each]
    # It follows the parabola through three lines, which does not cut the corners of a curved surface.
    lengths = np.linalg.norm(steps, axis=2, keepdims=True)
    bend = ways.sum(0) * between[chosen, None] / (lengths.sum(0) + 1e-20)
    shifts[chosen] = share * step - share * (1 - share) * bend * lengths[side, each] ** 2
    return shifts


def _tangents(places: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of each place's neighbours: their main axis [n, 3], their radius, and the share of their variance off it."""
    distances, near = nearest(places, points, NEIGHBOURS)
    around = points[near] - points[near].mean(1, keepdims=True)
    axes = main_axis(around.transpose(0, 2, 1) @ around)
    along = np.square(around @ axes[..., None]).sum((1, 2))
    return axes, distances[:, -1], 1 - along / (np.square(around).sum((1, 2)) + 1e-30)


def _next_lines(points: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The steps [2, m, 3] from the `chosen` points to the line on each side, or zeros, and a point [2, m] on each."""
    tangents, radii, _ = _tangents(points[chosen], points)
    steps, targets = np.zeros((2, len(chosen), 3), points.dtype), np.tile(chosen, (2, 1))
    seeking = np.arange(len(chosen))
    for halved in range(1, HALVINGS + 1):
        if not len(seeking) or len(points) >> halved < NEIGHBOURS:
            break
        near = nearest(points[chosen[seeking]], points[: len(points) >> halved], 2 * NEIGHBOURS)[1]
        offsets = points[near] - points[chosen[seeking], None]
        along = np.einsum("nki,ni->nk", offsets, tangents[seeking])
        offsets -= along[..., None] * tangents[seeking, None]
        apart = np.linalg.norm(offsets, axis=2)
        beside = apart > np.maximum(np.abs(along), radii[seeking, None] / 2)
        for side in 0, 1:
            allowed = beside & ~steps[side, seeking].any(1)[:, None]
            if side:
                allowed &= np.einsum("nki,ni->nk", offsets, steps[0, seeking]) < 0
            row = np.flatnonzero(allowed.any(1))
            column = np.where(allowed[row], apart[row], np.inf).argmin(1)
            steps[side, seeking[row]], targets[side, seeking[row]] = offsets[row, column], near[row, column]
        seeking = seeking[~steps[1, seeking].any(1)]
    return steps, targets
