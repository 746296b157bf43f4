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
    reach = distance[:, 1:].mean(1)
    # An outlier is far sparser than its own neighbours are; a sparse part of the scan is not.
    keep = reach <= 2 * np.median(reach[near], axis=1)
    normals = cloud.normals
    if normals is None:
        offsets = points[near] - points[:, None]
        offsets -= offsets.mean(1, keepdims=True)
        normals = thinnest_axis(offsets.transpose(0, 2, 1) @ offsets)
    return Surfels(points[keep], normals[keep], reach[keep] ** 2, estimated=cloud.normals is None)
