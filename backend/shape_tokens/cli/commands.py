"""What each command does. A docstring here is the command's help."""

from argparse import Namespace
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from ..connection import default_connection_file
from ..files import atomic_write, read_shape, write_ply
from ..options import DecodeOptions, EncodeOptions, Options
from ..progress import Progress, stage
from ..tokens import Tokens
from .backend import Backend, open_backend
from .batch import run_batch
from .console import progress_bar
from .demo_shape import demo_shape


def encode(arguments: Namespace) -> int:
    """Turn shapes into token files."""
    encoding = _options(EncodeOptions, arguments)

    def step(backend: Backend, source: Path, target: Path, progress: Progress) -> str:
        tokens = backend.encode(read_shape(source), progress=progress, **encoding)
        tokens.save(target)
        return f"{len(tokens):,} tokens"

    return run_batch(arguments, ".tokens", step)


def decode(arguments: Namespace) -> int:
    """Turn token files into point clouds with normals."""
    decoding = _options(DecodeOptions, arguments)

    def step(backend: Backend, source: Path, target: Path, progress: Progress) -> str:
        cloud = backend.decode(Tokens.load(source), progress=progress, **decoding)
        write_ply(target, cloud)
        return f"{len(cloud):,} points"

    return run_batch(arguments, ".ply", step)


def reconstruct(arguments: Namespace) -> int:
    """Encode shapes and decode them again."""
    encoding, decoding = _options(EncodeOptions, arguments), _options(DecodeOptions, arguments)

    def step(backend: Backend, source: Path, target: Path, progress: Progress) -> str:
        tokens = backend.encode(read_shape(source), progress=stage(progress, 0, 0.3), **encoding)
        cloud = backend.decode(tokens, progress=stage(progress, 0.3, 1), **decoding)
        write_ply(target, cloud)
        return f"{len(cloud):,} points from {len(tokens):,} tokens"

    return run_batch(arguments, ".ply", step)


def demo(arguments: Namespace) -> int:
    """Reconstruct a built-in shape, and draw the result. Needs no input."""
    from ..picture import draw

    encoding, decoding = _options(EncodeOptions, arguments), _options(DecodeOptions, arguments)
    folder, source = arguments.output, demo_shape()
    with open_backend(arguments) as backend:
        shapes: dict[str, Any] = {"source": source}
        for count in (max(encoding["tokens"] // 16, 1), encoding["tokens"]):
            with progress_bar(f"{count:,} tokens") as progress:
                tokens = backend.encode(source, progress=stage(progress, 0, 0.3), **encoding | {"tokens": count})
                shapes[f"{count:,} tokens"] = cloud = backend.decode(
                    tokens, progress=stage(progress, 0.3, 1), **decoding
                )
            tokens.save(folder / f"knot-{count}.tokens")
            write_ply(folder / f"knot-{count}.ply", cloud)
            print(f"{folder / f'knot-{count}.ply'}: {len(cloud):,} points from {len(tokens):,} tokens", flush=True)
    write_ply(folder / "knot.ply", source)
    with atomic_write(folder / "knot.png") as temporary:
        draw(list(shapes.values()), labels=list(shapes)).save(temporary)
    print(f"{folder / 'knot.png'}: the source, knot.ply, beside its reconstructions")
    return 0


def serve(arguments: Namespace) -> int:
    """Keep a model loaded, for Blender and for commands that are given --server."""
    from .. import server

    connection_file = arguments.connection_file or default_connection_file()
    server.serve(connection_file, arguments.bind, arguments.model, arguments.device, arguments.parent)
    return 0


def _options(kind: type[Options], arguments: Namespace) -> dict[str, Any]:
    """Checked here, so that a wrong flag is reported once and before anything is loaded."""
    return asdict(kind(**{spec.name: getattr(arguments, spec.name) for spec in fields(kind)}))
