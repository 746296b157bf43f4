"""How far a result is from its source, and what the source looks like there."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np
import point_cloud_utils as pcu

from ..errors import ShapeTokensError
from ..progress import Progress, silent
from .neighbours import nearest
from .shapes import Cloud, Mesh

Result = TypeVar("Result", bound=Cloud | Mesh)
Search = Callable[[np.ndarray], dict[str, np.ndarray]]  # from points to their "error", and the source's attributes
CHUNKS = (1 << 17, 1 << 20)  # the fewest and most points at a time: a search builds its tree anew, and cannot pause


def compare(result: Result, source: Mesh | Cloud, progress: Progress = silent) -> Result:
    """`result` with each point's distance from `source` as "error", and the source's "color" there if it has one."""
    points = result.vertices if isinstance(result, Mesh) else result.points
    if not len(points) or not np.isfinite(points).all():
        raise ShapeTokensError("only a result with points, all of them finite, can be compared")
    progress(0)
    search = _in_mesh(source) if isinstance(source, Mesh) else _in_cloud(source)
    chunk, parts = int(np.clip(len(source.faces if isinstance(source, Mesh) else source), *CHUNKS)), []
    for start in range(0, len(points), chunk):
        found = search(points[start : start + chunk])
        parts.append({name: found[name].astype(np.float32) for name in ("color", "error") if name in found})
        progress(min((start + chunk) / len(points), 1))
    joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return replace(result, attributes=result.attributes | joined)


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
    cloud = cloud.take(np.isfinite(cloud.points).all(1))
    if not len(cloud):
        raise ShapeTokensError("the source has no finite points")

    def search(points: np.ndarray) -> dict[str, np.ndarray]:
        distance, index = (column[:, 0] for column in nearest(points, cloud.points))
        near = cloud.take(index)
        if near.normals is not None:  # then the gaps between the source's points do not count as error
            with np.errstate(invalid="ignore", divide="ignore"):
                across = np.einsum("ij,ij->i", points - near.points, near.normals)
                distance = np.fmin(distance, np.abs(across) / np.linalg.norm(near.normals, axis=1))
        return near.attributes | {"error": distance}

    return search
