"""Morph, Update Morph and Freeze."""

from dataclasses import replace

import numpy as np

from shape_tokens.errors import ShapeTokensError
from shape_tokens.geometry.shapes import Cloud, Mesh
from shape_tokens.geometry.transforms import affine, transform_points
from shape_tokens.morph.key_meshes import check_size
from shape_tokens.wording import counted

from ..backend.manager import Backend
from ..scene import morphs, previews, reading, record, writing
from ..scene.morphing.originals import Original, revealed
from ..scene.reading import Source
from ..tasks import Outcome, Step, Task, stage
from .calls import Options, OutputSettings, compared, encoded, reference, warnings_of
from .stops import records_of, stop_of


def morph(
    backend: Backend,
    originals: list[Original],
    landmarks: np.ndarray,
    recipe: morphs.Recipe,
    updated: int | None = None,
) -> Task[Outcome]:
    """`landmarks` is [stops, l, 3] in world space, with NaN where one lacks it. `updated` is a morph to rebuild."""
    sources = [original.source for original in originals]
    if recipe.is_solid:
        check_size([sum(len(getattr(part.shape, "faces", ())) for part in source.parts) for source in sources])
    records = yield from stage(records_of(backend, sources, recipe.encoding), 0, 0.2)

    # The morph has the world's axes, so shapes are matched as one sees them, and its origin in the first shape.
    centres = np.array([transform_points(a.tokens.origin, b.frame) for a, b in zip(records, sources, strict=True)])
    recipe = replace(recipe, origin=list(recipe.origin) or centres[0].astype(np.float32).tolist())
    offsets, stops = (centres[0] - centres) * (not recipe.travel) - recipe.origin, []
    for original, stored, marks, offset in zip(originals, records, landmarks, offsets, strict=True):
        stop = stop_of(original.source, stored, marks, shape_of(original, recipe))
        stops.append(replace(stop, transform=affine(shift=offset) @ stop.transform))
    frames = yield from stage(backend.call("Matching the shapes", "morph", stops, **recipe.options), 0.2, 0.9)
    yield Step("Building the morph", 0.9)

    if not reading.find(original.root for original in originals):
        raise ShapeTokensError("the objects are no longer in the scene")
    writing.leave_edit_mode()
    previews.clear()
    objects = reading.find([updated, *(source.uid for source in sources)])
    if updated is None:
        name = f"{sources[0].name} to {sources[-1].name}"
        writing.select_only([morphs.add_morph(name, frames, originals, recipe, offsets)])
    elif morphs.is_morph(objects.get(updated)):
        morphs.update_morph(objects[updated], frames, originals, recipe, offsets)
    else:
        raise ShapeTokensError("the morph is no longer in the scene")
    for original, stored in zip(originals, records, strict=True):
        if not original.preview and record.can_hold(obj := objects.get(original.source.uid)):
            record.store(obj, stored)
    made = "as a surface" if recipe.is_solid else counted(len(frames[0]), "point")
    return Outcome(f"Morphed {counted(len(sources), 'object')}, {made}", warnings_of(sources))


def shape_of(original: Original, recipe: morphs.Recipe) -> Mesh | Cloud | None:
    """A solid morph starts from a mesh's own triangles. Otherwise the source gives its colours and its topology."""
    return original.colored_mesh() if recipe.is_solid and original.is_mesh else reference(original.source)


def freeze(backend: Backend, source: Source, factor: float, encoding: Options, output: OutputSettings) -> Task[Outcome]:
    """`source` is a point morph, as it shows at `factor`."""
    yield from backend.connect()
    tokens = (yield from stage(encoded(backend, source, source.shape(), encoding), 0, 0.5)).tokens
    result = yield from stage(output.make(backend, source.name, tokens), 0.5, 0.95)
    if source.has_color:
        result = yield from stage(compared(backend, result, source.name, reference(source)), 0.95, 1)
        del result.attributes["error"]

    if not reading.find([source.uid]):
        raise ShapeTokensError(f"{source.name} is no longer in the scene")
    writing.leave_edit_mode()
    name = f"{source.name} {factor:.0%} {output.suffix}"
    writing.select_only([writing.add_shape(name, result, tokens, source.frame)])
    return Outcome(f"Froze {source.name} at {factor:.3f}")


def freeze_solid(uid: int) -> Task[Outcome]:
    """It needs no backend, since it shows a mesh already."""
    yield Step("Freezing the morph")
    if not (obj := reading.find([uid]).get(uid)):
        raise ShapeTokensError("the morph is no longer in the scene")
    writing.leave_edit_mode()
    with revealed([obj]):
        factor = morphs.factor_of(obj)
        writing.select_only([morphs.freeze_solid(obj, f"{obj.name} {factor:.0%}")])
    return Outcome(f"Froze {obj.name} at {factor:.3f}")
