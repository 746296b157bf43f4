"""The commands that make shapes, and `serve`. A command's docstring is its help."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import asdict, fields
from functools import partial
from pathlib import Path
from typing import Any, cast

from ..api import Operations, mesh_remarks
from ..connection import default_connection_file
from ..errors import ShapeTokensError
from ..files import OUTPUT_SUFFIXES, SHAPE_SUFFIXES, read_shape, write_png, write_shape
from ..geometry.shapes import Cloud, Mesh
from ..morph import KeyMesh, Stop
from ..options import (
    MAX_TEXTURED_FACES,
    BakeOptions,
    DecodeOptions,
    EncodeOptions,
    MeshOptions,
    MorphOptions,
    SurfaceOptions,
)
from ..progress import Progress, stages
from ..signals import exit_at_once
from ..tiling import Source, Survey, as_source, with_usual_points
from ..tokens import Tokens
from ..wording import counted
from . import animation
from .arguments import (
    COLUMNS,
    OWN_UP,
    UP,
    Argument,
    argument,
    command,
    expand,
    flags,
    given,
    home,
    model_arguments,
    path,
)
from .backend import open_backend
from .batch import run_batch
from .console import progress_bar
from .demo_shape import demo_shape
from .outputs import check_outputs, replacing_together

Encoder = Callable[[Operations, Source, Progress], Tokens]
Decoder = Callable[[Operations, Tokens, Progress], Cloud | Mesh]

TOKEN_FILES, TEXTURED_FILES = (".tokens",), (".obj", ".glb")
SHAPES = f"meshes or point clouds: {' '.join(SHAPE_SUFFIXES)}"
MESH = argument("--mesh", action="store_true", help="Make triangles, with about --points vertices")
VERTICES = argument("--vertices", action="store_true", help="Clean a scanned mesh: take its vertices as a cloud")
FORMAT = argument(
    "--format",
    type=lambda text: text.lower().lstrip("."),
    choices=[suffix[1:] for suffix in OUTPUT_SUFFIXES],
    help="The format of the files in an output folder (ply)",
)
OVERWRITE = argument(
    "--overwrite", action="store_true", help="In an output folder, also replace files that Shape Tokens did not write"
)


def _batch(inputs: str, writes: tuple[str, ...]) -> list[Argument]:
    output = f"a {' '.join(writes)} file, or a folder for one of each input"
    return [
        argument("inputs", nargs="+", metavar="INPUT", help=f"{inputs}; or folders of them"),
        argument("-o", "--output", required=True, type=home, metavar="OUT", help=output),
        OVERWRITE,
        argument("--redo", action="store_true", help="In an output folder, also make what is already done"),
        model_arguments,
    ]


@command(
    argument("-o", "--output", type=path, default="shape-tokens-demo", metavar="DIR", help="(%(default)s)"),
    *(OVERWRITE, flags(EncodeOptions, DecodeOptions), model_arguments),
)
def demo(arguments: Namespace) -> int:
    """Reconstruct a built-in shape, and draw the result. Needs no input."""
    from ..picture import draw

    most, decoder = EncodeOptions(**given(EncodeOptions, arguments)).count, _decoder(arguments)
    source, original, picture = demo_shape(), arguments.output / "knot.ply", arguments.output / "knot.png"
    targets = {count: arguments.output / f"knot-{count}.ply" for count in (max(most // 4, 1), most)}
    results = [target.with_suffix(suffix) for target in targets.values() for suffix in (".ply", ".tokens")]
    check_outputs([], [original, picture, *results], arguments.overwrite)
    tiles: dict[str, Cloud | Mesh] = {"source": source}
    with open_backend(arguments) as backend:
        for count, target in targets.items():
            with progress_bar(counted(count, "token")) as progress:
                encoder = _encoder(arguments, tokens=count)
                tokens, result, summary = _round_trip(backend, source, encoder, decoder, progress)
            write_shape(target, result)
            tokens.save(target.with_suffix(".tokens"))
            tiles[counted(len(tokens), "token")] = result
            print(f"{original} -> {target}: {summary}", flush=True)
    write_shape(original, source)
    write_png(picture, draw(list(tiles.values()), labels=list(tiles)))
    print(f"{picture}: the source, knot.ply, beside its reconstructions")
    return 0


@command(*_batch(SHAPES, TOKEN_FILES), flags(EncodeOptions), UP, COLUMNS, VERTICES)
def encode(arguments: Namespace) -> int:
    """Turn shapes into token files."""
    encoder = _encoder(arguments)

    def convert(backend: Operations, shape: Source, target: Path, progress: Progress) -> str:
        tokens = encoder(backend, shape, progress)
        tokens.save(target)
        return tokens.summary

    return run_batch(arguments, SHAPE_SUFFIXES, TOKEN_FILES, _reader(arguments), convert)


@command(*_batch(SHAPES, (".ply",)), flags(EncodeOptions), COLUMNS, VERTICES)
def outliers(arguments: Namespace) -> int:
    """Write the points of scans that encoding drops, to look at."""

    def convert(backend: Operations, shape: Source, target: Path, progress: Progress) -> str:
        dropped = backend.outliers(_scanned(shape, arguments), progress=progress, **given(EncodeOptions, arguments))
        write_shape(target, dropped)
        return _size(dropped)

    return run_batch(arguments, SHAPE_SUFFIXES, (".ply",), _reader(arguments), convert)


@command(*_batch("token files", OUTPUT_SUFFIXES), FORMAT, flags(MeshOptions, DecodeOptions), MESH)
def decode(arguments: Namespace) -> int:
    """Turn token files into point clouds with normals, or meshes."""
    decoder = _decoder(arguments)

    def convert(backend: Operations, tokens: Tokens, target: Path, progress: Progress) -> str:
        result = decoder(backend, tokens, progress)
        write_shape(target, result)
        return _size(result) + _remarks(result, tokens, arguments)

    return run_batch(arguments, TOKEN_FILES, OUTPUT_SUFFIXES, Tokens.load, convert)


@command(
    *_batch(SHAPES, OUTPUT_SUFFIXES),
    FORMAT,
    flags(EncodeOptions, MeshOptions, DecodeOptions, BakeOptions),
    MESH,
    UP,
    COLUMNS,
    VERTICES,
)
def reconstruct(arguments: Namespace) -> int:
    """Encode shapes, decode them again, and measure the error."""
    encoder, decoder = _encoder(arguments), _decoder(arguments)
    texturing = BakeOptions(**given(BakeOptions, arguments))

    def convert(backend: Operations, shape: Source, target: Path, progress: Progress) -> str:
        textured = target.suffix.lower() in TEXTURED_FILES
        making, baking = stages(progress, 1, textured)
        tokens, result, summary = _round_trip(backend, shape, encoder, decoder, making)
        if textured and isinstance(result, Mesh) and len(result.faces) <= MAX_TEXTURED_FACES:
            result = backend.bake(result, shape, progress=baking, **asdict(texturing))
        write_shape(target, result)
        return summary + _remarks(result, tokens, arguments)

    return run_batch(arguments, SHAPE_SUFFIXES, OUTPUT_SUFFIXES, _reader(arguments), convert)


@command(
    argument("inputs", nargs="+", metavar="INPUT", help=f"two or more, in order: token files, {SHAPES}"),
    argument("-o", "--output", required=True, type=path, metavar="OUT", help="a folder for 0000.ply, ...; or X.glb"),
    argument("--frames", type=int, default=25, metavar="F", help="How many, with both ends (%(default)s)"),
    argument("--up", metavar="y|z[,y|z]", help=f"The up axis of all shapes, or of each ({OWN_UP})"),
    *(OVERWRITE, flags(EncodeOptions, MorphOptions), COLUMNS, model_arguments),
)
def morph(arguments: Namespace) -> int:
    """Morph one shape into the next, as numbered frames with a preview, or as one animated .glb."""
    encoding, morphing = given(EncodeOptions, arguments), given(MorphOptions, arguments)
    encoding["tokens"] = EncodeOptions(**encoding).count
    inputs, as_glb = list(map(Path, expand(arguments.inputs))), animation.is_glb(arguments.output)
    morphing["mesh"] |= as_glb
    if len(inputs) < 2:
        arguments.parser.error("a morph needs two or more shapes")
    axes = animation.up_axes(arguments.up, len(inputs))
    *files, last = animation.output_files(arguments.output, arguments.frames)
    check_outputs(inputs, [*files, last], arguments.overwrite or as_glb)
    shapes = [
        Tokens.load(file) if file.suffix.lower() == ".tokens" else read_shape(file, arguments.columns)
        for file in inputs
    ]

    with open_backend(arguments) as backend, progress_bar("morph") as progress:
        *reports, matching, writing, drawing = stages(
            progress, *[1] * len(inputs), 10 * len(inputs), 1, 3 * len(inputs)
        )
        stops = []
        for shape, axis, report in zip(shapes, axes, reports, strict=True):
            if isinstance(shape, Tokens):
                stops.append(Stop(shape, up=axis))
            else:
                stops.append(Stop(backend.encode(shape, up=axis, progress=report, **encoding), source=shape))
        keys = backend.morph(stops, progress=matching, **morphing)
        if as_glb:
            animation.write_glb(cast(list[KeyMesh], keys), stops, last, arguments.frames)
        else:
            with replacing_together(arguments.output) as staging:
                animation.write_frames(keys, [staging / file.name for file in files], writing)
                animation.write_preview(keys, stops, staging / last.name, drawing)
    sources = ", ".join(map(str, inputs))
    if as_glb:
        print(f"{sources} -> {last}: {arguments.frames:,} frames at {animation.FRAME_RATE} a second")
    else:
        size = "meshes" if morphing["mesh"] else f"{_size(keys[0])} each"
        print(f"{sources} -> {files[0]} to {files[-1].name}: {size}")
        print(f"{sources} -> {last}: the morph, there and back")
    return 0


@command(
    argument(
        "--bind", default="127.0.0.1:0", metavar="ENDPOINT", help="host:port; port 0 is any free one (%(default)s)"
    ),
    argument("--parent", type=int, metavar="PID", help="exit when this process ends"),
    partial(model_arguments, remote=False),
)
def serve(arguments: Namespace) -> int:
    """Keep a model loaded, for Blender and for commands that are given --server."""
    connection_file = arguments.connection_file or default_connection_file()
    with exit_at_once():  # a clean exit would wait for the jobs' threads, and they write no results
        from .. import server

        server.serve(connection_file, arguments.bind, arguments.model, arguments.device, arguments.parent)
    return 0


def _reader(arguments: Namespace) -> Callable[[Path], Source]:
    return partial(as_source, up=getattr(arguments, "up", None), columns=arguments.columns)


def _encoder(arguments: Namespace, **overrides: Any) -> Encoder:
    options = given(EncodeOptions, arguments) | overrides

    def encoder(backend: Operations, shape: Source, progress: Progress) -> Tokens:
        return backend.encode(_scanned(shape, arguments), progress=progress, **options)

    return encoder


def _scanned(shape: Source, arguments: Namespace) -> Source:
    if isinstance(shape, Mesh) and getattr(arguments, "vertices", False):
        return Cloud(shape.vertices, up=shape.up)
    return shape


def _decoder(arguments: Namespace) -> Decoder:
    """An option or a format that only meshes have implies --mesh."""
    for_mesh = {spec.name for spec in fields(MeshOptions) if spec.name in arguments}
    for_cloud = {spec.name for spec in fields(DecodeOptions) if spec.name in arguments}
    as_mesh = getattr(arguments, "mesh", False) or for_mesh - for_cloud or _suffix(arguments) == ".stl"
    if as_mesh and for_cloud - for_mesh:
        raise ShapeTokensError(f"--{min(for_cloud - for_mesh)} does nothing with --mesh")
    kind = MeshOptions if as_mesh else DecodeOptions
    given(kind, arguments)

    def decoder(backend: Operations, tokens: Tokens, progress: Progress) -> Cloud | Mesh:
        return (backend.mesh if as_mesh else backend.decode)(
            tokens, progress=progress, **_asked(kind, tokens, arguments)
        )

    return decoder


def _asked(kind: type[SurfaceOptions], tokens: Tokens, arguments: Namespace) -> dict[str, Any]:
    options = {name: value for name, value in given(kind, arguments).items() if name in arguments}
    return with_usual_points(kind, tokens, options)


def _round_trip(
    backend: Operations, source: Source, encoder: Encoder, decoder: Decoder, progress: Progress
) -> tuple[Tokens, Cloud | Mesh, str]:
    """The tokens, the result with its colours and errors, and a summary."""
    with exit_at_once():
        from ..geometry import comparison  # it needs no model, so nothing goes back to a server

    judge: Any = backend if isinstance(source, Survey) else comparison
    encoding, decoding, comparing, measuring = stages(progress, 30 if judge is backend else 2, 4, 1, 1)
    tokens = encoder(backend, source, encoding)
    result = judge.compare(decoder(backend, tokens, decoding), source, progress=comparing)
    deviation = judge.measure(result, source, progress=measuring)
    return tokens, result, f"{_size(result)} from {tokens.summary}, {deviation}"


def _suffix(arguments: Namespace) -> str:
    return f".{arguments.format}" if getattr(arguments, "format", None) else Path(arguments.output).suffix.lower()


def _remarks(shape: Cloud | Mesh, tokens: Tokens, arguments: Namespace) -> str:
    if isinstance(shape, Cloud):
        return ""
    remarks = mesh_remarks(shape, MeshOptions(**_asked(MeshOptions, tokens, arguments)))
    return "".join(f"; {remark}" for remark in remarks)


def _size(shape: Cloud | Mesh) -> str:
    return counted(len(shape), "point") if isinstance(shape, Cloud) else counted(len(shape.faces), "triangle")
