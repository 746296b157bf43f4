"""The surface that Gaussian splats show. Their centres lie on it only roughly, and leave its plain parts bare."""

import numpy as np

from .neighbours import nearest
from .orientation import spiral_views
from .shapes import SPLAT_AXES, Cloud

SAMPLES = 800_000  # they stand for the Gaussians, with about eighty behind each pixel
VIEWS, PIXELS = 12, 10_000  # each view is also used from the opposite side, and the object covers about so many pixels
OPAQUE = 1.2  # the optical depth at which a ray has met the surface
VOXEL = 1 / 64  # in diagonals, for a first measure of the area
HIDDEN, HIDDEN_SHARE = 0.012, 0.1  # in diagonals from what the views see; with more splats hidden, they show a place
PROBES, WITNESSES = 2000, 24  # a few rays slip through any wall, so it takes many to see a splat


def surface_of_splats(cloud: Cloud) -> Cloud:
    """What depth cameras around an object of splats would measure. Any other cloud stays as it is, as does a place."""
    ranks = [np.ndim(cloud.attributes.get(name, 0)) for name in ("opacity", *SPLAT_AXES)]
    if ranks != [1, 2, 2, 2] or len(cloud) < PROBES:
        return cloud
    axes = np.stack([cloud.attributes[name] for name in SPLAT_AXES], 2).astype(float)
    usable = np.isfinite(cloud.points).all(1) & np.isfinite(axes).all((1, 2)) & (cloud.attributes["opacity"] > 0)
    low, middle, high = np.nanquantile(cloud.points, [0.01, 0.5, 0.99], axis=0)  # far floaters have no say
    if not (size := np.linalg.norm(high - low)) > 0:
        return cloud
    usable &= np.linalg.norm(cloud.points - middle, axis=1) < size
    if usable.sum() < PROBES:
        return cloud
    centres, rng = (cloud.points - middle) / size, np.random.default_rng(0)
    points, viewpoints = _scan(centres[usable], axes[usable] / size, cloud.attributes["opacity"][usable], rng)
    probes = rng.choice(np.nan_to_num(centres), PROBES)
    if len(points) < PROBES or (nearest(probes, points, WITNESSES)[0][:, -1] > HIDDEN).mean() > HIDDEN_SHARE:
        return cloud
    return Cloud(middle + size * points, attributes={"viewpoint": viewpoints}, up=cloud.up)


def _scan(
    centres: np.ndarray, axes: np.ndarray, opacity: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Where each pixel's ray becomes opaque, and the way back to its camera. `axes` [n, 3, 3] are columns."""
    # Seen along d, a Gaussian covers an area of |d @ sections|.
    sections = 2 * np.pi * opacity[:, None, None] * np.cross(axes[..., [1, 2, 0]], axes[..., [2, 0, 1]], axis=1)
    areas = np.linalg.norm(sections, axis=(1, 2)) + 1e-30
    splat = areas.cumsum().searchsorted((np.arange(SAMPLES) + 0.5) / SAMPLES * areas.sum())
    samples = centres[splat] + np.einsum("nij,nj->ni", axes[splat], rng.normal(size=(SAMPLES, 3)))
    pixel = VOXEL * (len(np.unique(np.floor(centres / VOXEL) @ [1, 1 << 10, 1 << 20])) / 6 / PIXELS) ** 0.5
    hits, viewpoints = [], []
    for view in spiral_views(VIEWS):
        x, y, depth = view @ samples.T.clip(-2, 2) + 4
        cell = (x / pixel).astype(np.int64) << 18 | (y / pixel).astype(np.int64)
        order = np.argsort(cell << 24 | (depth * 2**21).astype(np.int64))
        density = (np.linalg.norm(view[2] @ sections, axis=1) / areas)[splat[order]] * areas.sum() / SAMPLES / pixel**2
        ray = np.r_[0, np.diff(cell[order]) != 0].cumsum()
        totals = np.bincount(ray, density)
        behind = totals.cumsum()[ray] - density.cumsum()
        for side, before in (1, behind), (-1, totals[ray] - behind - density):
            hits.append(order[(before < OPAQUE) & (before + density >= OPAQUE)])
            viewpoints.append(np.tile(side * view[2], (len(hits[-1]), 1)))
    return samples[np.concatenate(hits)], np.concatenate(viewpoints)
