"""How far a result is from its source, and what the source looks like there."""

from dataclasses import replace
from typing import TypeVar

import numpy as np
import point_cloud_utils as pcu

from ..errors import ShapeTokensError
from .neighbours import nearest
from .shapes import Cloud, Mesh

Result = TypeVar("Result", bound=Cloud | Mesh)


def compare(result: Result, source: Mesh | Cloud) -> Result:
    """`result` with each point's distance from `source` as "error", and the source's "color" there if it has one."""
    points = result.vertices if isinstance(result, Mesh) else result.points
    if not len(points) or not np.isfinite(points).all():
        raise ShapeTokensError("only a result with points, all of them finite, can be compared")
    error, found = _against_mesh(points, source) if isinstance(source, Mesh) else _against_cloud(points, source)
    color = {"color": found["color"]} if "color" in found else {}
    return replace(result, attributes=result.attributes | color | {"error": error.astype(np.float32)})


def _against_mesh(points: np.ndarray, mesh: Mesh) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    usable = np.flatnonzero(mesh.face_geometry()[-1])
    # Far from the origin, the search's own arithmetic would cost more than the error to be measured.
    centre = points[0]
    vertices = np.nan_to_num(mesh.vertices - centre, posinf=0, neginf=0)
    arrays = (np.ascontiguousarray(array) for array in (points - centre, vertices, mesh.faces[usable]))
    distance, face, weights = pcu.closest_points_on_mesh(*arrays)
    weights = np.nan_to_num(weights.reshape(-1, 3), nan=1 / 3).clip(0, 1)
    return distance.reshape(-1), mesh.attributes_at(usable[face.reshape(-1)], weights)


def _against_cloud(points: np.ndarray, cloud: Cloud) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    cloud = cloud.take(np.isfinite(cloud.points).all(1))
    if not len(cloud):
        raise ShapeTokensError("the source has no finite points")
    distance, index = (column[:, 0] for column in nearest(points, cloud.points))
    found = cloud.take(index)
    if found.normals is None:
        return distance, found.attributes
    # With normals, the gaps between the source's points do not count as error.
    with np.errstate(invalid="ignore", divide="ignore"):
        across = np.einsum("ij,ij->i", points - found.points, found.normals) / np.linalg.norm(found.normals, axis=1)
    return np.fmin(distance, np.abs(across)), found.attributes
