"""Makes clouds and morphs follow Apply Transform and Set Origin, which in Blender move nothing but the vertices.

Each cloud remembers where a few of its points, the probes, were. When they have all moved by one affine transform,
its normals, other vectors, key frames and point size are given the same. The probes are a custom property of the
mesh, so undo, duplicating and saving keep them in step with it.
"""

from typing import TypeAlias

import bpy
import numpy as np

from shape_tokens.geometry.shapes import VECTORS
from shape_tokens.geometry.transforms import affine, transform_normals, transform_points

from . import attributes, display, morphs
from .attributes import NORMAL
from .snapshots import PRIVATE

KEY = "shape_tokens_probes"
PROBES = 32
ROUNDING = 100 * np.finfo(np.float32).eps  # of the largest coordinate: smaller lengths are too inexact to fit
Points: TypeAlias = bpy.types.Mesh | bpy.types.PointCloud


def follow(data: Points) -> None:
    """Catch up with any transform that was applied to `data` since the last call."""
    if not is_followed(data):
        return
    if (probes := data.get(KEY)) and probes["count"] == len(data.attributes["position"].data):
        before, now = np.reshape(probes["values"], (2, -1, 3)), values_at(data, probes["indices"])
        if np.array_equal(before, now, equal_nan=True):
            return
        if not np.array_equal(before[0], now[0]) and (matrix := fit_affine(before[0], now[0])) is not None:
            rotated = transform_normals(before[1], matrix)
            # A script may have rotated the normals along with the points.
            if attributes.has_normals(data) and np.nansum(now[1] * (before[1] - rotated)) >= 0:
                attributes.write(data, NORMAL, transform_normals(attributes.read(data.attributes[NORMAL]), matrix))
            for name in vectors_of(data):
                attributes.write(data, name, attributes.read(data.attributes[name]) @ matrix[:3, :3].T)
            users = [obj for obj in bpy.data.objects if obj.data == data and obj.is_editable]
            morphs.transform_key_frames(data, matrix)
            for obj in users:
                display.scale_points(obj, np.cbrt(abs(np.linalg.det(matrix))))
            data.update_tag()
    place_probes(data)


def is_followed(data: bpy.types.ID | None) -> bool:
    if not isinstance(data, Points) or not data.is_editable or data.override_library:
        return False
    if isinstance(data, bpy.types.Mesh) and (data.is_editmode or data.polygons):
        return False
    return "position" in data.attributes and (KEY in data or attributes.has_normals(data) or bool(vectors_of(data)))


def vectors_of(data: Points) -> list[str]:
    return [it.name for it in data.attributes if it.name in VECTORS and it.data_type == "FLOAT_VECTOR"]


def place_probes(data: Points) -> None:
    """Points from all through the cloud, and the two that lie furthest from their plane, in case that is flat."""
    points = attributes.read(data.attributes["position"])
    if not len(finite := np.flatnonzero(np.isfinite(points).all(1))):
        return
    spread = finite[np.linspace(0, len(finite) - 1, PROBES).astype(int)]
    heights = points[finite] @ np.linalg.svd(points[spread] - points[spread].mean(0))[2][2]
    indices = np.unique([*spread, finite[heights.argmin()], finite[heights.argmax()]]).tolist()
    data[KEY] = {"count": len(points), "indices": indices, "values": values_at(data, indices).ravel().tolist()}


def values_at(data: Points, indices: list[int]) -> np.ndarray:
    """The positions and the normals, [2, probes, 3]. Missing normals are zero."""
    values = np.zeros((2, len(indices), 3))
    for row, name in enumerate(("position", NORMAL) if attributes.has_normals(data) else ("position",)):
        elements = data.attributes[name].data
        values[row] = [elements[index].vector for index in indices]
    return values


def fit_affine(before: np.ndarray, after: np.ndarray) -> np.ndarray | None:
    """The invertible 4 x 4 transform that takes one set of points exactly to the other, if there is one."""
    if len(before) < 3 or not np.isfinite(after).all():
        return None
    weights, extents, axes = np.linalg.svd(before - before.mean(0), full_matrices=False)
    if (rank := (extents > ROUNDING * np.abs(before).max()).sum()) < 2:
        return None
    images = (weights[:, :rank] / extents[:rank]).T @ (after - after.mean(0))  # of the principal axes
    if rank == 2:  # a flat cloud says nothing about its third axis, so keep that perpendicular
        cross = np.cross(*images) * np.linalg.det(axes)
        images = np.vstack([images, cross / (np.linalg.norm(cross) ** 0.5 or 1)])
    linear = images.T @ axes
    matrix, stretches = affine(linear, after.mean(0) - linear @ before.mean(0)), np.linalg.svd(linear)[1]
    tolerance = ROUNDING * (np.abs(after).max() + stretches[0] * np.abs(before).max())
    exact = np.abs(transform_points(before, matrix) - after).max() <= tolerance
    return matrix if exact and stretches[2] > ROUNDING * stretches[0] else None


@bpy.app.handlers.persistent
def follow_updates(scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    if depsgraph.mode == "VIEWPORT" and PRIVATE not in scene:
        for data in {it.id.original.data for it in depsgraph.updates if isinstance(it.id, bpy.types.Object)}:
            follow(data)


@bpy.app.handlers.persistent
def follow_all(*_: object) -> None:
    for data in (*bpy.data.meshes, *getattr(bpy.data, "pointclouds", ())):
        follow(data)


def register() -> None:
    bpy.app.handlers.depsgraph_update_post.append(follow_updates)
    bpy.app.handlers.load_post.append(follow_all)
    bpy.app.timers.register(follow_all)  # the open file cannot be read while an add-on registers


def unregister() -> None:
    bpy.app.handlers.depsgraph_update_post.remove(follow_updates)
    bpy.app.handlers.load_post.remove(follow_all)
    if bpy.app.timers.is_registered(follow_all):
        bpy.app.timers.unregister(follow_all)
