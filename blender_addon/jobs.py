"""Encode and Reconstruct. A job changes the scene only in its last step, so cancelling it leaves no trace."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any, TypeVar

import bpy
import numpy as np

from shape_tokens import Cloud, Mesh, ShapeTokensError, Tokens
from shape_tokens.client import Unreachable
from shape_tokens.geometry.sampling import sample_surface
from shape_tokens.options import EncodeOptions

from .backend.manager import Backend
from .scene import reading, record, writing
from .scene.reading import Source
from .scene.record import Fingerprint, Record
from .scene.space import frame_of, positions
from .tasks import Outcome, Step, Task, counted, stage

T = TypeVar("T")
Options = dict[str, Any]
HEAVY_TRIANGLES = 300_000
COMPARED_SAMPLES = 1_000_000


def encode(backend: Backend, sources: list[Source], combine: bool, options: Options) -> Task[Outcome]:
    def work(source: Source) -> Task[Record]:
        return (yield from encoded(backend, source, source.shape(), options))

    done, warnings = yield from for_each(backend, sources, combine, work)
    holders = []
    for source, obj, result in done:
        if can_hold_tokens(obj):
            record.store(obj, result)
        else:
            holders.append(writing.add_token_holder(f"{source.name} Tokens", result.tokens, frame_now(source, obj)))
    if holders:
        writing.select_only(holders)
    total = sum(len(result.tokens) for _, _, result in done)
    return Outcome(f"Encoded {counted(len(done), 'object')}, {counted(total, 'token')}", warnings)


@dataclass(frozen=True)
class Recipe:
    """How to turn tokens into a shape."""

    mesh: bool = False
    options: Options = field(default_factory=dict)

    def make(self, backend: Backend, name: str, tokens: Tokens) -> Task[Mesh | Cloud]:
        return backend.call(f"Decoding {name}", "mesh" if self.mesh else "decode", tokens, **self.options)

    @property
    def suffix(self) -> str:
        return "Mesh" if self.mesh else "Points"


def reconstruct(
    backend: Backend, sources: list[Source], combine: bool, encoding: Options, recipe: Recipe, compare: bool
) -> Task[Outcome]:
    def work(source: Source) -> Task[tuple[Record, Mesh | Cloud]]:
        stored = yield from stage(tokens_of(backend, source, source.shape(), encoding), 0, 0.3)
        result = yield from stage(recipe.make(backend, source.name, stored.tokens), 0.3, 0.9)
        if compare and source.parts:
            result = yield from stage(compared(backend, result, source), 0.9, 1)
        if not stored.options:  # the source is itself a result, so its distance says nothing
            result.attributes.pop("error", None)
        return stored, result

    done, warnings = yield from for_each(backend, sources, combine, work)
    made = []
    for source, obj, (stored, result) in done:
        if can_hold_tokens(obj):
            record.store(obj, stored)
        made.append(writing.add_shape(f"{source.name} {recipe.suffix}", result, stored.tokens, frame_now(source, obj)))
    writing.select_only(made)

    results = [outcome for _, _, outcome in done]
    total = sum(len(positions(result)) for _, result in results)
    message = f"Reconstructed {counted(len(done), 'object')}, {counted(total, 'point')}"
    errors = [it.attributes["error"].mean() / stored.tokens.scale for stored, it in results if "error" in it.attributes]
    return Outcome(f"{message}, mean error {np.mean(errors):.4%} of the diagonal" if errors else message, warnings)


def for_each(
    backend: Backend, sources: list[Source], combine: bool, work: Callable[[Source], Task[T]]
) -> Task[tuple[list[tuple[Source, bpy.types.Object | None, T]], list[str]]]:
    """Each source with its object and the result of `work`, and a warning for each that failed or was deleted."""
    if not sources:
        raise ShapeTokensError("the objects are gone")
    yield from backend.connect()
    uids = [source.uid for source in sources]
    if combine and len(sources) > 1:
        for source in sources:
            yield from give_geometry(backend, source)
        sources = [reading.as_one(sources)]

    results, warnings = [], []
    for index, source in enumerate(sources):
        try:
            results.append((source, (yield from stage(work(source), index / len(sources), (index + 1) / len(sources)))))
        except Unreachable:
            raise
        except ShapeTokensError as error:
            warnings.append(f"skipped {source.name}: {error}")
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
    return done, warnings


def tokens_of(backend: Backend, source: Source, shape: Mesh | Cloud | None, options: Options) -> Task[Record]:
    """The source's own tokens if they will do, and otherwise new ones."""
    if stored := source.stored:
        # What was made from tokens gains nothing from being encoded another way.
        as_asked = options.items() <= stored.options.items() and stored.tokens.space == backend.status["space"]
        if (as_asked or not stored.options or shape is None) and stored.describes(shape):
            return stored
    return (yield from encoded(backend, source, shape, options))


def encoded(backend: Backend, source: Source, shape: Mesh | Cloud | None, options: Options) -> Task[Record]:
    if shape is None:
        raise ShapeTokensError("it has no faces or points")
    text, settings = f"Encoding {source.name}", EncodeOptions(**options)
    yield Step(text)
    fingerprint = Fingerprint.of(shape)
    tokens = yield from backend.call(text, "encode", lightened(shape, settings.samples, settings.seed), **options)
    return Record(tokens, fingerprint, asdict(settings))


def compared(backend: Backend, result: Mesh | Cloud, source: Source) -> Task[Mesh | Cloud]:
    """`result` with its error against the source, and the source's colours."""
    reference = lightened(source.shape(colored=True), COMPARED_SAMPLES)
    return backend.call(f"Comparing with {source.name}", "compare", result, reference)


def lightened(shape: Mesh | Cloud | None, samples: int, seed: int = 0) -> Mesh | Cloud | None:
    """A heavy mesh travels as its samples. A light one is sampled by the backend, while the window stays live."""
    if isinstance(shape, Mesh) and len(shape.faces) > HEAVY_TRIANGLES:
        return sample_surface(shape, samples, seed)
    return shape


def give_geometry(backend: Backend, source: Source) -> Task[None]:
    """Decode a source that is nothing but tokens."""
    if source.stored and not source.parts:
        count = EncodeOptions(tokens=len(source.stored.tokens)).samples
        cloud = yield from backend.call(f"Decoding {source.name}", "decode", source.stored.tokens, points=count)
        source.parts.append(reading.Part(cloud, cloud, source.frame))


def can_hold_tokens(obj: bpy.types.Object | None) -> bool:
    """What is linked from another file is not saved with this one."""
    return obj is not None and obj.is_editable and not obj.override_library


def frame_now(source: Source, obj: bpy.types.Object | None) -> np.ndarray:
    """The object may have moved while the job ran."""
    return frame_of(obj.matrix_world) if obj else source.frame
