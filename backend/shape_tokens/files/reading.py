"""Pick the reader for a file, and give every reader's failures and results one form."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from os import PathLike
from pathlib import Path

import numpy as np

from ..errors import ShapeTokensError
from ..geometry.shapes import Cloud, Mesh
from .atomic import reason
from .streams import PointStream

MAX_FILE_BYTES = 2**32
READERS = {
    ".obj": ("obj", "read_obj"),
    ".ply": ("ply", "read_ply"),
    ".off": ("off", "read_off"),
    ".stl": ("stl", "read_stl"),
    **dict.fromkeys((".glb", ".gltf"), ("gltf", "read_gltf")),
    **dict.fromkeys((".xyz", ".xyzn", ".xyzrgb", ".csv", ".tsv", ".pts", ".asc", ".txt"), ("tables", "read_table")),
    ".ptx": ("ptx", "read_ptx"),
    ".npy": ("tables", "read_npy"),
    **dict.fromkeys((".las", ".laz"), ("scanners", "read_las")),
    ".e57": ("scanners", "read_e57"),
    ".pcd": ("scanners", "read_pcd"),
}
STREAMS = {".ply": ("ply", "stream_ply"), **dict.fromkeys((".las", ".laz"), ("scanners", "stream_las"))}
SHAPE_SUFFIXES = tuple(suffix for suffix in READERS if suffix != ".txt")  # in a folder of shapes, that is a licence
# By convention, and .npy as in ShapeNet. Printers, scanners and Blender write the others +Z up.
Y_UP_SUFFIXES = (".glb", ".gltf", ".npy")


def read_shape(path: str | PathLike[str], columns: str | None = None) -> Mesh | Cloud:
    """The mesh in a file or, if it has no faces, its finite points. Errors name the file.

    `columns` says what a table's columns hold, as in `"_,x,y,z,r,g,b"` or `"x=East,y=North,z=4"`. Other formats say so
    themselves, and ignore it.
    """
    with _reading(Path(path)):
        return _read(Path(path), columns)


def open_stream(path: str | PathLike[str]) -> PointStream | None:
    """A file's points a chunk at a time, if its format allows that and it holds only points. This reads its header."""
    file = Path(path)
    with _reading(file):
        if file.suffix.lower() not in STREAMS or not file.is_file() or not file.stat().st_size:
            return None
        module, function = STREAMS[file.suffix.lower()]
        if (stream := getattr(import_module(f".{module}", __package__), function)(file)) is None:
            return None

    def chunks() -> Iterator[Cloud]:
        with _reading(file):
            yield from stream.chunks()

    return replace(stream, chunks=chunks)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ShapeTokensError(f"cannot read {path}: {reason(error)}") from error
    except ShapeTokensError as error:
        raise ShapeTokensError(f"cannot read {path}: {error}") from error
    except MemoryError as error:
        raise ShapeTokensError(f"cannot read {path}: there is not enough memory") from error
    except (
        ValueError,
        LookupError,
        AttributeError,
        RecursionError,
        TypeError,
        ArithmeticError,
        EOFError,
        csv.Error,
    ) as error:
        raise ShapeTokensError(f"cannot read {path}: it is truncated or damaged ({error!s:.200})") from error


def _read(path: Path, columns: str | None) -> Mesh | Cloud:
    size = path.stat().st_size
    if not path.is_file():
        raise ShapeTokensError("it is not a file")
    if path.suffix.lower() not in READERS:
        raise ShapeTokensError(f"a shape's name must end in one of {' '.join(READERS)}")
    if not 0 < size <= MAX_FILE_BYTES:
        raise ShapeTokensError(f"it is larger than {MAX_FILE_BYTES / 2**30:g} GiB" if size else "it is empty")
    module, function = READERS[path.suffix.lower()]
    with np.errstate(invalid="ignore", over="ignore"):
        reader = getattr(import_module(f".{module}", __package__), function)
        shape = reader(path, columns) if module == "tables" else reader(path)
    if path.suffix.lower() in Y_UP_SUFFIXES:
        shape.up = "y"
    if isinstance(shape, Cloud):
        finite = np.isfinite(shape.points).all(1)  # scanners write NaN where a ray hit nothing
        if not finite.any():
            raise ShapeTokensError("it holds no faces and no points")
        return shape if finite.all() else shape.take(finite)
    return shape
