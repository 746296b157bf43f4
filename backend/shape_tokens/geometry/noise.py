"""How noisy a cloud is, so that nobody has to say, and how to calm one that is too dense for its noise."""

import numpy as np

from .neighbours import group_sums, nearest
from .scans import inliers, local_planes
from .shapes import Cloud

PROBES = 384
NEIGHBOURS = 24
MOST_ROUGHNESS = 0.31  # past this, neighbours form a ball and no longer show the surface
LEAST_POINTS = 1024
LINE, SHEET = 0.35, 0.45  # a neighbourhood's second spread over its first; random points on a plane have 0.55


def calm(cloud: Cloud, most: int) -> tuple[Cloud, float]:
    """At most `most` points of a shuffled cloud, dense noise averaged, and the noise left, in neighbourhood radii."""
    if cloud.exact or len(cloud) < 4 * NEIGHBOURS:
        return cloud.take(slice(most)), 0
    if (across := _points_across_lines(cloud.points)) < len(cloud):
        cloud = _merged(cloud, across, across)
    legible = len(cloud)
    while legible >= 2 * LEAST_POINTS and roughness(cloud.points[:legible]) > MOST_ROUGHNESS:
        legible //= 2
    # Merging m points divides the noise by the root of m, and multiplies the spacing by as much.
    wanted = min(int((legible * len(cloud)) ** 0.5), most)
    if wanted < 0.6 * len(cloud) and _noise(cloud.points) > 0.05:
        cloud = _merged(cloud, min(legible, wanted), wanted)
    cloud = cloud.take(slice(most))
    return cloud, _noise(cloud.points)


def roughness(points: np.ndarray) -> float:
    """How far the smoother neighbourhoods are from a quadric, in their own radii."""
    around, spread, axes = _neighbourhoods(points)
    z, y, x = np.moveaxis(around @ axes / np.sqrt(spread.sum(1) / NEIGHBOURS + 1e-30)[:, None, None], -1, 0)
    terms = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], 1)
    fit = np.linalg.solve(terms @ terms.transpose(0, 2, 1) + 1e-6 * np.eye(6), terms @ z[..., None])
    residual = z - (fit * terms).sum(1)
    return float(np.quantile(np.sqrt((residual**2).sum(1) / (NEIGHBOURS - 6)), 0.25))


def _neighbourhoods(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A few points' neighbours about their centre, their spreads from least to most, and the axes of those."""
    around = points[nearest(points[:PROBES], points, NEIGHBOURS)[1]]
    around -= around.mean(1, keepdims=True)
    return around, *np.linalg.eigh(around.transpose(0, 2, 1) @ around)


def _points_across_lines(points: np.ndarray) -> int:
    """How many points to keep of a scan made of lines, for them to lie as close across the lines as along them."""

    def breadth(count: int) -> float:
        spread = _neighbourhoods(points[:count])[1]
        return float(np.quantile(spread[:, 1] / (spread[:, 2] + 1e-30), 0.25))

    count = len(points)
    if count >= 4 * LEAST_POINTS and breadth(count) < LINE:
        while (count := count // 2) >= 2 * LEAST_POINTS:
            if breadth(count) > SHEET:
                return count // 2
    return len(points)  # a true wire stays a line, however few its points


def _noise(points: np.ndarray) -> float:
    """Seen through fewer points, noise looks smoother and true detail rougher."""
    fine, coarse = roughness(points), roughness(points[: len(points) // 2])
    return fine if coarse < fine or fine > MOST_ROUGHNESS else 0


def _merged(cloud: Cloud, legible: int, count: int) -> Cloud:
    """Average the points in `count` columns across the surface, which its first `legible` points show."""
    guides = cloud.points[:legible]
    distance, near = nearest(guides, guides, 16)
    good = inliers(guides, distance, near)
    centres, normals = local_planes(guides, near[good])
    guide = nearest(cloud.points, centres)[1][:, 0]
    offsets = cloud.points - centres[guide]
    close = np.linalg.norm(offsets, axis=1) < 1.5 * distance[good, -1][guide]
    flat = (cloud.points - normals[guide] * np.einsum("ij,ij->i", offsets, normals[guide])[:, None])[close]

    cloud = cloud.take(close)
    column = nearest(flat, flat[:count])[1][:, 0]
    sums = group_sums(column, np.vstack([cloud.points.T, np.ones(len(cloud))]), min(count, len(cloud)))
    filled = np.flatnonzero(sums[:, 3])
    return Cloud(sums[filled, :3] / sums[filled, 3:], cloud.take(filled).normals)
