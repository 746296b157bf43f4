"""The sidebar's Shape Tokens tab."""

import textwrap
from typing import ClassVar

import bpy

from shape_tokens.morph.stops import MAX_STOPS
from shape_tokens.options import DecodeOptions, MeshOptions

from . import freshness
from .operators.morphs import sequence
from .preferences import backend
from .scene import display, morphs
from .scene.nodes import find_modifier, modifier_inputs
from .settings import properties_of
from .tasks import activity, sentence

STATE_ICONS = {"MISSING": "INFO", "STOPPED": "PAUSE", "STARTING": "TIME", "READY": "CHECKMARK", "FAILED": "ERROR"}


def paragraph(layout: bpy.types.UILayout, context: bpy.types.Context, text: str, icon: str = "NONE") -> None:
    """Labels do not wrap by themselves."""
    letters = int((context.region.width / context.preferences.system.ui_scale - 85) / 6)
    column = layout.column(align=True)
    for index, line in enumerate(textwrap.wrap(text, max(letters, 16))):
        column.label(text=line, icon=icon if index == 0 else "NONE", translate=False)


def draw_backend(layout: bpy.types.UILayout, context: bpy.types.Context) -> None:
    manager = backend()
    state, words = manager.state()
    if activity.task:
        row = layout.row(align=True)
        row.progress(factor=activity.step.done, text=activity.step.text, translate=False)
        row.operator("shape_tokens.cancel", text="", icon="X")
    else:
        paragraph(layout, context, sentence(words), STATE_ICONS[state])

    needs_install = manager.uses_environment and not manager.environment.current
    if needs_install and state in ("MISSING", "FAILED") and not activity.task:
        update = "Downloads the libraries that this version adds."
        paragraph(layout, context, update if manager.installed else str(manager.torch_build))
        if not bpy.app.online_access:
            layout.prop(context.preferences.system, "use_online_access", text="Allow Online Access")
        layout.operator("shape_tokens.install_backend", icon="IMPORT")

    row = layout.row(align=True)
    if manager.child:
        row.operator("shape_tokens.stop_backend", text="Stop")
    elif manager.installed:
        row.operator("shape_tokens.start_backend", text="Start")
    row.operator("wm.path_open", text="Log").filepath = str(manager.log)
    row.operator("preferences.addon_show", text="", icon="PREFERENCES").module = __package__


def draw_modifier(layout: bpy.types.UILayout, modifier: bpy.types.NodesModifier) -> None:
    for name, (holder, path) in modifier_inputs(modifier).items():
        if name != "Material":
            layout.prop(holder, path, text=name)


class Sidebar:
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "Shape Tokens"
    layout: bpy.types.UILayout


class Subpanel(Sidebar):
    bl_parent_id = "SHAPE_TOKENS_PT_main"


class SHAPE_TOKENS_PT_main(Sidebar, bpy.types.Panel):
    bl_label = "Shape Tokens"

    def draw(self, context: bpy.types.Context) -> None:
        layout, settings = self.layout, context.scene.shape_tokens
        draw_backend(layout.box(), context)
        layout.prop(settings, "tokens")
        layout.prop(settings, "points")
        row = layout.row()
        row.prop(settings, "combine")
        row.prop(settings, "mesh")
        row = layout.row(align=True)
        row.scale_y = 1.4
        row.operator("shape_tokens.encode")
        row.operator("shape_tokens.reconstruct")
        if active := context.view_layer.objects.active:
            words, icon = freshness.describe(active)
            layout.label(text=words, icon=icon)


class SHAPE_TOKENS_PT_options(Subpanel, bpy.types.Panel):
    bl_label = "Options"
    bl_options: ClassVar = {"DEFAULT_CLOSED"}

    def draw(self, context: bpy.types.Context) -> None:
        settings = context.scene.shape_tokens
        self.layout.use_property_split, self.layout.use_property_decorate = True, False
        for name in (*properties_of(MeshOptions if settings.mesh else DecodeOptions), "compare"):
            if name != "points":
                self.layout.prop(settings, name)


class SHAPE_TOKENS_PT_morph(Subpanel, bpy.types.Panel):
    bl_label = "Morph"

    def draw(self, context: bpy.types.Context) -> None:
        layout, objects, active = self.layout, sequence(context), context.view_layer.objects.active
        if morphs.is_morph(active):
            draw_modifier(layout, active.modifiers[morphs.NAME])
            layout.operator("shape_tokens.freeze", icon="FREEZE")
            if len(objects) < 2:
                return
        if 2 <= len(objects) <= MAX_STOPS:
            column = layout.box().column(align=True)
            for index, obj in enumerate(objects):
                row = column.row()
                row.label(text=f"{index + 1}.  {obj.name}", translate=False)
                if index:
                    row.operator("shape_tokens.move_earlier", text="", icon="TRIA_UP", emboss=False).index = index
        row = layout.row()
        row.prop(context.scene.shape_tokens, "travel")
        row.operator("shape_tokens.add_landmarks")
        row = layout.row()
        row.scale_y = 1.4
        row.operator("shape_tokens.morph")


class SHAPE_TOKENS_PT_display(Subpanel, bpy.types.Panel):
    bl_label = "Display"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return find_modifier(context.view_layer.objects.active, display.NAME) is not None

    def draw(self, context: bpy.types.Context) -> None:
        draw_modifier(self.layout, find_modifier(context.view_layer.objects.active, display.NAME))


class SHAPE_TOKENS_PT_files(Subpanel, bpy.types.Panel):
    bl_label = "Files"
    bl_options: ClassVar = {"DEFAULT_CLOSED"}

    def draw(self, context: bpy.types.Context) -> None:
        column = self.layout.column(align=True)
        column.operator("shape_tokens.import_tokens", icon="IMPORT")
        column.operator("shape_tokens.export_tokens", icon="EXPORT")
        column.operator("shape_tokens.export_ply", icon="EXPORT")


CLASSES = (
    SHAPE_TOKENS_PT_main,
    SHAPE_TOKENS_PT_options,
    SHAPE_TOKENS_PT_morph,
    SHAPE_TOKENS_PT_display,
    SHAPE_TOKENS_PT_files,
)
