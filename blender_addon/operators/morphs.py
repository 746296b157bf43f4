"""Making a morph, and what is done with one."""

from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import bpy
from bpy.props import EnumProperty, IntProperty, StringProperty
from bpy_extras.io_utils import ExportHelper

from shape_tokens.errors import ShapeTokensError
from shape_tokens.options import EncodeOptions, MorphOptions
from shape_tokens.wording import counted

from .. import jobs
from ..preferences import backend
from ..scene import landmarks, morphs, stops
from ..scene.morphing import cuts, exporting, originals
from ..scene.morphing.keyframes import is_driven
from ..scene.nodes import input_path
from ..scene.reading import read_sources
from ..settings import FORGET, FREEZE, HIDDEN, MORPH, chosen, given, output_of, switch, with_properties
from ..tasks import Outcome, Task
from .base import UIDS, OnSelection, Reporting
from .matching import OnStops

FRAMES = {
    f"frame_{end}": IntProperty(name=end.title(), description="By default, the scene's", min=0, options=FORGET)
    for end in ("start", "end")
}
FORMATS = (
    (".glb", "glTF", "Meshes with shape keys, which take turns"),
    (".fbx", "FBX", "Meshes with shape keys, which take turns"),
    (".abc", "Alembic", "A mesh for every frame"),
    (".usdc", "USD", "A mesh for every frame"),
)


def not_a_morph(context: bpy.types.Context) -> str:
    return "" if morphs.is_morph(context.view_layer.objects.active) else "The active object is not a morph"


def not_editable(context: bpy.types.Context) -> str:
    if reason := not_a_morph(context):
        return reason
    if not context.view_layer.objects.active.is_editable:
        return "The morph is linked from another file"
    return "" if morphs.recipe_of(context.view_layer.objects.active) else "This morph is from 0.1.0: make it again"


def frames_of(operator: bpy.types.Operator, context: bpy.types.Context) -> tuple[int, int]:
    """It takes the scene's for those that it was not given."""
    for name in FRAMES.keys() - given(operator):
        setattr(operator, name, getattr(context.scene, name))
    if operator.frame_end <= operator.frame_start:
        raise ShapeTokensError("the last frame must come after the first")
    return operator.frame_start, operator.frame_end


@with_properties(**MORPH, uids=UIDS)
class Morph(OnStops, bpy.types.Operator):
    """Make a surface or a point cloud whose Factor slider goes through the selected shapes, in the order listed"""

    bl_idname = "shape_tokens.morph"
    bl_label = "Morph"

    def task(self, objects: list[stops.Root]) -> Task[Outcome]:
        recipe = morphs.Recipe(self.travel, chosen(self, EncodeOptions), chosen(self, MorphOptions))
        return jobs.morph(backend(), originals.read(objects, recipe.is_solid), landmarks.read(objects), recipe)


class OnMorph(OnSelection):
    """A job on the active morph."""

    section = "morph"

    def objects(self, context: bpy.types.Context) -> list[bpy.types.Object]:
        return [context.view_layer.objects.active]


@with_properties(uids=UIDS)
class UpdateMorph(OnMorph, bpy.types.Operator):
    """Build the morph again from its sources and landmarks as they are now. Its keyframes, drivers and inputs stay"""

    bl_idname = "shape_tokens.update_morph"
    bl_label = "Update Morph"

    @classmethod
    def selection_obstacle(cls, context: bpy.types.Context) -> str:
        return not_editable(context)

    def task(self, objects: list[bpy.types.Object]) -> Task[Outcome]:
        (obj,), found = objects, morphs.stops_of(objects[0])
        if missing := [number for number, (root, _) in enumerate(found, 1) if root is None]:
            raise ShapeTokensError(f"shape {missing[0]} of {obj.name} is no longer in the scene")
        roots, recipe = [root for root, _ in found], morphs.recipe_of(obj)
        assert recipe
        with originals.revealed([member for _, members in found for member in members]), originals.set_aside(obj):
            read, marks = originals.read(roots, recipe.is_solid), landmarks.read(roots)
        return jobs.morph(backend(), read, marks, recipe, obj.session_uid)


@with_properties(**FREEZE, uids=UIDS)
class Freeze(OnMorph, bpy.types.Operator):
    """Make an ordinary object from the morph as it shows now"""

    bl_idname = "shape_tokens.freeze"
    bl_label = "Freeze at This Factor"
    ignored = ("solid", "faces", "even")

    @classmethod
    def selection_obstacle(cls, context: bpy.types.Context) -> str:
        return not_a_morph(context)

    def task(self, objects: list[bpy.types.Object]) -> Task[Outcome]:
        (obj,) = objects
        if morphs.is_solid(obj):
            return jobs.freeze_solid(obj.session_uid)
        with originals.revealed(objects):
            (source,), factor = read_sources(objects), morphs.factor_of(obj)
        return jobs.freeze(backend(), source, factor, chosen(self, EncodeOptions), output_of(self))


@with_properties(**FRAMES, cut=switch("Hide Originals", "Cut from the originals to the morph, and back", True))
class Animate(Reporting, bpy.types.Operator):
    """Key the Factor from 0 to 1 over a range of frames, and hide the originals meanwhile"""

    bl_idname = "shape_tokens.animate"
    bl_label = "Animate"
    bl_options: ClassVar = {"REGISTER", "UNDO"}

    @classmethod
    def obstacle(cls, context: bpy.types.Context) -> str:
        return not_editable(context)

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        earlier = context.view_layer.objects.active[morphs.KEY].get("range")
        self.frame_start, self.frame_end = earlier or (context.scene.frame_start, context.scene.frame_end)
        return context.window_manager.invoke_props_dialog(self)

    def act(self, context: bpy.types.Context) -> Outcome:
        obj, frames = context.view_layer.objects.active, frames_of(self, context)
        modifier, stored, recipe = obj.modifiers[morphs.NAME], obj[morphs.KEY], morphs.recipe_of(obj)
        assert recipe
        if is_driven(obj, input_path(modifier, "Factor")):
            raise ShapeTokensError("a driver moves the Factor: remove it first")
        cuts.play(modifier, frames)
        members = [members for _, members in morphs.stops_of(obj)]
        if "range" in stored:
            cuts.uncut([obj, *chain(*members)], tuple(stored["range"]))
            del stored["range"]
        if self.cut:
            cuts.cut(obj, members, frames, recipe.travel)
            stored["range"] = frames
        context.scene.frame_set(min(max(context.scene.frame_current, frames[0]), frames[1]))
        return Outcome(f"{obj.name} plays from frame {frames[0]} to {frames[1]}")


@with_properties(
    filter_glob=StringProperty(default=";".join(f"*{suffix}" for suffix in exporting.SUFFIXES), options=HIDDEN),
    format=EnumProperty(name="Format", description="Used if the file's name does not say", items=FORMATS),
    **FRAMES,
)
class ExportMorph(Reporting, ExportHelper, bpy.types.Operator):
    """Save the morph as it plays, with its faces and colors, as glTF, FBX, Alembic or USD"""

    bl_idname = "shape_tokens.export_morph"
    bl_label = "Export Morph"
    if TYPE_CHECKING:  # ExportHelper declares the property
        filepath: str

    @property
    def filename_ext(self) -> str:
        return str(self.format)

    @classmethod
    def obstacle(cls, context: bpy.types.Context) -> str:
        points = "A morph of points has no faces: make it with Surface ticked"
        return not_a_morph(context) or ("" if morphs.is_solid(context.view_layer.objects.active) else points)

    def check(self, context: bpy.types.Context) -> bool:
        """The file browser calls this after each change. A name gets the format's ending, unless it was given one."""
        before, path = self.filepath, Path(self.filepath)
        if path.suffix.lower() not in exporting.SUFFIXES and not path.is_dir():
            self.filepath += self.format
        elif path.suffix and self.format != getattr(self, "named", self.format):
            self.filepath = before.removesuffix(path.suffix) + self.format
        self.named = self.format
        return bool(self.filepath != before)

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> Any:
        self.frame_start, self.frame_end, self.named = context.scene.frame_start, context.scene.frame_end, self.format
        return super().invoke(context, event)

    def act(self, context: bpy.types.Context) -> Outcome:
        path, frames = Path(bpy.path.abspath(self.filepath)), frames_of(self, context)
        path = path if path.suffix else path.with_suffix(self.format)
        exporting.export(context.view_layer.objects.active, path, frames)
        return Outcome(f"Exported {counted(frames[1] - frames[0] + 1, 'frame')} to {path.name}")


CLASSES = (Morph, UpdateMorph, Freeze, Animate, ExportMorph)
