"""What decides and shows which place goes to which: the order of the stops, landmarks, the preview and wrapping."""

from typing import ClassVar

import bpy
import numpy as np
from bpy.props import FloatVectorProperty, IntProperty
from bpy_extras.view3d_utils import region_2d_to_origin_3d, region_2d_to_vector_3d

from shape_tokens.errors import ShapeTokensError
from shape_tokens.options import EncodeOptions, MatchOptions
from shape_tokens.wording import counted

from .. import jobs
from ..preferences import backend
from ..scene import clicks, landmarks, picking, previews, reading, shape_keys, stops, writing
from ..settings import HIDDEN, MATCH, chosen, switch, with_properties
from ..tasks import Outcome, Task
from .base import UIDS, OnSelection, Reporting

CLICKING = "Click places that must meet, one on each shape.   Backspace: take back   Enter, Esc or right click: done"


def too_few_shapes(context: bpy.types.Context) -> str:
    return "Select two shapes or more" if len(stops.sequence(context)) < 2 else ""


class OnStops(OnSelection):
    """A job on the selected stops, in their order."""

    section = "morph"

    @classmethod
    def selection_obstacle(cls, context: bpy.types.Context) -> str:
        return too_few_shapes(context)

    def objects(self, context: bpy.types.Context) -> list[stops.Root]:
        return stops.sequence(context)


@with_properties(**MATCH, uids=UIDS)
class PreviewMatching(OnStops, bpy.types.Operator):
    """Color the selected shapes, so that places which the morph would join have the same color"""

    bl_idname = "shape_tokens.preview_matching"
    bl_label = "Preview Matching"

    def task(self, objects: list[stops.Root]) -> Task[Outcome]:
        sources, marks = stops.read_stops(objects), landmarks.read(objects)
        return jobs.preview(backend(), sources, marks, chosen(self, EncodeOptions), chosen(self, MatchOptions))


class ClearPreview(Reporting, bpy.types.Operator):
    """Remove the colors that show the matching"""

    bl_idname = "shape_tokens.clear_preview"
    bl_label = "Clear Preview"
    bl_options: ClassVar = {"UNDO"}

    def act(self, context: bpy.types.Context) -> Outcome:
        previews.clear()
        return Outcome("Cleared the preview")


@with_properties(**MATCH, travel=switch("Travel", "Move onto the other shape, and take its size"), uids=UIDS)
class AddShapeKey(OnStops, bpy.types.Operator):
    """Wrap the active mesh onto the other selected shape, as a shape key. Its topology and UVs stay"""

    bl_idname = "shape_tokens.add_shape_key"
    bl_label = "Add as Shape Key"
    ignored = ("travel",)

    @classmethod
    def selection_obstacle(cls, context: bpy.types.Context) -> str:
        active, roots = context.view_layer.objects.active, stops.sequence(context)
        if len(roots) != 2 or not any(active in stop for stop in stops.members(roots)):
            return "Select the shape to wrap onto, and then the mesh"
        return "" if shape_keys.can_take_key(active) else "The active object is not a mesh that can be edited"

    def objects(self, context: bpy.types.Context) -> list[stops.Root]:
        active, roots = context.view_layer.objects.active, stops.sequence(context)
        return [active, roots[active in stops.members(roots)[0]]]

    def task(self, objects: list[stops.Root]) -> Task[Outcome]:
        if len(objects) != 2:
            raise ShapeTokensError("the objects are gone")
        writing.leave_edit_mode()
        sources, marks = [shape_keys.read_basis(objects[0]), stops.read_stops(objects)[1]], landmarks.read(objects)
        encoding, options = chosen(self, EncodeOptions), chosen(self, MatchOptions)
        return jobs.add_shape_key(backend(), sources, marks, self.travel, encoding, options)


@with_properties(index=IntProperty(min=1, default=1, options={"HIDDEN"}))
class MoveEarlier(Reporting, bpy.types.Operator):
    """Move this shape one place earlier in the morph"""

    bl_idname = "shape_tokens.move_earlier"
    bl_label = "Move Earlier"
    bl_options: ClassVar = {"INTERNAL"}

    def act(self, context: bpy.types.Context) -> Outcome:
        context.view_layer.update()
        roots, order = stops.sequence(context), context.scene.shape_tokens.order
        order.clear()
        for root in roots:
            order.add().name = root.name
        order.move(self.index, self.index - 1)
        clicks.overrule()
        return Outcome(" to ".join(order.keys()))


@with_properties(origin=FloatVectorProperty(options=HIDDEN), direction=FloatVectorProperty(options=HIDDEN))
class AddLandmarks(Reporting, bpy.types.Operator):
    """Click on the selected shapes, at places that must meet, such as the noses"""

    bl_idname = "shape_tokens.add_landmarks"
    bl_label = "Add Landmarks"
    bl_options: ClassVar = {"UNDO"}

    @classmethod
    def obstacle(cls, context: bpy.types.Context) -> str:
        return too_few_shapes(context)

    def act(self, context: bpy.types.Context) -> Outcome:
        """A script has no mouse. It gives a ray, or else gets a landmark on top of each shape."""
        writing.leave_edit_mode()
        if not any(self.direction):
            writing.select_only(landmarks.add_on_top(stops.sequence(context))[:1])
            return Outcome("Move each landmark to its place, then select the shapes and press Morph")
        if not (empty := place_landmark(stops.sequence(context), np.array(self.origin), np.array(self.direction))):
            raise ShapeTokensError("the ray hits none of the selected shapes")
        return Outcome(f"Added {empty.name} to {empty.parent.name}")

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        writing.leave_edit_mode()
        self.placed: list[int] = []
        context.window.cursor_modal_set("CROSSHAIR")
        context.workspace.status_text_set(CLICKING)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if event.value != "PRESS":
            return {"PASS_THROUGH"}
        if event.type in ("RET", "NUMPAD_ENTER", "ESC", "RIGHTMOUSE"):
            return self.finish(context)
        if event.type == "BACK_SPACE":
            bpy.data.batch_remove(reading.find(self.placed[-1:]).values())
            del self.placed[-1:]
        elif event.type != "LEFTMOUSE" or event.alt:  # the view can be turned meanwhile
            return {"PASS_THROUGH"}
        elif not (ray := mouse_ray(context.screen, event)):  # a click on a button ends it, and presses that button
            return self.finish(context) | {"PASS_THROUGH"}
        elif empty := place_landmark(stops.sequence(context), *ray):
            self.placed.append(empty.session_uid)
        return {"RUNNING_MODAL"}

    def finish(self, context: bpy.types.Context) -> set[str]:
        self.cancel(context)
        return self.succeed(Outcome(f"Added {counted(len(self.placed), 'landmark')}"))

    def cancel(self, context: bpy.types.Context) -> None:
        if context.window:  # Blender also calls this as it closes the window
            context.window.cursor_modal_restore()
            context.workspace.status_text_set(None)


def place_landmark(roots: list[stops.Root], origin: np.ndarray, direction: np.ndarray) -> bpy.types.Object | None:
    """Where the ray first hits a stop. It gets that stop's first free number, so the n-th clicks on each stop meet."""
    groups = stops.members(roots)
    owners = {obj: index for index, group in enumerate(groups) for obj in group}
    distances = [picking.distance_to(source, origin, direction) for source in reading.read_sources(owners)]
    if not np.isfinite(distances).any():
        return None
    obj, index = list(owners.items())[np.argmin(distances)]
    name = landmarks.free_name(landmarks.of_stops(roots)[index])
    return landmarks.add(name, obj, origin + min(distances) * direction, groups[index])


def mouse_ray(screen: bpy.types.Screen, event: bpy.types.Event) -> tuple[np.ndarray, np.ndarray] | None:
    """The origin and direction in world space, if the mouse is over a 3D view and not over its sidebar or header."""
    under = [
        region
        for area in screen.areas
        for region in area.regions
        if area.type == "VIEW_3D"
        and 0 <= event.mouse_x - region.x < region.width
        and 0 <= event.mouse_y - region.y < region.height
    ]
    if [region.type for region in under] != ["WINDOW"]:
        return None
    view = under[0], under[0].data, (event.mouse_x - under[0].x, event.mouse_y - under[0].y)
    return np.array(region_2d_to_origin_3d(*view)), np.array(region_2d_to_vector_3d(*view))


CLASSES = (PreviewMatching, ClearPreview, AddShapeKey, MoveEarlier, AddLandmarks)
