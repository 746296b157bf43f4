"""Where the tokens go: a centroidal Voronoi tessellation, with smaller cells where the surface is more complex."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..spatial import Groups, NeighbourSearch, principal_axis, trace
from .surfels import Surfels

GROWTH = 1.3  # of the number of cells, each round
POINTS_PER_CELL = 20  # enough to judge a cell while there are still rounds to come
FLAT_COST = 0.01  # keeps the cells of a plane from growing without bound
CORNER_COST, THICKNESS_COST = 6, 8  # relative to a bend: the network fits corners and close sheets worst
SCAN_SPLIT_POINTS = 10  # where a scan is sparse, a cell is large but has too few points for two tokens
SPLIT_STEP = 0.6  # in scales, from a split cell's anchor to about the centroid of each half
LLOYD_ROUNDS, LLOYD_POINTS = 2, 32  # after the last split, with this many points a cell


class Layout(NamedTuple):
    anchors: Tensor  # [k, 3], the centres of the cells
    scales: Tensor  # [k], RMS distance from a cell's surface to its anchor
    areas: Tensor  # [k], as fractions of the whole
    cell: Tensor  # [n], each point's cell


def lay_out(surfels: Surfels, count: int, anchors: Tensor | None = None) -> Layout:
    """Grow `anchors`, or one, to `count` by bisecting k-means: each round is a Lloyd step and splits the costliest."""
    anchors = surfels.points[:1] if anchors is None else anchors
    while len(anchors) < count:
        seen = surfels.take(slice(max(POINTS_PER_CELL * len(anchors), 1024)))
        least = SCAN_SPLIT_POINTS * surfels.estimated * len(seen.points) / len(surfels.points)
        anchors = _split(seen, anchors, min(int(len(anchors) * GROWTH) + 1, count) - len(anchors), least)
    for _ in range(LLOYD_ROUNDS):
        anchors = _lloyd_step(surfels.points[: LLOYD_POINTS * count], anchors)[0]

    search = NeighbourSearch(anchors)
    cells = Groups(cell := search.nearest(surfels.points)[:, 0], count)
    distance = (surfels.points - anchors.index_select(0, cell)).norm(dim=1)
    spread, area = cells.sum(torch.stack([distance**2, surfels.areas], 1)).T
    # A prior worth two points, from the gap to the next anchor, steadies the scale of a cell with few.
    gap = (anchors[search.nearest(anchors, 2)[:, 1]] - anchors).norm(dim=1).minimum(4 * distance.max())
    prior = 2 * torch.minimum(0.4 * gap, 3 * (spread.sum() / len(cell)).sqrt()) ** 2
    return Layout(anchors, ((spread + prior) / (cells.counts + 2)).sqrt().clamp(min=1e-7), area / area.sum(), cell)


def _lloyd_step(points: Tensor, anchors: Tensor) -> tuple[Tensor, Tensor, Groups]:
    """One step of k-means: the moved anchors, each point's cell, and the points by cell."""
    cells = Groups(cell := NeighbourSearch(anchors).nearest(points)[:, 0], len(anchors))
    return torch.where(cells.counts[:, None] > 0, cells.mean(points), anchors), cell, cells


def _split(surfels: Surfels, anchors: Tensor, more: int, least: float) -> Tensor:
    """Split the `more` costliest cells, but last of all those with fewer than `least` surfels."""
    anchors, cell, cells = _lloyd_step(surfels.points, anchors)
    covariance = cells.mean(_outer(surfels.points - anchors.index_select(0, cell)))
    scale = trace(covariance).sqrt()
    # A token's error grows with its size and with its relief, most of all at corners and between close sheets.
    bend, corner = _minor_eigenvalues(cells.mean(_outer(surfels.normals)))
    complexity = bend + CORNER_COST * corner + THICKNESS_COST * _minor_eigenvalues(covariance)[1] + FLAT_COST
    cost = cells.sum(surfels.areas) * scale * complexity * torch.where(cells.counts < least, 1e-6, 1)
    chosen = cost.argsort(descending=True, stable=True)[:more]
    step = SPLIT_STEP * scale[chosen, None] * principal_axis(covariance[chosen])
    return torch.cat([anchors.index_put((chosen,), anchors[chosen] - step), anchors[chosen] + step])


def _outer(vectors: Tensor) -> Tensor:
    columns = vectors.T.contiguous()  # long rows multiply several times faster than rows of three
    return (columns[:, None] * columns).permute(2, 0, 1)


def _minor_eigenvalues(matrices: Tensor) -> tuple[Tensor, Tensor]:
    """Estimates, from the invariants, of the two smallest eigenvalues together and the smallest, over the trace."""
    matrices = matrices / (trace(matrices)[:, None, None] + 1e-30)
    pairs = (trace(matrices) ** 2 - matrices.square().sum((1, 2))).clamp(min=0) / 2
    determinant = (matrices[:, 0] * matrices[:, 1].cross(matrices[:, 2], dim=1)).sum(1).clamp(min=0)
    return 1.5 * pairs, 1.5 * (determinant / (pairs + 1e-6)).minimum(pairs)
