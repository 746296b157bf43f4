"""Objects as they appear, with modifiers and instances, as the library's meshes and clouds."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import cast

import bpy
import numpy as np

from shape_tokens import Cloud, Mesh, ShapeTokensError
from shape_tokens.geometry.sampling import sample_surface

from . import attributes, record
from .display import DISPLAY_ATTRIBUTES, SHOWN_COLOR
from .space import frame_of, positions, transform

SHAPE_TYPES = {"MESH", "CURVE", "SURFACE", "FONT", "META", "POINTCLOUD"}
MAX_ELEMENTS = 50_000_000  # triangles and points in one shape, with every instance counted


@dataclass
class Source:
    """What an object was when a job began. It holds no Blender data, which an undo would free."""

    uid: int | None  # none for several objects taken as one
    name: str
    frame: np.ndarray
    stored: record.Record | None = None
    parts: list[tuple[Mesh | Cloud, np.ndarray]] = field(default_factory=list)  # each with its world matrix

    def shape(self) -> Mesh | Cloud | None:
        """All the parts as one, in the source's frame."""
        count = sum(len(part.faces if isinstance(part, Mesh) else part) for part, _ in self.parts)
        if count > MAX_ELEMENTS:
            raise ShapeTokensError(f"it has {count:,} triangles and points; the limit is {MAX_ELEMENTS:,}")
        to_frame = np.linalg.inv(self.frame)
        parts = [transform(part, to_frame @ matrix) for part, matrix in self.parts]
        return join(parts) if parts else None


def can_be_source(obj: bpy.types.Object) -> bool:
    return obj.type in SHAPE_TYPES or obj.instance_type == "COLLECTION" or record.KEY in obj


def selected_sources(context: bpy.types.Context) -> list[bpy.types.Object]:
    """The selected objects that have a shape, with each family of metaballs once."""
    selected = filter(can_be_source, context.view_layer.objects.selected)
    return list(dict.fromkeys(surface_owner(obj, context.view_layer) for obj in selected))


def surface_owner(obj: bpy.types.Object, view_layer: bpy.types.ViewLayer) -> bpy.types.Object:
    """Blender gives the surface of the metaballs "Ball", "Ball.001", ... to the first of them."""
    if obj.type != "META":
        return obj
    family = re.compile(re.escape(re.sub(r"\.\d+$", "", obj.name)) + r"(\.\d+)?")
    balls = (other for other in view_layer.objects if other.type == "META" and family.fullmatch(other.name))
    return min(balls, key=lambda ball: ball.name)


def find(uids: Iterable[int | None]) -> dict[int | None, bpy.types.Object]:
    """Objects by the number that outlasts renaming and undo. Those that were deleted are left out."""
    present = {obj.session_uid: obj for obj in bpy.context.scene.objects}
    return {uid: present[uid] for uid in uids if uid in present}


def read_sources(objects: Iterable[bpy.types.Object], *, all_attributes: bool = False) -> list[Source]:
    depsgraph = bpy.context.evaluated_depsgraph_get()
    sources = {obj: Source(obj.session_uid, obj.name, frame_of(obj.matrix_world), record.load(obj)) for obj in objects}
    shared: dict[tuple[int, bool], Mesh | Cloud | None] = {}
    for instance in depsgraph.object_instances:
        obj = instance.object
        source = sources.get((instance.parent if instance.is_instance else obj).original)
        # Curves, text and metaballs come a second time, as the mesh that they evaluate to.
        if source is None or obj.type not in ("MESH", "POINTCLOUD") or not instance.show_self:
            continue
        key = (obj.data.as_pointer(), instance.is_instance)
        if key not in shared:
            shared[key] = read_object(obj, all_attributes)
        if (part := shared[key]) is not None:
            source.parts.append((part, np.array(instance.matrix_world, float)))
    return list(sources.values())


def as_one(sources: Sequence[Source]) -> Source:
    name = f"{sources[0].name} and {len(sources) - 1} more"
    return Source(None, name, np.eye(4), parts=[part for source in sources for part in source.parts])


def read_object(obj: bpy.types.Object, all_attributes: bool) -> Mesh | Cloud | None:
    if obj.type == "POINTCLOUD":
        # The dots that show one of our clouds repeat its vertices.
        return None if SHOWN_COLOR in obj.data.attributes else read_points(obj.data, all_attributes)
    mesh = obj.to_mesh()  # unlike `obj.data`, this follows Edit Mode
    try:
        if mesh.polygons:
            return read_surface(mesh, all_attributes)
        is_wire = 2 * len(mesh.edges) >= len(mesh.vertices)
        return None if is_wire else read_points(mesh, all_attributes)
    finally:
        obj.to_mesh_clear()


def read_surface(mesh: bpy.types.Mesh, all_attributes: bool) -> Mesh:
    faces = attributes.pull(mesh.loop_triangles, "vertices", 3, np.int32)
    return Mesh(attributes.read(mesh.attributes["position"]), faces, point_attributes(mesh, all_attributes))


def read_points(data: bpy.types.Mesh | bpy.types.PointCloud, all_attributes: bool) -> Cloud | None:
    if "position" not in data.attributes or not data.attributes["position"].data:
        return None
    candidates = filter(None, map(data.attributes.get, (attributes.NORMAL, "custom_normal")))
    normals = next((attributes.read(it) for it in candidates if it.data_type == "FLOAT_VECTOR"), None)
    return Cloud(attributes.read(data.attributes["position"]), normals, point_attributes(data, all_attributes))


def point_attributes(data: bpy.types.Mesh | bpy.types.PointCloud, all_attributes: bool) -> dict[str, np.ndarray]:
    """The colour, and on request the other numbers and vectors."""
    on_points = [it for it in data.attributes if it.domain == "POINT" and not it.name.startswith(".")]
    found = {}
    if colors := [it for it in on_points if it.data_type.endswith("_COLOR")]:
        found[attributes.COLOR] = attributes.read(colors[0])
    if all_attributes:
        taken = {"position", attributes.NORMAL, attributes.COLOR, *DISPLAY_ATTRIBUTES}
        plain = (it for it in on_points if it.data_type in ("FLOAT", "FLOAT_VECTOR") and it.name not in taken)
        found |= {it.name: attributes.read(it) for it in plain}
    return found


def join(parts: Sequence[Mesh | Cloud]) -> Mesh | Cloud:
    """One mesh, or one cloud if there are points among the parts. It has the attributes that all of them have."""
    if len(parts) == 1:
        return parts[0]
    meshes = [part for part in parts if isinstance(part, Mesh)]
    clouds = [part for part in parts if isinstance(part, Cloud)]
    if meshes and clouds:
        return join([*clouds, sample_surface(cast(Mesh, join(meshes)), max(sum(map(len, clouds)), 65_536))])
    names = set.intersection(*(set(part.attributes) for part in parts))
    joined = {name: np.concatenate([part.attributes[name] for part in parts]) for name in sorted(names)}
    points = np.concatenate([positions(part) for part in parts])
    if meshes:
        starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes[:-1])])
        return Mesh(points, np.concatenate([mesh.faces + at for mesh, at in zip(meshes, starts, strict=True)]), joined)
    normals = [cloud.normals for cloud in clouds if cloud.normals is not None]
    return Cloud(points, np.concatenate(normals) if len(normals) == len(clouds) else None, joined)
