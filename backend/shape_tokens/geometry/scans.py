"""What a raw cloud lacks that a mesh sample has: no outliers, an area for each point, and normals."""

from typing import NamedTuple

import numpy as np

from .neighbours import nearest, thinnest_axis
from .shapes import Cloud

NEIGHBOURS = 16


class Surfels(NamedTuple):
    """Oriented bits of surface in random order, so that any prefix is a fair sample."""

    points: np.ndarray  # [n, 3] float32
    normals: np.ndarray  # [n, 3] float32, unit
    areas: np.ndarray  # [n] float32, in any unit
    estimated: bool  # the normals were fitted to the points, so they are rough and have no sign


def surfels_of(cloud: Cloud) -> Surfels:
    """Clean up a shuffled cloud of unit size."""
    points = cloud.points.astype(np.float32)
    if cloud.exact and cloud.normals is not None:
        return Surfels(points, cloud.normals, np.ones(len(points), np.float32), estimated=False)

    distance, near = nearest(points, points, NEIGHBOURS)
    keep = inliers(points, distance, near)
    normals = local_planes(points, near[keep])[1] if cloud.normals is None else cloud.normals[keep]
    return Surfels(points[keep], normals, distance[keep, 1:].mean(1) ** 2, estimated=cloud.normals is None)


def local_planes(points: np.ndarray, near: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre and unsigned normal of each neighbourhood in `near` [n, count]."""
    around = points.take(near, 0)
    centres = np.einsum("nki->ni", around) / near.shape[1]
    around -= centres[:, None]
    return centres, thinnest_axis(np.ascontiguousarray(around.transpose(0, 2, 1)) @ around)


def inliers(points: np.ndarray, distance: np.ndarray, near: np.ndarray) -> np.ndarray:
    """Which points belong to a surface, given each one's distances to its neighbours `near`."""
    reach = distance[:, 1:].mean(1)
    # An outlier near the surface is far sparser than its own neighbours are. A sparse part of the scan is not.
    keep = reach <= 2 * np.sort(reach[near], 1)[:, near.shape[1] // 2]
    # Farther out, its neighbours are outliers too, and they do not lie flat.
    sparse = reach > 5 * np.median(reach)
    centres, normals = local_planes(points, near[sparse])
    depth = np.einsum("nki,ni->nk", points[near[sparse]] - centres[:, None], normals).std(1)
    flat = np.ones(len(points), bool)
    flat[sparse] = depth < 0.15 * reach[sparse]
    keep[sparse] &= (flat & keep)[near[sparse]].mean(1) > 0.75
    return keep
