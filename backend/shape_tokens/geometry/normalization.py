"""Turn a shape into the cloud that a tokenizer expects."""

import numpy as np

from ..errors import ShapeTokensError
from .depth_frames import is_depth_frame
from .fields.envelopes import boundary_of
from .sampling import sample_surface
from .shapes import Cloud, Mesh
from .splats import surface_of_splats
from .transforms import unit

LEAST_POINTS = 16
HASH_FACTORS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], np.uint64)
FARTHEST = 200  # from the bulk of a scan, in its own sizes


def unit_cloud(shape: Mesh | Cloud, samples: int, seed: int) -> tuple[Cloud, np.ndarray, float]:
    """A shuffled cloud with a centred bounding box of diagonal 1, and the origin and scale that undo that."""
    if isinstance(shape, Mesh):
        shape = sample_surface(Mesh(shape.vertices, shape.faces, up=shape.up), samples, seed)
    cloud = boundary_of(_usable(surface_of_splats(shape), samples, np.random.default_rng(seed)))
    if len(cloud) < LEAST_POINTS:
        raise ShapeTokensError(f"a shape needs {LEAST_POINTS} distinct, finite points, and this has {len(cloud)}")
    bounds = cloud.bounds
    if not 0 < bounds.diagonal < np.inf:
        raise ShapeTokensError("the shape has no size, or is too large to measure")
    return cloud.with_positions(bounds.to_unit(cloud.points)), bounds.centre, bounds.diagonal


def _usable(cloud: Cloud, samples: int, rng: np.random.Generator) -> Cloud:
    """Finite, distinct points in random order, with no normals or unit ones, which are zero where unknown."""
    if cloud.exact and len(cloud) <= samples and np.isfinite(cloud.points).all() and _all_unit(cloud.normals):
        return cloud
    # A scan keeps more points than the tokens need, since averaging them lowers its noise.
    index = rng.choice(len(cloud), min(len(cloud), samples * (1 if cloud.exact else 8)), replace=False)
    index = index[np.isfinite(cloud.points[index]).all(1)]
    if not cloud.exact and len(index):
        # One lost point at the origin of a survey would leave the rest no precision.
        low, high = np.quantile(cloud.points[index[:4096]], [0.02, 0.98], axis=0)
        index = index[(np.abs(cloud.points[index] - low) <= FARTHEST * (high - low).max()).all(1)]
    rows = np.ascontiguousarray(cloud.points[index]).view(np.uint64)
    rows = (rows ^ rows >> np.uint64(29)) @ HASH_FACTORS  # one number a point sorts far faster than three
    index = index[np.sort(np.unique(rows, return_index=True)[1])]
    kept = cloud.take(index)
    with np.errstate(invalid="ignore", over="ignore"):
        normals = None if kept.normals is None else np.nan_to_num(unit(kept.normals), posinf=0, neginf=0)
    normals = normals if normals is not None and normals.any() else None
    viewpoint = {name: values for name, values in kept.keeping(["viewpoint"]).attributes.items() if values.ndim == 2}
    if not viewpoint and normals is None and is_depth_frame(kept.points):
        viewpoint = {"viewpoint": -unit(kept.points).astype(np.float32)}
    return Cloud(kept.points, normals, viewpoint, kept.exact and _all_unit(normals), kept.up)


def _all_unit(normals: np.ndarray | None) -> bool:
    return normals is not None and bool((np.abs(np.einsum("ij,ij->i", normals, normals) - 1) < 1e-3).all())
