"""Objects as they appear, with modifiers and instances, as the library's meshes and clouds."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from typing import Any

import bpy
import numpy as np

from shape_tokens.errors import ShapeTokensError
from shape_tokens.geometry.sampling import join_shapes
from shape_tokens.geometry.shapes import MEASURED, Cloud, Mesh

from ..tasks import HEAVY, Task, done, finish
from . import attributes, heavy, record, survey
from .colors import Coloring, ColorReader, color_layer
from .display import DISPLAY_ATTRIBUTES, SHOWN_COLOR
from .names import stem
from .snapshots import Snapshot
from .space import frame_of, up_axis
from .surfaces import Surface, read_surface

SHAPE_TYPES = {"MESH", "CURVE", "SURFACE", "FONT", "META", "POINTCLOUD"}
MAX_ELEMENTS = 50_000_000  # triangles and points in one shape, with every instance counted


@dataclass
class Part:
    shape: Mesh | Cloud
    colored: Mesh | Cloud  # a copy that may have other vertices, so that painting does not make tokens stale
    matrix: np.ndarray = field(default_factory=lambda: np.eye(4))  # to world space
    warnings: list[str] = field(default_factory=list)  # about its colours
    owner: int | None = None  # the `session_uid` of the object whose own mesh it is; an instance has none
    surface: Surface | None = None


Reading = Task[Part | None]


@dataclass
class Source:
    """What an object was when a job began. It holds no Blender data, which an undo would free."""

    uid: int | None  # none for several objects taken as one
    name: str
    frame: np.ndarray
    stored: record.Record | None = None
    parts: list[Part] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # about what could not be used as it is
    offset: np.ndarray = field(default_factory=lambda: np.zeros(3))  # from world space to survey coordinates

    @property
    def has_color(self) -> bool:
        return any(attributes.COLOR in it.colored.attributes or getattr(it.colored, "paint", None) for it in self.parts)

    def shape(self, *, colored: bool = False) -> Mesh | Cloud | None:
        """All the parts as one, in the source's frame."""
        count = sum(len(it.shape.faces if isinstance(it.shape, Mesh) else it.shape) for it in self.parts)
        if count > MAX_ELEMENTS:
            raise ShapeTokensError(f"it has {count:,} triangles and points; the limit is {MAX_ELEMENTS:,}")
        to_frame = np.linalg.inv(self.frame)
        parts = [moved(it.colored if colored else it.shape, to_frame @ it.matrix) for it in self.parts]
        return replace(join_shapes(parts), up=up_axis(self.frame)) if parts else None


def moved(shape: Mesh | Cloud, matrix: np.ndarray) -> Mesh | Cloud:
    """Most parts are their source's own mesh, and need no transform."""
    return shape if np.allclose(matrix, np.eye(4), rtol=0, atol=1e-9) else shape.transformed(matrix)


def can_be_source(obj: bpy.types.Object) -> bool:
    return obj.type in SHAPE_TYPES or obj.instance_type == "COLLECTION" or record.KEY in obj


def selected_sources(context: bpy.types.Context) -> list[bpy.types.Object]:
    return sources_among(context.view_layer.objects.selected, context.view_layer)


def selectable_sources(context: bpy.types.Context) -> list[bpy.types.Object]:
    selectable = (obj for obj in context.view_layer.objects if obj.visible_get() and not obj.hide_select)
    return sources_among(selectable, context.view_layer)


def sources_among(objects: Iterable[bpy.types.Object], view_layer: bpy.types.ViewLayer) -> list[bpy.types.Object]:
    """Those that have a shape, with each family of metaballs once."""
    return list(dict.fromkeys(surface_owner(obj, view_layer) for obj in filter(can_be_source, objects)))


def surface_owner(obj: bpy.types.Object, view_layer: bpy.types.ViewLayer) -> bpy.types.Object:
    """Blender gives the surface of the metaballs "Ball", "Ball.001", ... to the first of them."""
    if obj.type != "META":
        return obj
    balls = (other for other in view_layer.objects if other.type == "META" and stem(other.name) == stem(obj.name))
    return min(balls, key=lambda ball: ball.name)


def find(uids: Iterable[int | None]) -> dict[int | None, bpy.types.Object]:
    """Objects and collections by their `session_uid`, which survives renaming and undo. Deleted ones are left out."""
    scene = bpy.context.scene
    present = {it.session_uid: it for it in (*scene.objects, *scene.collection.children_recursive)}
    return {uid: present[uid] for uid in uids if uid in present}


def read_sources(objects: Iterable[bpy.types.Object], **what: bool) -> list[Source]:
    """As `read_gradually` does, but at once."""
    return finish(read_gradually(objects, **what))


def read_gradually(
    objects: Iterable[bpy.types.Object],
    *,
    colors: bool = False,
    extras: bool = False,
    surfaces: bool = False,
    whole: bool = False,
) -> Task[list[Source]]:
    """The objects as they are at its first step. Only heavy ones take further steps.

    `colors` adds what `Source.shape(colored=True)` needs, `extras` every attribute of the points, and `surfaces` all
    that shades a mesh. A huge cloud is thinned, unless it is wanted `whole`.
    """
    with ExitStack() as snapshots:
        sources, placed = _look_at(objects, snapshots, colors, extras, surfaces, whole)
        parts: dict[Reading, Part | None] = {}
        for source, reading, placing in placed:
            if reading not in parts:
                parts[reading] = yield from reading
            if part := parts[reading]:
                source.parts.append(replace(part, **placing))
    for source in sources:
        source.warnings += dict.fromkeys(warning for part in source.parts for warning in part.warnings)
    return sources


def _look_at(
    objects: Iterable[bpy.types.Object], snapshots: ExitStack, colors: bool, extras: bool, surfaces: bool, whole: bool
) -> tuple[list[Source], list[tuple[Source, Reading, dict[str, Any]]]]:
    """The sources, still without parts, and for each instance how to get its part and what to set on that."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    sources = {
        obj: Source(obj.session_uid, obj.name, frame_of(obj.matrix_world), record.load(obj), offset=survey.load(obj))
        for obj in objects
    }
    color_reader = ColorReader() if colors else None
    shared: dict[tuple, Reading] = {}
    placed = []
    for instance in depsgraph.object_instances:
        obj = instance.object
        source = sources.get((instance.parent if instance.is_instance else obj).original)
        # Curves, text and metaballs come a second time, as the mesh that they evaluate to.
        if source is None or obj.type not in ("MESH", "POINTCLOUD") or not instance.show_self:
            continue
        # Tokens that were made from all the points can be checked only against all of them.
        thin = not (whole or (source.stored and source.stored.fingerprint.vertex_count > heavy.MOST_POINTS))
        key = (obj.data.as_pointer(), obj.original if colors else None, thin)  # materials may differ by object
        if key not in shared:
            at_once = extras or (surfaces and obj.type == "MESH" and len(obj.data.polygons))
            later = None if at_once else heavy_reading(obj, color_reader, thin, snapshots)
            shared[key] = later or done(read_object(obj, color_reader, extras, surfaces))
        is_own = not instance.is_instance or obj.original.type != obj.type  # as a text's mesh is
        placing = {"matrix": np.array(instance.matrix_world, float), "owner": source.uid if is_own else None}
        placed.append((source, shared[key], placing))
    if color_reader:
        color_reader.finish()
    return list(sources.values()), placed


def as_one(sources: Sequence[Source]) -> Source:
    name = f"{sources[0].name} and {len(sources) - 1} more"
    parts = [part for source in sources for part in source.parts]
    warnings = [warning for source in sources for warning in source.warnings]
    offset = next((source.offset for source in sources if source.offset.any()), np.zeros(3))
    return Source(None, name, np.eye(4), None, parts, warnings, offset)


def heavy_reading(
    obj: bpy.types.Object, color_reader: ColorReader | None, thin: bool, snapshots: ExitStack
) -> Reading | None:
    """None if the object is light, or its colours must be baked."""
    data, warnings, is_mesh = obj.data, list[str](), obj.type == "MESH"

    def mesh(snapshot: Snapshot, coloring: Coloring | None) -> Reading:
        surface = yield from heavy.read_mesh(snapshot)
        colored = (yield from heavy.colored_samples(snapshot, surface, coloring)) if coloring else surface
        return Part(surface, colored, warnings=warnings)

    def cloud(snapshot: Snapshot, count: int, normal: str, color: str) -> Reading:
        points = yield from heavy.read_cloud(snapshot, count, thin, normal, color)
        thinned = [f"used {len(points):,} of the {count:,} points of {snapshot.name}"] * (len(points) < count)
        return Part(points, points, warnings=thinned)

    if is_mesh and len(data.polygons):
        if len(data.loop_triangles) <= HEAVY:
            return None
        coloring = color_reader.coloring(obj, warnings) if color_reader else None
        if color_reader and not coloring:
            return None
        return mesh(snapshots.enter_context(closing(Snapshot(obj))), coloring)
    count = len(data.vertices if is_mesh else data.points)
    if count <= HEAVY or (is_wire(data) if is_mesh else attributes.find(data, SHOWN_COLOR)):
        return None
    normal, color = (layer.name if layer else "" for layer in (normal_layer(data), point_color_layer(data)))
    return cloud(snapshots.enter_context(closing(Snapshot(obj))), count, normal, color)


def is_wire(mesh: bpy.types.Mesh) -> bool:
    return 2 * len(mesh.edges) >= len(mesh.vertices)


def read_object(obj: bpy.types.Object, color_reader: ColorReader | None, extras: bool, surfaces: bool) -> Part | None:
    if obj.type == "POINTCLOUD":
        # The dots that show one of our clouds repeat its vertices.
        return None if attributes.find(obj.data, SHOWN_COLOR) else read_points(obj.data, extras)
    mesh = obj.to_mesh()  # unlike `obj.data`, this follows Edit Mode
    try:
        if not mesh.polygons:
            return None if is_wire(mesh) else read_points(mesh, extras)
        faces = attributes.pull(mesh.loop_triangles, "vertices", 3, np.int32)
        surface = Mesh(attributes.read(mesh.attributes["position"]), faces, point_attributes(mesh) if extras else {})
        part = Part(surface, surface, surface=read_surface(obj, mesh) if surfaces else None)
        if color_reader:
            part.colored = color_reader.colored(surface, obj, mesh, part.warnings)
        return part
    finally:
        obj.to_mesh_clear()


def read_points(data: bpy.types.Mesh | bpy.types.PointCloud, extras: bool) -> Part | None:
    if "position" not in data.attributes or not data.attributes["position"].data:
        return None
    normals = attributes.read(layer) if (layer := normal_layer(data)) else None
    if normals is not None and not normals.any():  # the Display modifier gives zeros once they have been deleted
        normals = None
    found = point_attributes(data, extras)
    cloud = Cloud(attributes.read(data.attributes["position"]), normals, found)
    return Part(cloud, cloud)


def normal_layer(data: bpy.types.Mesh | bpy.types.PointCloud) -> bpy.types.Attribute | None:
    candidates = filter(None, (attributes.find(data, name) for name in (attributes.NORMAL, "custom_normal")))
    return next((it for it in candidates if it.data_type == "FLOAT_VECTOR"), None)


def point_color_layer(data: bpy.types.Mesh | bpy.types.PointCloud) -> bpy.types.Attribute | None:
    return layer if (layer := color_layer(data)) and layer.domain == "POINT" else None


def point_color(data: bpy.types.Mesh | bpy.types.PointCloud) -> dict[str, np.ndarray]:
    return {attributes.COLOR: attributes.read(layer)} if (layer := point_color_layer(data)) else {}


def point_attributes(data: bpy.types.Mesh | bpy.types.PointCloud, extras: bool = True) -> dict[str, np.ndarray]:
    """Without `extras`, only the colour and what encoding reads."""
    taken = {"position", attributes.NORMAL, attributes.COLOR, *DISPLAY_ATTRIBUTES}
    public = (it for it in data.attributes if it.domain == "POINT" and it.name not in taken and it.name[0] != ".")
    wanted = (it for it in public if extras or it.name in MEASURED)
    plain = {it.name: attributes.read(it) for it in wanted if it.data_type in ("FLOAT", "FLOAT_VECTOR")}
    return point_color(data) | plain
