"""The solid morph. Its key meshes take turns or, in a sweep, each shows a band."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import bpy
import numpy as np

from shape_tokens.geometry.shapes import Cloud
from shape_tokens.geometry.transforms import affine
from shape_tokens.morph import KeyMesh

from .. import attributes, writing
from ..nodes import GeometryGraph, Socket
from ..surfaces import TILT
from . import following, stitching
from .cross_fades import FADE, CrossFades
from .groups import node_group, repeat
from .key_meshes import CORNER_ORIGIN, KEY_TILT, SMOOTH_NORMAL, Look, add_key, vertex_origins
from .marks import AXES
from .originals import Original
from .playback import ORIGIN, POSE, POSE_NORMAL, TIME, Playback, Route, blend_poses
from .rest_meshes import rotation_between
from .shader_copies import SHADED_NORMAL, SHADED_TILT
from .storage import add_hidden, put

OWN_NORMAL = "key own normal"  # the sources', whose length is their share in the shading
SMOOTH = "key smooth normal"
EVENING_RINGS = 4  # over which a deformation is averaged, since parts of a source that merge may move apart
MELTING = 20  # times the turbulence: the share of the hard edges that are gone
SHUTTER = 0.5  # frames, either side of a swap


def solid_morph(
    name: str, keys: Sequence[KeyMesh], originals: list[Original], route: Route
) -> tuple[bpy.types.Mesh, bpy.types.NodeTree]:
    keys = [in_world_order(key, originals) for key in keys]
    looks = [Look.of(it.surface(affine()) if it.is_mesh else None, stop) for stop, it in enumerate(originals)]
    scales = [float(np.cbrt(abs(np.linalg.det(it.matrix)))) for it in originals]
    fades = CrossFades([look.names for look in looks], scales)
    objects = [add_key(f"{name} {number}", key, looks, route, fades) for number, key in enumerate(keys)]
    mesh = writing.new_mesh(name, Cloud(route.marks.length * AXES))
    for material in fades.made:  # where the user looks for them
        mesh.materials.append(material)
    turns = [turn_of([key for key in keys if key.leg == leg], route) for leg in range(len(originals) - 1)]
    poses = max(len(key.fades) for key in keys)
    schedule, tilted = add_schedule(name, keys, poses), any(TILT in look.names for look in looks)
    return mesh, SolidNodes(Playback(route, turns), objects, schedule, poses, tilted).tree


def in_world_order(key: KeyMesh, originals: list[Original]) -> KeyMesh:
    """The library saw each source in its frame. If that mirrors it, its triangles' corners run the other way."""
    sides = []
    for origins, original in zip(key.origins, originals[key.leg :], strict=False):
        if origins and np.linalg.det(original.source.frame) < 0:
            at_vertices = None if origins.vertex_weights is None else origins.vertex_weights[:, ::-1]
            origins = replace(origins, corner_weights=origins.corner_weights[..., ::-1], vertex_weights=at_vertices)
        sides.append(origins)
    return replace(key, origins=sides)


def turn_of(keys: list[KeyMesh], route: Route) -> np.ndarray:
    """From where one of a leg's key meshes lies on one source, to where it lies on the other."""
    key, places = keys[len(keys) // 2], []
    for origins, rest in zip(key.origins, route.rests[key.leg :], strict=False):
        if origins and rest.mesh:
            triangles, weights = vertex_origins(key, origins)
            places.append(np.nan_to_num(weights[:, None] @ rest.mesh.vertices[rest.mesh.faces[triangles]])[:, 0])
    return rotation_between(*places) if len(places) == 2 else np.eye(3)


def add_schedule(name: str, keys: Sequence[KeyMesh], poses: int) -> bpy.types.Object:
    """A vertex for each key mesh, with its leg, first time and last time. Times that it has no pose for come later."""
    obj = add_hidden(f"{name} schedule", np.array([(key.leg, key.fades[0], key.fades[-1]) for key in keys]))
    for pose, times in enumerate(np.array([[*key.fades, *range(2, 2 + poses)][:poses] for key in keys], float).T):
        put(obj.data, f"time {pose}", times)
    put(obj.data, "poses", np.array([len(key.fades) for key in keys]))
    put(obj.data, "creased", np.array([not key.smooth.all() for key in keys], int))
    return obj


@node_group
def smooth_normal(graph: GeometryGraph) -> dict[str, Socket]:
    """Averaged by area, and then with its neighbours, since a mirror would show the grid of a level set."""
    areas = (graph("GeometryNodeInputNormal") * graph("GeometryNodeInputMeshFaceArea")).on("FACE")
    return {"normal": areas.on("POINT").on("FACE").on("POINT").unit()}


class SolidNodes:
    def __init__(
        self, play: Playback, keys: list[bpy.types.Object], schedule: bpy.types.Object, poses: int, tilted: bool
    ) -> None:
        self.play, self.keys, self.poses, self.tilted, self.graph = play, keys, poses, tilted, play.graph
        self.schedule = self.graph.object(schedule)["Geometry"]
        graph, time = self.graph, self.graph.named(TIME, "FLOAT")
        first, last = self._key_at(play.earliest), self._key_at(play.latest)
        self.per_frame = play.rate / play.inputs["Duration"]  # the leg's time; zero if that is not known
        self.blurred = self._needs_velocity(first)
        self.bent = play.swept | play.deformed | (play.inputs["Turbulence"] > 0)  # so the stored normals do not fit

        def add_piece(whole: Socket, number: Socket) -> Socket:
            piece = self._piece(number)
            return (number > first).then(stitching.add_band(graph, whole, piece, number + 1, play.size)[0], piece)

        shape = repeat(graph, "GEOMETRY", None, first, last - first + 1, add_piece)
        shape = (last > first).then(stitching.weld_bands(graph, shape, play.size)[0], shape)
        shape, stirred = play.stirred(shape, time)
        shape = shape.store(FADE, play.fade(time))
        shape = shape.store(attributes.COLOR_LAYER, play.color(graph.named(FADE, "FLOAT")), kind="FLOAT_COLOR")
        creased = self._scheduled("creased", first) | self._scheduled("creased", last)
        self.tree = play.finish(self._placed(shape, creased, 1 - (stirred * MELTING).at_most(1)))

    def _scheduled(self, name: str, number: Socket) -> Socket:
        return self.schedule.sample(self.graph.named(name, "FLOAT"), number)

    def _span(self, number: Socket) -> list[Socket]:
        return self.schedule.sample(self.graph.position, number).parts()[1:]

    def _key_at(self, time: Socket) -> Socket:
        leg, start, _ = self.graph.position.parts()
        begun = (leg < self.play.leg) | (leg.equals(self.play.leg) & ~(start > time))
        return self.schedule.statistics(begun)["Sum"] - 1

    def _piece(self, number: Socket) -> Socket:
        """What shows of one key mesh, posed and deformed."""
        graph, play, (start, end) = self.graph, self.play, self._span(number)
        whole, last = graph.object(number.pick("OBJECT", self.keys))["Geometry"], self._scheduled("poses", number) - 1
        ends = graph.position, graph.named(graph.numbered(POSE, last))
        since = (play.time_at(ends[0], start) - start).at_least((start > 0).mix(1e-6, -1e6))
        until = (end - play.time_at(ends[1], end)).at_least((end < 1).mix(1e-6, -1e6))
        band, part = stitching.band(graph, whole, number + 1, since, until, *ends)
        shape = play.swept.then(band.store(TIME, part.mix(start, end)), whole.store(TIME, play.time))
        time = play.swept.then(graph.named(TIME, "FLOAT"), play.time)

        times = [self._scheduled(f"time {pose}", number) for pose in range(self.poses)]
        place, *between = (
            sum((it.ramp(*span) for span in pairwise(times[1:])), it.ramp(*times[:2]))
            for it in (time, play.earliest, play.latest)
        )
        between = [it.floor().at_most(last - 1) for it in between]
        (position,), (normal,) = (blend_poses(graph, name, place, *between) for name in (POSE, POSE_NORMAL))
        position = play.swept.then(position + graph.named(stitching.SLIDE), position)

        deformed, creased = play.deformed, self._scheduled("creased", number)
        bend = play.deformation(following.BEND, CORNER_ORIGIN, time)
        normal = deformed.then((normal.unit() + bend).unit() * abs(normal), normal)
        shape = creased.then(shape.store(OWN_NORMAL, play.untwisted(normal, time), "CORNER"), shape)
        shape = self.bent.then(shape, shape.store(SMOOTH, blend_poses(graph, SMOOTH_NORMAL, place, *between)[0]))
        pace = play.swept.then(((time > 0) & (time < 1)) * (1 + play.spread), 1) / (end - start)
        shape = self.blurred.then(shape.store("velocity", (ends[1] - ends[0]) * pace), shape)
        inputs = {0: play.deformation(following.OFFSET, ORIGIN, time), 1: EVENING_RINGS}
        inputs[2] = creased.then(1 - abs(graph.named(OWN_NORMAL)).on("CORNER"), 1).at_least(0)
        offset = graph("GeometryNodeBlurAttribute", inputs, data_type="FLOAT_VECTOR")
        return shape.moved(play.untwisted(deformed.then(position + offset, position), time))

    def _needs_velocity(self, number: Socket) -> Socket:
        """Cycles blurs by the frames on either side, unless those have another mesh."""
        play, (start, end) = self.play, self._span(number)
        near = (play.time - start).at_most(end - play.time) < abs(self.per_frame) * SHUTTER
        return (abs(self.per_frame) > 0) & (near | play.swept)

    def _placed(self, shape: Socket, creased: Socket, kept: Socket) -> Socket:
        """In the object's space, with its normals and its velocity. `kept` is the share of its own normals."""
        graph, play = self.graph, self.play
        matrix, normal_matrix = play.placement()

        def turned(vector: Socket | tuple, by: Socket) -> Socket:
            return graph("FunctionNodeTransformDirection", {0: vector, 1: by})

        shape = shape.moved(graph("FunctionNodeTransformPoint", {0: graph.position, 1: matrix}))
        x, y, z = (turned(tuple(axis), play.applied) for axis in np.eye(3))
        shape = (x.cross(y).dot(z) < 0).then(graph("GeometryNodeFlipFaces", {0: shape}), shape)

        seconds, frame = graph.outputs("GeometryNodeInputSceneTime").values()
        travel = turned(play.centres[1] - play.centres[0], play.applied)
        velocity = (turned(graph.named("velocity"), matrix) + travel) * (self.per_frame * (frame / seconds))
        shape = self.blurred.then(shape.store("velocity", velocity), shape)

        smooth = self.bent.then(smooth_normal(graph)[0], turned(graph.named(SMOOTH), normal_matrix).unit().on("POINT"))
        own, name = graph.named(OWN_NORMAL), SHADED_NORMAL or "custom_normal"
        blended = (abs(own) * kept).mix(smooth, turned(own, normal_matrix).unit()).unit()
        if self.tilted:
            tilts = (graph.named(graph.numbered(KEY_TILT, side.number)) for side in play.sides)
            weight = abs(own) * kept / abs(turned((0, 0, 1), normal_matrix))
            tilt = turned(graph.named(TIME, "FLOAT").mix(*tilts), normal_matrix) * weight
            shape = creased.then(shape.store(SHADED_TILT, tilt, "FACE"), shape)
        return creased.then(shape.store(name, blended, "CORNER"), shape.store(name, smooth))
