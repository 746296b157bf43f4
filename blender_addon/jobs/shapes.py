"""Encode and Reconstruct."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import bpy
import numpy as np

from shape_tokens.api import mesh_remarks
from shape_tokens.errors import ShapeTokensError
from shape_tokens.geometry.deviation import Deviation
from shape_tokens.geometry.shapes import Cloud, Mesh
from shape_tokens.options import MAX_TEXTURED_FACES, MeshOptions
from shape_tokens.wording import counted

from ..backend.manager import Backend
from ..scene import display, reading, record, survey, writing
from ..scene.reading import Source
from ..scene.record import Record
from ..scene.space import frame_of
from ..tasks import Outcome, Step, Task, stage
from .calls import (
    Options,
    OutputSettings,
    as_one,
    compared,
    encoded,
    measured,
    outliers_of,
    reference,
    skipping,
    textured,
    tokens_of,
    warnings_of,
)

T = TypeVar("T")
PLAIN = 2 / 255  # colours that differ by less need no texture


@dataclass
class Reconstruction:
    stored: Record
    shape: Mesh | Cloud
    deviation: Deviation | None = None
    outliers: Cloud | None = None


def encode(backend: Backend, sources: list[Source], combine: bool, options: Options) -> Task[Outcome]:
    def work(source: Source) -> Task[Record]:
        return (yield from encoded(backend, source, source.shape(), options))

    done, warnings = yield from for_each(backend, sources, combine, work)
    holders = []
    for source, obj, result in done:
        if record.can_hold(obj):
            record.store(obj, result)
        else:
            holders.append(writing.add_token_holder(f"{source.name} Tokens", result.tokens, frame_now(source, obj)))
            survey.store(holders[-1], source.offset)
    if holders:
        writing.select_only(holders)
    total = sum(len(result.tokens) for _, _, result in done)
    dropped = about_outliers([(source, result) for source, _, result in done])
    return Outcome(f"Encoded {counted(len(done), 'object')}, {counted(total, 'token')}{dropped}", warnings)


def reconstruct(
    backend: Backend, sources: list[Source], combine: bool, encoding: Options, output: OutputSettings, compare: bool
) -> Task[Outcome]:
    def work(source: Source) -> Task[Reconstruction]:
        stored = yield from stage(tokens_of(backend, source, source.shape(), encoding), 0, 0.3)
        made = Reconstruction(stored, (yield from stage(output.make(backend, source.name, stored.tokens), 0.3, 0.7)))
        if compare and (shape := reference(source)) is not None:
            yield from stage(compare_with(backend, made, source, shape, output.texture), 0.7, 1)
        if output.outliers:
            made.outliers = yield from stage(outliers_of(backend, source, stored), 1, 1)
        return made

    done, warnings = yield from for_each(backend, sources, combine, work)
    objects = []
    for source, obj, made in done:
        if record.can_hold(obj):
            record.store(obj, made.stored)
        name, frame = f"{source.name} {output.suffix}", frame_now(source, obj)
        objects.append(writing.add_shape(name, made.shape, made.stored.tokens, frame))
        survey.store(objects[-1], source.offset)
        if made.outliers:
            marks = writing.add_marks(f"{source.name} Outliers", made.outliers, made.stored.tokens.scale, frame)
            survey.store(marks, source.offset)
    writing.select_only(objects)
    if any(getattr(made.shape, "paint", None) for _, _, made in done):
        display.show_textures()
    return Outcome(summary([(source, made) for source, _, made in done], output), warnings)


def compare_with(
    backend: Backend, made: Reconstruction, source: Source, shape: Mesh | Cloud, texture: bool
) -> Task[None]:
    """Give the result its colours and errors. `shape` is the source's `reference`."""
    made.shape = yield from stage(compared(backend, made.shape, source.name, shape), 0, 0.2)
    if made.stored.options:
        made.deviation = yield from stage(measured(backend, made.shape, source.name, shape), 0.2, 0.4)
    else:  # the source was decoded from the same tokens, so its distance says nothing
        del made.shape.attributes["error"]
    colors = made.shape.attributes.get("color")
    if texture and isinstance(made.shape, Mesh) and colors is not None and np.ptp(colors, axis=0).max() > PLAIN:
        if len(made.shape.faces) > MAX_TEXTURED_FACES:
            source.warnings.append(f"a mesh of over {MAX_TEXTURED_FACES:,} triangles gets vertex colors, not a texture")
        else:
            made.shape = yield from stage(textured(backend, made.shape, source.name, shape), 0.4, 1)


def summary(done: list[tuple[Source, Reconstruction]], output: OutputSettings) -> str:
    shapes = [made.shape for _, made in done]
    total = sum(len(it.faces if isinstance(it, Mesh) else it) for it in shapes)
    parts = [f"Reconstructed {counted(len(done), 'object')}", counted(total, "triangle" if output.mesh else "point")]
    if len(done) == 1 and isinstance(mesh := shapes[0], Mesh):
        parts += mesh_remarks(mesh.transformed(done[0][0].frame), MeshOptions(**output.options))
    message = ", ".join(parts)
    if deviations := [(source.name, made.deviation) for source, made in done if made.deviation]:
        name, worst = max(deviations, key=lambda it: it[1].mean)
        message += f", {worst}" if len(done) == 1 else f"; the worst is {name}, with {worst}"
    return message + about_outliers([(source, made.stored) for source, made in done])


def about_outliers(records: list[tuple[Source, Record]]) -> str:
    """The end of a report, about the source that lost the most."""
    source, stored = max(records, key=lambda it: it[1].outliers)
    return f"; dropped {100 * stored.outliers:.2g}% of {source.name} as outliers" if stored.outliers else ""


def for_each(
    backend: Backend, sources: list[Source], combine: bool, work: Callable[[Source], Task[T]]
) -> Task[tuple[list[tuple[Source, bpy.types.Object | None, T]], list[str]]]:
    """Each source with its object and the result of `work`, and a warning for each that failed or was deleted."""
    if not sources:
        raise ShapeTokensError("the objects are gone")
    yield from backend.connect()
    uids = [source.uid for source in sources]
    if combine and len(sources) > 1:
        sources = [(yield from as_one(backend, sources))]

    results, warnings = [], list[str]()
    for index, source in enumerate(sources):
        task = stage(work(source), index / len(sources), (index + 1) / len(sources))
        if (result := (yield from skipping(task, source.name, warnings))) is not None:
            results.append((source, result))
    yield Step("Adding to the scene", 1)

    objects, done = reading.find(uids), []
    for source, result in results:
        if source.uid in objects or (source.uid is None and objects):
            done.append((source, objects.get(source.uid), result))
        else:
            warnings.append(f"skipped {source.name}: it is no longer in the scene")
    if not done:
        raise ShapeTokensError(warnings[0])
    writing.leave_edit_mode()
    bpy.context.view_layer.update()
    return done, warnings + warnings_of(sources)


def frame_now(source: Source, obj: bpy.types.Object | None) -> np.ndarray:
    """The object may have moved while the job ran."""
    return frame_of(obj.matrix_world) if obj else source.frame
