"""The operations, each declared once: its inputs, options and result. `Model` computes them, and `Client` sends them.

This needs no torch, so that Blender can import it.
"""

# mypy: disable-error-code="empty-body"

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, Literal, TypeVar, cast, overload

import numpy as np

from .files import ShapeLike
from .geometry.deviation import Deviation
from .geometry.shapes import Cloud, Mesh
from .morph import KeyMesh, Stop, Wrapped
from .naming import Label, Up, as_phrases
from .options import (
    BakeOptions,
    DecodeOptions,
    EncodeOptions,
    InterpolateOptions,
    MatchOptions,
    MeshOptions,
    MorphOptions,
    RankingOptions,
)
from .progress import Progress, silent
from .schema import Options, build
from .tiling import as_source, run_in_tiles
from .tokens import Tokens
from .wording import counted

Method = TypeVar("Method", bound=Callable[..., Any])


@dataclass(frozen=True)
class Declaration:
    inputs: dict[str, Any]  # the type of each positional parameter
    options: type[Options]
    result: Any


OPERATIONS: dict[str, Declaration] = {}


def operation(options: type[Options] = Options) -> Callable[[Method], Method]:
    """Record a method's signature in `OPERATIONS`, and give it a body that hands the call to `_run`.

    A `ShapeLike` input is read on the caller's side, by `as_source`, which gets the keyword-only parameters.
    """

    def declare(method: Method) -> Method:
        signature = inspect.signature(method)
        _, *parameters = signature.parameters.values()
        inputs = {one.name: one.annotation for one in parameters if one.kind is one.POSITIONAL_OR_KEYWORD}
        OPERATIONS[method.__name__] = Declaration(inputs, options, signature.return_annotation)

        @wraps(method)
        def call(*arguments: Any, **keywords: Any) -> Any:
            bound = signature.bind(*arguments, **keywords)
            bound.apply_defaults()
            given = bound.arguments
            self, progress, chosen = given.pop("self"), given.pop("progress"), given.pop("options", {})
            values = [(given.pop(name), hint) for name, hint in inputs.items()]
            prepared = [_prepared(*value, given) for value in values]
            build(options, chosen)  # before a large scan is read
            return run_in_tiles(self._run, method.__name__, prepared, chosen, progress)

        return cast(Method, call)

    return declare


def _prepared(value: Any, hint: Any, reading: dict[str, Any]) -> Any:
    return as_source(value, **reading) if hint == ShapeLike else as_phrases(value) if hint == Sequence[str] else value


class Operations:
    """Shapes go in and come out in their own coordinates."""

    def _run(self, name: str, inputs: list[Any], options: dict[str, Any], progress: Progress) -> Any:
        raise NotImplementedError

    @operation()
    def status(self, *, progress: Progress = silent) -> dict[str, Any]:
        """The `version`, `device`, any `notice` about it, latent `space` and naming `head`.

        `tiles` says whether the model takes a large scan in tiles. A server adds `jobs`.
        """

    @operation()
    def read(
        self, name: str, files: dict[str, np.ndarray], columns: str | None = None, *, progress: Progress = silent
    ) -> Cloud | Mesh:
        """The shape in `files[name]`, for a caller that lacks the readers' libraries. `upload_of` gathers the bytes."""

    @operation(EncodeOptions)
    def encode(
        self,
        source: ShapeLike,
        *,
        up: str | None = None,
        columns: str | None = None,
        progress: Progress = silent,
        **options: Any,
    ) -> Tokens:
        """The tokens of a file, a mesh or points [n, 3 or 6]. `up` replaces its up axis; `columns` names a table's."""

    @operation()
    def orient_tiles(self, tokens: Tokens, *, progress: Progress = silent) -> Tokens:
        """The last step of encoding a large scan: its tiles are made to agree on which side is out."""

    @operation(EncodeOptions)
    def outliers(
        self, source: ShapeLike, *, columns: str | None = None, progress: Progress = silent, **options: Any
    ) -> Cloud:
        """The points of a scan that `encode`, given the same options, drops. A mesh has none."""

    @operation(DecodeOptions)
    def decode(self, tokens: Tokens, *, progress: Progress = silent, **options: Any) -> Cloud:
        """Points on the shape, with normals."""

    @operation(MeshOptions)
    def mesh(self, tokens: Tokens, *, progress: Progress = silent, **options: Any) -> Mesh:
        """A triangle surface with outward faces."""

    @operation()
    def compare(
        self, result: Cloud | Mesh, source: ShapeLike, *, columns: str | None = None, progress: Progress = silent
    ) -> Cloud | Mesh:
        """`result` with its distance from `source` as the attribute "error", and the source's "color" if it has one."""

    @operation(BakeOptions)
    def bake(
        self, mesh: Mesh, source: ShapeLike, *, columns: str | None = None, progress: Progress = silent, **options: Any
    ) -> Mesh:
        """`mesh` unwrapped, with the colours of `source` as its `paint`. If that has none, it comes back as it is."""

    @operation()
    def measure(
        self, result: Cloud | Mesh, source: ShapeLike, *, columns: str | None = None, progress: Progress = silent
    ) -> Deviation:
        """How far `result` lies from `source`, and `source` from `result`, so that a missing part counts too."""

    @overload
    def morph(  # type: ignore[overload-overlap]
        self, shapes: Sequence[Tokens | Stop], *, mesh: Literal[True], **options: Any
    ) -> list[KeyMesh]: ...
    @overload
    def morph(self, shapes: Sequence[Tokens | Stop], **options: Any) -> list[Cloud]: ...
    @operation(MorphOptions)
    def morph(
        self, shapes: Sequence[Tokens | Stop], *, progress: Progress = silent, **options: Any
    ) -> list[Cloud] | list[KeyMesh]:
        """Key frames from the first shape, through the others, to the last.

        They are evenly spaced, with as many from each shape to the next, and hold the same points in the same
        order, with normals, and "color" if a stop's source has any. `frame_at` blends them at a factor.
        With `mesh` they are key meshes, and `frame_at` gives a mesh.
        """

    @operation(InterpolateOptions)
    def interpolate(
        self, shapes: Sequence[Tokens | Stop], factor: float, *, progress: Progress = silent, **options: Any
    ) -> Tokens:
        """The tokens of what `morph`, given the same `seed` and `turn`, shows at `factor`, from 0 to 1.

        They are in the morph's coordinates. At a shape's own factor they are its tokens, moved by its transform.
        """

    @operation(MatchOptions)
    def preview_morph(
        self, shapes: Sequence[Tokens | Stop], *, progress: Progress = silent, **options: Any
    ) -> list[Cloud]:
        """A cloud on each shape, in the morph's coordinates. Places that `morph` joins have the same "color"."""

    @operation(MatchOptions)
    def wrap(self, shape: Stop, onto: Tokens | Stop, *, progress: Progress = silent, **options: Any) -> Wrapped:
        """The mesh that is `shape.source`, with its vertices moved onto another shape, and how far it misses."""

    @operation()
    def log_likelihood(self, tokens: Tokens, points: np.ndarray, *, progress: Progress = silent) -> np.ndarray:
        """The log-density [n] of any points [n, 3], per cubic diagonal of the shape."""

    @operation()
    def to_uvw(self, tokens: Tokens, points: np.ndarray, *, progress: Progress = silent) -> np.ndarray:
        """Where in the unit cube the flow takes `points` [n, 3] when it runs backwards."""

    @operation()
    def from_uvw(self, tokens: Tokens, uvw: np.ndarray, *, progress: Progress = silent) -> np.ndarray:
        """The points on the shape that the flow makes from `uvw` [n, 3] in the unit cube."""

    @operation()
    def embed(self, tokens: Tokens, up: Up = None, *, progress: Progress = silent) -> np.ndarray:
        """The shape as a unit vector, to compare by dot product. `up`, an axis or a vector, replaces `tokens.up`."""

    @operation()
    def embed_text(self, phrases: Sequence[str], *, progress: Progress = silent) -> np.ndarray:
        """Phrases as unit vectors [n, d] in the shapes' space. Any but the shipped names need the text model."""

    @operation()
    def text_needs(self, phrases: Sequence[str], *, progress: Progress = silent) -> dict[str, Any]:
        """Whether `embed_text` still lacks its `package`, and the `download` of its `model`."""

    @operation(RankingOptions)
    def classify(
        self, tokens: Tokens, labels: Sequence[str] = (), up: Up = None, *, progress: Progress = silent, **options: Any
    ) -> list[Label]:
        """The `labels`, or else the shipped names, that fit the shape, best first."""


def mesh_remarks(mesh: Mesh, chosen: MeshOptions) -> list[str]:
    """What to tell a user about a mesh that was made with the options `chosen`."""
    remarks = [f"volume {mesh.volume:.5g}"] if chosen.solid else []
    if len(mesh.faces) > chosen.limit:
        asked = counted(chosen.faces, "face") if chosen.faces == chosen.limit else counted(chosen.points, "point")
        remarks.append(f"over the {asked} asked for, to keep every part")
    return remarks
