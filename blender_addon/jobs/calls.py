"""What the jobs ask of the backend."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, TypeVar

from shape_tokens.client import Unreachable
from shape_tokens.errors import ShapeTokensError
from shape_tokens.geometry.deviation import Deviation
from shape_tokens.geometry.shapes import MEASURED, Cloud, Mesh
from shape_tokens.options import EncodeOptions
from shape_tokens.tokens import Tokens

from ..backend.manager import Backend
from ..scene import reading
from ..scene.heavy import COMPARED_SAMPLES, samples_of
from ..scene.normals import has_wrong_normals
from ..scene.reading import Source
from ..scene.record import Fingerprint, Record
from ..tasks import HEAVY, Step, Task, finish

T = TypeVar("T")
Options = dict[str, Any]
NO_SHAPE = "it has no faces or points"
MOST_SENT_TRIANGLES = 5_000_000  # 180 MB


@dataclass(frozen=True)
class OutputSettings:
    """How to turn tokens into a shape."""

    mesh: bool = False
    options: Options = field(default_factory=dict)
    texture: bool = False  # for a mesh from a coloured source
    outliers: bool = False  # add those of a scan, as an object of their own

    def make(self, backend: Backend, name: str, tokens: Tokens) -> Task[Mesh | Cloud]:
        return backend.call(f"Decoding {name}", "mesh" if self.mesh else "decode", tokens, **self.options)

    @property
    def suffix(self) -> str:
        return "Mesh" if self.mesh else "Points"


def skipping(task: Task[T], name: str, warnings: list[str]) -> Task[T | None]:
    """One object's part in a job. If it fails, the job goes on with a warning."""
    try:
        return (yield from task)
    except Unreachable:
        raise
    except ShapeTokensError as error:
        warnings.append(f"skipped {name}: {error}")
        return None


def warnings_of(sources: list[Source]) -> list[str]:
    return list(dict.fromkeys(warning for source in sources for warning in source.warnings))


def as_one(backend: Backend, sources: list[Source]) -> Task[Source]:
    """All the sources as one. Those that have tokens but no geometry are decoded to points first."""
    for source in sources:
        if source.stored and not source.parts:
            count = EncodeOptions(tokens=len(source.stored.tokens)).samples
            cloud = yield from backend.call(f"Decoding {source.name}", "decode", source.stored.tokens, points=count)
            source.parts.append(reading.Part(cloud, cloud, source.frame))
    return reading.as_one(sources)


def tokens_of(
    backend: Backend, source: Source, shape: Mesh | Cloud | None, options: Options, **defaults: Any
) -> Task[Record]:
    """The source's own tokens if they are fresh and were made with `options`. New ones also take the `defaults`."""
    if stored := source.stored:
        # An object that was decoded from its tokens has no options, and encoding it again would only lose detail.
        as_asked = options.items() <= stored.options.items() and stored.tokens.space == backend.status.get("space")
        if shape is None:
            return stored
        if as_asked or not stored.options:
            now = yield from Fingerprint.taken(shape)
            if stored.fingerprint.matches(shape, now):
                return stored
    return (yield from encoded(backend, source, shape, defaults | options))


def encoded(backend: Backend, source: Source, shape: Mesh | Cloud | None, options: Options) -> Task[Record]:
    if shape is None:
        raise ShapeTokensError(NO_SHAPE)
    text, settings = f"Encoding {source.name}", EncodeOptions(**options)
    yield Step(text)
    fingerprint = yield from Fingerprint.taken(shape)
    if has_wrong_normals(shape):
        shape = Cloud(shape.positions, None, shape.attributes, up=shape.up)
        source.warnings.append(f"the normals of {source.name} do not fit its points, so they were estimated afresh")
    # With an automatic count, the backend needs the triangles, to sample them again where the detail is.
    heavy = HEAVY if settings.tokens else MOST_SENT_TRIANGLES
    sent = yield from sampled_if_heavy(shape, settings.samples, text, settings.seed, heavy)
    if isinstance(sent, Cloud):
        sent = sent.keeping(MEASURED)
    yield Step(text)
    tokens = yield from backend.call(text, "encode", sent, **options)
    return Record(tokens, fingerprint, asdict(settings))


def outliers_of(backend: Backend, source: Source, stored: Record) -> Task[Cloud | None]:
    """The points that were dropped when `stored` was made from the source."""
    if not (stored.outliers and isinstance(cloud := source.shape(), Cloud)):
        return None
    sent = replace(cloud.keeping(MEASURED), normals=None if has_wrong_normals(cloud) else cloud.normals)
    return (yield from backend.call(f"Finding the outliers of {source.name}", "outliers", sent, **stored.options))


def compared(backend: Backend, result: Mesh | Cloud, name: str, shape: Mesh | Cloud | None) -> Task[Mesh | Cloud]:
    """`result` with its error against a source's `reference` shape, and that shape's colours."""
    bare = Cloud(result.positions)  # the rest need not travel there and back
    found = yield from backend.call(f"Comparing with {name}", "compare", bare, shape)
    return replace(result, attributes=result.attributes | found.attributes)


def measured(backend: Backend, result: Mesh | Cloud, name: str, shape: Mesh | Cloud) -> Task[Deviation]:
    """The error both ways, from `result` to a source's `reference` shape and back."""
    bare = (
        Mesh(it.vertices, it.faces) if isinstance(it, Mesh) else replace(it, attributes={}) for it in (result, shape)
    )
    return backend.call(f"Comparing with {name}", "measure", *bare)


def textured(backend: Backend, mesh: Mesh, name: str, shape: Mesh | Cloud) -> Task[Mesh]:
    """`mesh` unwrapped, with the colours of a source's `reference` shape baked into an image."""
    baked = yield from backend.call(f"Baking the colors of {name}", "bake", Mesh(mesh.vertices, mesh.faces), shape)
    return replace(mesh, paint=baked.paint)


def reference(source: Source) -> Mesh | Cloud | None:
    """What a result is compared with. A heavy mesh is mostly read as samples already."""
    shape = source.shape(colored=True)
    return shape if shape is None else finish(sampled_if_heavy(shape, COMPARED_SAMPLES, ""))


def sampled_if_heavy(
    shape: Mesh | Cloud, count: int, text: str, seed: int = 0, heavy: int = HEAVY
) -> Task[Mesh | Cloud]:
    """A heavy mesh travels as its samples. A light one is sampled by the backend."""
    if isinstance(shape, Mesh) and len(shape.faces) > heavy:
        return (yield from samples_of(shape, count, seed, text))
    return shape
