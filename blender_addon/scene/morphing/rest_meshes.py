"""How each source stood when the morph was made, for the nodes in `following` to measure its motion from."""

from dataclasses import dataclass

import bpy
import numpy as np

from shape_tokens.geometry.shapes import Mesh
from shape_tokens.geometry.transforms import Bounds, transform_points

from .. import reading
from ..attributes import pull
from ..baking import evaluated_alone, temporary_data
from ..nodes import GeometryGraph, add_modifier
from ..reading import Part
from . import following
from .originals import Original
from .shading_normals import ShadingNormals, face_frames
from .storage import add_hidden, put, rounded

MOST_TRIANGLES = 500_000  # a heavier source is followed as a rigid body, since each frame would take too long
RIGID_POINTS = 1000


@dataclass
class Rest:
    holder: bpy.types.Object
    preview: bpy.types.Object | None  # as the viewport has it, if that differs
    source: bpy.types.Object | None
    matrix: np.ndarray  # that object's
    members: list[bpy.types.Object]  # whose own meshes are part of it
    count: int  # of their vertices
    centre: np.ndarray
    size: float
    mesh: Mesh | None  # in world space, if it can deform


def add_rest(name: str, original: Original, points: np.ndarray) -> Rest:
    """`points` lie on the shape, in world space. They stand for a source that has no mesh, or too heavy a one."""
    parts, source = original.source.parts, reading.find([original.anchor]).get(original.anchor)
    if not original.is_mesh or sum(len(it.shape.faces) for it in parts if isinstance(it.shape, Mesh)) > MOST_TRIANGLES:
        points = points[:: -(-len(points) // RIGID_POINTS)]
        holder = add_vertices(name, original, points, None, np.full(len(points), -1))
        return Rest(
            holder, None, source, original.matrix, [], 0, *put_fit(holder.data, points, np.ones(len(points))), None
        )

    members = reading.find(part.owner for part in parts)
    mesh, index = joined(parts, list(members))
    holder = add_vertices(name, original, mesh.vertices, mesh.faces, index)
    normals = (
        original.surface(np.eye(4)).normals
        if parts[0].surface
        else face_frames(mesh.vertices, mesh.faces)[:, [2, 2, 2]]
    )
    shading = ShadingNormals.of(normals := np.nan_to_num(normals), mesh.vertices, mesh.faces)
    put(holder.data, following.NORMAL, rounded(normals, 10), "CORNER")
    put(holder.data, following.IN_FACE, rounded(shading.in_face, 10), "CORNER")
    put(holder.data, following.FAN, shading.fans, "CORNER")
    areas = np.bincount(mesh.faces.ravel(), mesh.face_geometry()[-1].repeat(3), len(mesh.vertices))

    preview = None
    if original.preview:
        shown, shown_index = joined(original.preview, list(members))
        preview = add_vertices(f"{name} preview", original, shown.vertices, shown.faces, shown_index)
    fit = put_fit(holder.data, mesh.vertices, areas)
    return Rest(holder, preview, source, original.matrix, list(members.values()), int(index.max()) + 1, *fit, mesh)


def joined(parts: list[Part], owners: list[int | None]) -> tuple[Mesh, np.ndarray]:
    """The parts in world space, and each vertex's number among those of the `owners`' meshes, or else -1."""
    indices = [np.full(len(part.shape.positions), -1) for part in parts]
    numbers, start = {part.owner: number for number, part in enumerate(parts)}, 0
    for index in (indices[numbers[owner]] for owner in owners if owner in numbers):
        index[:] = start + np.arange(len(index))
        start += len(index)
    mesh = Mesh.join([it.shape.transformed(it.matrix) for it in parts if isinstance(it.shape, Mesh)])
    return mesh.with_positions(np.nan_to_num(mesh.vertices, posinf=0, neginf=0)), np.concatenate(indices)


def add_vertices(
    name: str, original: Original, vertices: np.ndarray, faces: np.ndarray | None, index: np.ndarray
) -> bpy.types.Object:
    holder = add_hidden(name, vertices, faces)
    put(holder.data, following.LOCAL, transform_points(vertices, np.linalg.pinv(original.matrix)))
    put(holder.data, following.INDEX, index)
    return holder


def put_fit(mesh: bpy.types.Mesh, points: np.ndarray, areas: np.ndarray) -> tuple[np.ndarray, float]:
    """Returns the centre and the size."""
    weights = areas / areas.sum()
    centre, size = weights @ points, Bounds.of(points[areas > 0]).diagonal or 1.0
    variances, axes = np.linalg.eigh((points - centre).T * weights @ (points - centre))
    along = (points - centre) @ axes[:, :0:-1] / variances[:0:-1].clip((1e-6 * size) ** 2)
    put(mesh, following.FIT, np.c_[weights, weights[:, None] * along])
    return centre, size


def locate(rest: Rest, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nearest triangle to each point, and its weights there. Only Blender's nodes search so many quickly."""
    assert rest.mesh
    with temporary_data() as made:
        graph, probe = GeometryGraph("Nearest"), add_hidden("Nearest", points)
        made += [graph.tree, probe, probe.data]
        nearest = graph("GeometryNodeSampleNearest", {0: graph.object(rest.holder)["Geometry"]}, domain="FACE")
        add_modifier(probe, "Nearest", graph.finish(graph.geometry.store("triangle", nearest)))
        triangles = pull(evaluated_alone(probe, made).data.attributes["triangle"].data, "value", 1, np.int32)
    offsets = rest.mesh.vertices[rest.mesh.faces[triangles]] - points[:, None]
    areas = np.cross(np.roll(offsets, -1, 1), np.roll(offsets, 1, 1))
    return triangles, np.einsum("nci,ni->nc", areas, areas.sum(1)) / np.square(areas.sum(1)).sum(1)[:, None].clip(1e-60)


def rotation_between(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """That which best lays the points `first` on `second`, by Kabsch's method."""
    left, _, right = np.linalg.svd((second - second.mean(0)).T @ (first - first.mean(0)))
    return left * [1, 1, np.linalg.det(left @ right)] @ right
