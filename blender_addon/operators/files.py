from pathlib import Path
from typing import ClassVar

import bpy
from bpy.props import CollectionProperty, StringProperty
from bpy_extras.io_utils import ExportHelper, ImportHelper

from shape_tokens.errors import ShapeTokensError
from shape_tokens.files import write_ply
from shape_tokens.files.reading import READERS
from shape_tokens.geometry.transforms import affine
from shape_tokens.tokens import Tokens
from shape_tokens.wording import counted

from .. import jobs
from ..preferences import backend
from ..scene import reading, record, writing
from ..scene.space import upright_frame
from ..settings import FORGET, HIDDEN, with_properties
from ..tasks import Outcome, Task
from .base import Modal, OnSelection, Reporting

FILES = CollectionProperty(type=bpy.types.OperatorFileListElement, options=HIDDEN)


def chosen_paths(operator: bpy.types.Operator) -> list[Path]:
    first = Path(bpy.path.abspath(operator.filepath))
    return [first.parent / file.name for file in operator.files if file.name] or [first]


@with_properties(
    filter_glob=StringProperty(default=";".join(f"*{suffix}" for suffix in READERS), options=HIDDEN),
    files=FILES,
    columns=StringProperty(
        name="Columns",
        description="What a table's columns hold, if its header does not say, as in _,x,y,z,r,g,b",
        options=FORGET,
    ),
)
class ImportScan(Modal, ImportHelper, bpy.types.Operator):
    """Import point clouds and meshes with their colors, from LAS, LAZ, E57, PCD, PLY, tables and other formats"""

    bl_idname = "shape_tokens.import_scan"
    bl_label = "Import Scan"
    bl_options: ClassVar = {"UNDO"}

    def begin(self, context: bpy.types.Context) -> Task[Outcome]:
        return jobs.import_scans(backend(), chosen_paths(self), self.columns.strip())

    def execute(self, context: bpy.types.Context) -> set[str]:
        """The file browser calls this too."""
        return self.start(context) if self.options.is_invoke and not bpy.app.background else super().execute(context)


@with_properties(filter_glob=StringProperty(default="*.tokens", options=HIDDEN), files=FILES)
class ImportTokens(Reporting, ImportHelper, bpy.types.Operator):
    """Add an empty for each token file. Reconstruct turns it into a shape"""

    bl_idname = "shape_tokens.import_tokens"
    bl_label = "Import Tokens"
    bl_options: ClassVar = {"UNDO"}

    def act(self, context: bpy.types.Context) -> Outcome:
        loaded, problems = {}, []
        for path in chosen_paths(self):
            try:
                loaded[path] = Tokens.load(path)
            except ShapeTokensError as error:
                problems.append(str(error))
        if not loaded:
            raise ShapeTokensError(problems[0])
        writing.leave_edit_mode()
        holders = [writing.add_token_holder(path.stem, it, upright_frame(it.up)) for path, it in loaded.items()]
        writing.select_only(holders)
        return Outcome(f"Imported {counted(len(loaded), 'token file')}", problems)


@with_properties(filter_glob=StringProperty(default="*.tokens", options=HIDDEN))
class ExportTokens(Reporting, ExportHelper, bpy.types.Operator):
    """Save the active object's tokens, in its own coordinates"""

    bl_idname = "shape_tokens.export_tokens"
    bl_label = "Export Tokens"
    filename_ext = ".tokens"

    @classmethod
    def obstacle(cls, context: bpy.types.Context) -> str:
        active = context.view_layer.objects.active
        return "" if active and record.KEY in active else "The active object has no tokens: encode it first"

    def act(self, context: bpy.types.Context) -> Outcome:
        (source,) = reading.read_sources([context.view_layer.objects.active])
        if not (source.stored and source.stored.describes(source.shape())):
            raise ShapeTokensError(f"the tokens of {source.name} are stale: encode it again")
        source.stored.tokens.save(bpy.path.abspath(self.filepath))
        return Outcome(f"Exported {counted(len(source.stored.tokens), 'token')}")


@with_properties(filter_glob=StringProperty(default="*.ply", options=HIDDEN))
class ExportPly(Reporting, ExportHelper, bpy.types.Operator):
    """Save the selected objects as one PLY file in world space, with their normals, colors and attributes"""

    bl_idname = "shape_tokens.export_ply"
    bl_label = "Export PLY"
    filename_ext = ".ply"

    @classmethod
    def obstacle(cls, context: bpy.types.Context) -> str:
        return OnSelection.selection_obstacle(context)

    def act(self, context: bpy.types.Context) -> Outcome:
        sources = reading.read_sources(reading.selected_sources(context), extras=True)
        whole = reading.as_one(sources)
        for source in sources:  # an object without an offset of its own stays where it is among the scans
            to_survey = affine(shift=source.offset if source.offset.any() else whole.offset)
            for part in source.parts:
                part.matrix = to_survey @ part.matrix
        if (shape := whole.shape()) is None:
            raise ShapeTokensError("the selection has no points or faces: reconstruct it first")
        write_ply(bpy.path.abspath(self.filepath), shape)
        return Outcome(
            f"Exported {counted(len(shape.positions), 'point')}" + " in survey coordinates" * bool(whole.offset.any())
        )


CLASSES = (ImportScan, ImportTokens, ExportTokens, ExportPly)
