"""Keeps a morph that was moved together with its sources from moving twice: by its own transform, and after them.

If its transform has changed just as a source's has, the sources' motion is measured from the morph, not from the world.
The same holds if it was nudged afterwards: all sources have made one motion, and the morph's is near that.
"""

from __future__ import annotations

from typing import NamedTuple

import bpy
import numpy as np

from shape_tokens.geometry.transforms import transform_points

from .. import attributes
from ..nodes import GeometryGraph, Socket
from .following import INDEX, LOCAL, OFFSET
from .groups import Geometry, Matrix, Object, node_group

ALIKE = 2e-5  # of a source's largest coordinate: two motions that differ by less are the same
NUDGE = 0.5  # of how far the morph has gone: it may be this far from where the sources' motion would take it


def transformed(point: Socket, matrix: Socket) -> Socket:
    return point.graph("FunctionNodeTransformPoint", {0: point, 1: matrix})


def takes(graph: GeometryGraph, motion: Socket, rest: Socket, places: Socket) -> Socket:
    """Whether `motion` takes each vertex of `rest` to its place."""
    moved = transformed(graph.position, motion)
    return (
        rest.statistics(abs(moved - places))["Max"] < rest.statistics(abs(moved) + abs(graph.position))["Max"] * ALIKE
    )


@node_group
def own_motion(graph: GeometryGraph, applied: Matrix, made_at: Matrix, rest: Geometry) -> dict[str, Socket]:
    """How the morph's object has moved since it was made, in world space, and whether it has."""
    motion = graph.object(graph("GeometryNodeSelfObject"))["Transform"]
    for matrix in applied, graph("FunctionNodeInvertMatrix", {0: made_at}):
        motion = graph("FunctionNodeMatrixMultiply", {0: motion, 1: matrix})
    return {"motion": motion, "moved": ~takes(graph, motion, rest, graph.position)}


@node_group
def moved_alike(graph: GeometryGraph, motion: Matrix, rest: Geometry, live: Geometry, source: Object) -> dict:
    """The source's transform tells even if it deforms, and its vertices even if that transform was applied."""
    by_transform = transformed(graph.named(LOCAL), graph.object(source)["Transform"])
    by_vertices = live.sample(graph.position, graph.named(INDEX, "INT"))
    return {"alike": takes(graph, motion, rest, by_transform) | takes(graph, motion, rest, by_vertices)}


def motion_of(graph: GeometryGraph, source: bpy.types.Object | None, before: np.ndarray) -> Socket:
    """Since its transform was `before`."""
    undone = graph("FunctionNodeCombineMatrix", dict(enumerate(np.linalg.pinv(before).T.ravel().tolist())))
    return graph("FunctionNodeMatrixMultiply", {0: graph.object(source)["Transform"], 1: undone})


@node_group
def is_nudged(graph: GeometryGraph, motion: Matrix, common: Matrix, rest: Geometry) -> dict[str, Socket]:
    moved = transformed(graph.position, motion)
    off, gone = (
        rest.statistics(abs(moved - it))["Max"] for it in (transformed(graph.position, common), graph.position)
    )
    return {"nudged": off < gone * NUDGE}


def without_motion(graph: GeometryGraph, shape: Socket, motion: Socket) -> Socket:
    """`shape` is a rest mesh with its offsets."""
    now = transformed(graph.position + graph.named(OFFSET), graph("FunctionNodeInvertMatrix", {0: motion}))
    return shape.store(OFFSET, now - graph.position)


class Change(NamedTuple):
    """Of a stop, between a morph and its update."""

    rest: bpy.types.Mesh
    live: bpy.types.Mesh  # the new rest mesh
    matrix: np.ndarray  # the source's new transform


def shared_motion(motion: np.ndarray, changes: list[Change], before: np.ndarray) -> np.ndarray:
    """What the nodes take away, for Update. `motion` is the morph's, and `before` the first source's old transform."""
    if any(has_moved_alike(motion, *it) for it in changes):
        return motion
    common, rest = changes[0].matrix @ np.linalg.pinv(before), attributes.read(changes[0].rest.attributes["position"])
    moved = transform_points(rest, motion)
    off, gone = (np.linalg.norm(moved - it, axis=1).max() for it in (transform_points(rest, common), rest))
    return common if off < gone * NUDGE and all(has_moved_alike(common, *it) for it in changes) else np.eye(4)


def has_moved_alike(motion: np.ndarray, rest: bpy.types.Mesh, live: bpy.types.Mesh, matrix: np.ndarray) -> bool:
    """What `moved_alike` gives."""
    before, local = (attributes.read(rest.attributes[name]) for name in ("position", LOCAL))
    moved = transform_points(before, motion)
    limit = (np.linalg.norm(moved, axis=1) + np.linalg.norm(before, axis=1)).max() * ALIKE
    places = transform_points(local, matrix), attributes.read(live.attributes["position"])
    return any(len(it) == len(moved) and np.linalg.norm(moved - it, axis=1).max() < limit for it in places)
