"""The nodes that the point morph and the solid morph share.

Poses are stored about the centre that travels from stop to stop. They are blended, deformed and stirred there, and
placed last, so that a sweep does not stretch the shape along its way.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import bpy
import numpy as np
from mathutils import Matrix

from ..nodes import GeometryGraph, Socket
from . import direction, following, marks, together
from .groups import Float, Int, String, node_group, repeat
from .rest_meshes import Rest

NAME = "Shape Tokens Morph"
# Attributes. The # is the number of a pose or of a stop. Those that start with "key" do not leave the modifier.
POSE, POSE_NORMAL, TIME = "key pose #", "key normal #", "key time"
ORIGIN = "key triangle #", "key weights #"  # where on a stop's rest mesh each vertex comes from
COLOR = "stop # color"


@dataclass
class Route:
    """The stops of a morph, in its own coordinates."""

    rests: list[Rest]
    centres: np.ndarray  # [stops, 3]
    travel: bool
    marks: marks.Marks


class Side(NamedTuple):
    """One end of the leg that shows."""

    number: Socket
    centre: Socket
    size: Socket
    rest: Socket  # in world space, about `rest_centre`
    rest_centre: Socket
    shift: Socket  # from here on, the outputs of `split_motion`
    rotation: Socket
    scale: Socket
    deformed: Socket
    shape: Socket
    bent: Socket


@node_group
def blend_poses(graph: GeometryGraph, name: String, place: Float, first: Int, last: Int) -> dict[str, Socket]:
    """An attribute between its poses. `place` counts them, and lies from `first` to `last` + 1."""

    def pose(number: Socket) -> Socket:
        text = graph.numbered(name, number)  # a mesh's first pose is its own position, which saves storing it twice
        return graph.named(graph("FunctionNodeReplaceString", {0: text, 1: POSE.replace("#", "0"), 2: "position"}))

    def step(value: Socket, number: Socket) -> Socket:
        return (place - number).mix(value, pose(number + 1))

    return {"value": repeat(graph, "VECTOR", pose(first), first, last - first + 1, step)}


class Playback:
    """Begins a morph's tree. `turns` holds each leg's rotation [3, 3] from one shape's heading to the next's."""

    def __init__(self, route: Route, turns: list[np.ndarray]) -> None:
        self.route, self.graph = route, GeometryGraph(NAME)
        graph, legs = self.graph, len(route.rests) - 1
        self.inputs = inputs = direction.add_inputs(graph)
        self.leg, self.time, self.rate = direction.timing(graph, inputs["Factor"], legs, inputs["Ease"], inputs["Hold"])
        self._members = [self._joined(rest.members) for rest in route.rests]
        self.applied = marks.applied_transform(graph, graph.geometry, *route.marks)[0]
        self._shared_motion, self._together = self._moved_together()
        self.sides = first, second = self._side(self.leg), self._side(self.leg + 1)
        self.size = self.time.mix(first.size, second.size)
        self.turn = self.leg.pick("VECTOR", [tuple(Matrix(it).to_quaternion().to_exponential_map()) for it in turns])

        self.spread = inputs["Sweep"].at_least(0) * direction.WIDEST_SPREAD
        self.swept = (self.spread > 0) & (self.time > 0) & (self.time < 1)
        self.front = self.time * (1 + self.spread)
        self.earliest, self.latest = (self.front - self.spread).ramp(), self.front.ramp()
        self.centres = [side.centre + shift for side, shift in zip(self.sides, self._shifts(), strict=True)]
        self._sweep = self._sweep_direction()
        self._ranges = [
            direction.sweep_range(graph, side.rest, side.rest_centre, *self._sweep_at(time))[0]
            for time, side in enumerate(self.sides)
        ]

    def _joined(self, members: list[bpy.types.Object]) -> Socket | None:
        graph, parts = self.graph, []
        for info in map(graph.object, members):
            in_world = graph("FunctionNodeTransformPoint", {0: graph.position, 1: info["Transform"]})
            parts.append(graph("GeometryNodeSeparateComponents", {0: info["Geometry"]}).moved(in_world))
        return graph.join(parts) if parts else None

    def _moved_together(self) -> tuple[Socket, Socket]:
        """The motion that the morph's own object has made together with its sources, and whether there is one."""
        graph, rests = self.graph, self.route.rests
        made_at = graph("FunctionNodeCombineTransform", {0: tuple(rests[0].centre - self.route.centres[0])})
        shapes = [graph.object(rest.holder)["Geometry"] for rest in rests]
        motion, moved = together.own_motion(graph, self.applied, made_at, shapes[0])
        stops = list(zip(shapes, self._members, (rest.source for rest in rests), strict=True))
        first, *others = (together.moved_alike(graph, motion, *stop)[0] for stop in stops)
        alike = sum(others, first)
        common = together.motion_of(graph, rests[0].source, rests[0].matrix)
        nudged = together.is_nudged(graph, motion, common, shapes[0])[0]
        for stop in stops[1:]:
            nudged = nudged.then(together.moved_alike(graph, common, *stop)[0], 0)
        return (moved & alike).then(motion, common), (moved & self.inputs["Follow Sources"]).then(alike | nudged, 0)

    def _side(self, number: Socket) -> Side:
        graph, rests = self.graph, self.route.rests
        rest = graph.object(number.pick("OBJECT", [it.holder for it in rests]))["Geometry"]
        preview = graph.object(number.pick("OBJECT", [it.preview for it in rests]))["Geometry"]
        live, count = number.pick("GEOMETRY", self._members), number.pick("INT", [it.count for it in rests])
        source = number.pick("OBJECT", [it.source for it in rests])
        shape, moved = following.source_motion(graph, rest, preview, live, count, source, self.inputs["Follow Sources"])
        motion = (
            self._together.then(together.without_motion(graph, shape, self._shared_motion), shape),
            self._together | moved,
        )
        rest_centre = number.pick("VECTOR", [tuple(it.centre) for it in rests])
        size = number.pick("FLOAT", [it.size for it in rests])
        centre = number.pick("VECTOR", list(map(tuple, self.route.centres)))
        return Side(number, centre, size, rest, rest_centre, *following.split_motion(graph, *motion, rest_centre, size))

    def _shifts(self) -> list[Socket]:
        """How far each side's centre has moved. A morph that does not travel stays with the first stop."""
        if self.route.travel:
            return [side.shift for side in self.sides]
        only_leg = len(self.route.rests) == 2
        return [(self.sides[0] if only_leg else self._side(self.leg * 0)).shift] * 2

    def _sweep_direction(self) -> tuple[Socket, Socket]:
        """The axis, or else the object's place as the leg's first shape sees it; and which of them."""
        graph, first = self.graph, self.sides[0]
        info = graph.object(self.inputs["Sweep From"], "RELATIVE")
        standing = self._placement(self.centres[0], first.rotation, first.scale)
        inverse, radial = graph("FunctionNodeInvertMatrix", {0: standing}), abs(info["Scale"]) > 0
        centre = graph("FunctionNodeTransformPoint", {0: info["Location"], 1: inverse})
        return radial.then(centre, self.inputs["Sweep Axis"]), radial

    def _placement(self, centre: Socket, rotation: Socket, scale: Socket) -> Socket:
        matrix = self.graph("FunctionNodeCombineTransform", {0: centre, 1: rotation, 2: scale})
        return self.graph("FunctionNodeMatrixMultiply", {0: self.applied, 1: matrix})

    def turned(self, vector: Socket, share: Socket | int) -> Socket:
        """By a share of the leg's change of heading."""
        inputs = {"Vector": vector, "Axis": self.turn, "Angle": abs(self.turn) * share}
        return self.graph("ShaderNodeVectorRotate", inputs)

    def untwisted(self, vector: Socket, time: Socket) -> Socket:
        """A sweep would wring a shape that turns on its way, so all its parts get the heading of the whole."""
        return self.swept.then(self.turned(vector, self.time - time), vector)

    def _sweep_at(self, time: Socket | int) -> tuple[Socket, Socket]:
        return self.turned(self._sweep[0], time), self._sweep[1]

    def time_at(self, place: Socket, posed_at: Socket | int) -> Socket:
        """When the sweep has it, for a `place` in the pose that the shape has at the time `posed_at`."""
        limits = self._ranges[0] + (self._ranges[1] - self._ranges[0]) * posed_at
        return direction.swept_time(self.graph, place, *self._sweep_at(posed_at), limits, self.front, self.spread)[0]

    def deformation(self, name: str, origin: tuple[str, str], time: Socket) -> Socket:
        """The sources' offsets or bends, each turned to the heading that the shape has at `time`, and blended."""
        graph, values = self.graph, []
        for side in self.sides:
            shape = side.bent if name == following.BEND else side.shape
            names = (graph.numbered(it, side.number) for it in origin)
            values += following.carried(graph, shape, side.deformed, graph.named(name), *names)
        return self.turned(time.mix(values[0], self.turned(values[1], -1)), time)

    @property
    def deformed(self) -> Socket:
        return self.sides[0].deformed | self.sides[1].deformed

    def stirred(self, shape: Socket, time: Socket) -> list[Socket]:
        settings = self.inputs["Turbulence"], self.inputs["Turbulence Scale"]
        return direction.turbulence(self.graph, shape, time, self.leg + self.time, *settings, self.size)

    def fade(self, time: Socket) -> Socket:
        return direction.material_fade(self.graph, time, self.inputs["Material Start"], self.inputs["Material End"])[0]

    def color(self, fade: Socket) -> Socket:
        return fade.mix(*(self.graph.named(self.graph.numbered(COLOR, side.number)) for side in self.sides))

    def placement(self) -> tuple[Socket, Socket]:
        """The matrices that take positions and normals from about the centre to the object's space."""
        graph, time, (first, second) = self.graph, self.time, self.sides
        centre = time.mix(*self.centres)
        matrix = self._placement(centre, time.mix(first.rotation, second.rotation), time.mix(first.scale, second.scale))
        return matrix, graph("FunctionNodeTransposeMatrix", {0: graph("FunctionNodeInvertMatrix", {0: matrix})})

    def finish(self, shape: Socket) -> bpy.types.NodeTree:
        return self.graph.finish(shape.without("key *"))
