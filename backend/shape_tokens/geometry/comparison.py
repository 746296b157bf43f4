"""How far a result is from its source, and what the source looks like there."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np
import point_cloud_utils as pcu

from ..errors import ShapeTokensError
from ..progress import Progress, silent
from .deviation import MISSING_DISTANCE, Deviation
from .neighbours import nearest
from .sampling import sample_surface
from .shapes import SPLAT_AXES, Cloud, Mesh

Result = TypeVar("Result", bound=Cloud | Mesh)
Search = Callable[[np.ndarray], dict[str, np.ndarray]]  # from points to their "error", and the source's attributes
CHUNKS = (1 << 17, 1 << 20)  # the fewest and most points at a time: a search builds its tree anew, and cannot pause
MEASURED_POINTS = 30_000  # each way: a mean is then good to about 1%
BLENDED = 4  # points of a cloud, to a colour
SURFEL_NEIGHBOURS = 8  # discs that reach this many cover all but 0.4% of a randomly sampled surface


def compare(result: Result, source: Mesh | Cloud, progress: Progress = silent) -> Result:
    """`result` with each point's distance from `source` as "error", and the source's "color" there if it has one."""
    points = _checked(result).positions
    search = _in_mesh(source) if isinstance(source, Mesh) else _in_cloud(source)
    return replace(result, attributes=result.attributes | _searched(points, source, search, progress))


def colors_near(points: np.ndarray, source: Mesh | Cloud, progress: Progress = silent) -> np.ndarray:
    """The colour [n, 3] of `source`, which must have one, nearest to each point. A cloud's are blended."""
    search = _in_mesh(source) if isinstance(source, Mesh) else _between(source)
    return _searched(points, source, search, progress)["color"]


def measure(result: Cloud | Mesh, source: Mesh | Cloud, progress: Progress = silent) -> Deviation:
    """The distances both ways. Each counts as one diagonal at most, or one stray point of a survey would swamp them."""
    source = source if isinstance(source, Mesh) else _finite(source)
    diagonal = _checked(result).bounds.diagonal or source.bounds.diagonal or 1.0
    progress(0)
    there = np.minimum(_distances(_samples(result), source) / diagonal, 1)
    progress(0.5)
    back = np.minimum(_distances(_samples(source), result) / diagonal, 1)
    progress(1)
    return Deviation(float(there.mean()), float(back.mean()), float((back > MISSING_DISTANCE).mean()), diagonal)


def _searched(points: np.ndarray, source: Mesh | Cloud, search: Search, progress: Progress) -> dict[str, np.ndarray]:
    progress(0)
    chunk, parts = int(np.clip(len(source.faces if isinstance(source, Mesh) else source), *CHUNKS)), []
    for start in range(0, len(points), chunk):
        found = search(points[start : start + chunk])
        parts.append({name: found[name].astype(np.float32) for name in ("color", "error") if name in found})
        progress(min((start + chunk) / len(points), 1))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _checked(result: Result) -> Result:
    if not isinstance(result, Cloud | Mesh) or not len(result.positions) or not np.isfinite(result.positions).all():
        raise ShapeTokensError("only a mesh or a cloud with points, all of them finite, can be compared")
    return result


def _finite(cloud: Cloud) -> Cloud:
    cloud = cloud.take(np.isfinite(cloud.points).all(1))
    if not len(cloud):
        raise ShapeTokensError("the source has no finite points")
    return cloud


def _samples(shape: Mesh | Cloud) -> np.ndarray:
    if isinstance(shape, Mesh):
        return sample_surface(shape, MEASURED_POINTS).points
    return shape.points[np.random.default_rng(0).choice(len(shape), min(len(shape), MEASURED_POINTS), replace=False)]


def _distances(points: np.ndarray, shape: Mesh | Cloud) -> np.ndarray:
    """A point with a normal stands for a disc (a surfel) that reaches its neighbours.

    So the gaps between a cloud's points do not count, while a hole does, even in the middle of a plane.
    """
    if isinstance(shape, Mesh):
        return _in_mesh(shape)(points)["error"]
    distance, index = (column[:, 0] for column in nearest(points, shape.points))
    if shape.normals is None:
        return distance
    near = shape.take(index)
    radius = nearest(near.points, shape.points, SURFEL_NEIGHBOURS + 1)[0].max(1)
    height = _height(points, near, distance)
    return np.hypot(height, np.maximum(np.sqrt(distance**2 - height**2) - radius, 0))


def _height(points: np.ndarray, near: Cloud, distance: np.ndarray) -> np.ndarray:
    """How far each point is from the tangent plane of its point in `near`, or `distance` where that has no normal."""
    if near.normals is None:
        return distance
    with np.errstate(invalid="ignore", divide="ignore"):
        across = np.einsum("ij,ij->i", points - near.points, near.normals)
        return np.fmin(distance, np.abs(across) / np.linalg.norm(near.normals, axis=1))


def _in_mesh(mesh: Mesh) -> Search:
    usable = np.flatnonzero(mesh.face_geometry()[-1])
    faces = np.ascontiguousarray(mesh.faces[usable])
    # Far from the origin, the search's own arithmetic would cost more than the error to be measured.
    centre = mesh.vertices[faces[0, 0]]
    vertices = np.ascontiguousarray(np.nan_to_num(mesh.vertices - centre, posinf=0, neginf=0))

    def search(points: np.ndarray) -> dict[str, np.ndarray]:
        distance, face, weights = pcu.closest_points_on_mesh(np.ascontiguousarray(points - centre), vertices, faces)
        weights = np.nan_to_num(weights.reshape(-1, 3), nan=1 / 3).clip(0, 1)
        return mesh.attributes_at(usable[face.reshape(-1)], weights) | {"error": distance.reshape(-1)}

    return search


def _in_cloud(cloud: Cloud) -> Search:
    cloud = _finite(cloud.keeping(cloud.attributes.keys() - SPLAT_AXES))  # a result is no splat

    def search(points: np.ndarray) -> dict[str, np.ndarray]:
        distance, index = (column[:, 0] for column in nearest(points, cloud.points))
        near = cloud.take(index)
        return near.attributes | {"error": _height(points, near, distance)}

    return search


def _between(cloud: Cloud) -> Search:
    """Franke and Little's weights, which fall to 0 at the next point out, so that no cell borders show."""
    cloud = _finite(cloud)

    def search(points: np.ndarray) -> dict[str, np.ndarray]:
        distance, index = nearest(points, cloud.points, BLENDED + 1)
        share = distance[:, :-1] / (distance.max(1, keepdims=True) + 1e-300)
        weights = ((1 - share) / (share + 0.1)) ** 2 + 1e-9
        colors = cloud.attributes["color"][index[:, :-1]]
        return {"color": np.einsum("nk,nki->ni", weights / weights.sum(1, keepdims=True), colors)}

    return search
