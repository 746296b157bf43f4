"""A shape's tokens, and their bytes in a `.tokens` file, a .blend file or a message."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import msgpack
import numpy as np

from .errors import ShapeTokensError
from .files import atomic_write
from .geometry.shapes import check_up
from .wording import counted

MAGIC = b"SHAPETOK"
FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Tile:
    """A part of a large scan. Its own point `p` lies at `origin + scale * p`, in the unit coordinates of the whole."""

    values: np.ndarray  # [k, d] float32
    origin: np.ndarray  # [3] float64
    scale: float
    box: np.ndarray  # [2, 3] float64: where it counts, as `tiling/boxes.py` has it. Its tokens reach a little beyond.

    def __post_init__(self) -> None:
        _check(self)
        if self.box.shape != (2, 3) or not (self.box[0] <= self.box[1]).all():
            raise ShapeTokensError("a tile's box must be its low corner and its high one")


@dataclass(frozen=True, eq=False)
class Tokens:
    """The model sees a shape at unit size: a point `p` of its own lies at `origin + scale * p`."""

    values: np.ndarray  # [k, d] float32
    origin: np.ndarray  # [3] float64
    scale: float
    space: str  # which tokenizer made them; they mean nothing to another
    up: str = "z"  # the source's up axis
    outliers: float = 0.0  # the share of a scan's points that were dropped
    tiles: Sequence[Tile] = field(default=(), kw_only=True)  # of a large scan; `values` are then its overview

    def __post_init__(self) -> None:
        check_up(self.up)
        _check(self)
        if any(tile.values.shape[1] != self.values.shape[1] for tile in self.tiles):
            raise ShapeTokensError("the tokens of every tile must have as many numbers as those of the whole")

    def __len__(self) -> int:
        return len(self.values)

    @property
    def tiled_count(self) -> int:
        return sum(len(tile.values) for tile in self.tiles)

    @property
    def summary(self) -> str:
        count = counted(self.tiled_count or len(self), "token")
        count += f" in {counted(len(self.tiles), 'tile')}" if self.tiles else ""
        return f"{count} ({100 * self.outliers:.2g}% of the scan dropped as outliers)" if self.outliers else count

    def to_bytes(self) -> bytes:
        stored = {"version": FORMAT_VERSION, "space": self.space, "up": self.up, **_packed(self)}
        if self.outliers:
            stored["outliers"] = float(self.outliers)
        if self.tiles:
            stored["tiles"] = [_packed(tile) | {"box": tile.box.tolist()} for tile in self.tiles]
        return MAGIC + msgpack.packb(stored)

    @classmethod
    def from_bytes(cls, data: bytes) -> Tokens:
        if not data.startswith(MAGIC):
            raise ShapeTokensError(
                "the token file is truncated" if MAGIC.startswith(data) else "it is not a token file"
            )
        try:
            stored = msgpack.unpackb(data[len(MAGIC) :])
            if stored["version"] > FORMAT_VERSION:
                raise ShapeTokensError(f"token format {stored['version']} is newer than this program: upgrade it")
            values, origin, scale = _unpacked(stored)
            tiles = [Tile(*_unpacked(tile), np.array(tile["box"], float)) for tile in stored.get("tiles", ())]
            outliers = float(stored.get("outliers", 0))
            return cls(values, origin, scale, str(stored["space"]), stored["up"], outliers, tiles=tuple(tiles))
        except (ValueError, KeyError, TypeError, OverflowError) as error:
            raise ShapeTokensError("the token file is truncated or damaged") from error

    def save(self, path: str | PathLike[str]) -> None:
        with atomic_write(path) as temporary:
            temporary.write_bytes(self.to_bytes())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Tokens:
        try:
            with Path(path).open("rb") as file:
                data = file.read(len(MAGIC))
                return cls.from_bytes(data + file.read() if data == MAGIC else data)  # a foreign file may be huge
        except OSError as error:
            raise ShapeTokensError(f"cannot read {path}: {error.strerror}") from error
        except ShapeTokensError as error:
            raise ShapeTokensError(f"cannot read {path}: {error}") from error


def _check(tokens: Tokens | Tile) -> None:
    if tokens.values.ndim != 2 or not tokens.values.size or tokens.origin.shape != (3,):
        raise ShapeTokensError("tokens must be a [k, d] array with an origin of three numbers")
    if not (np.isfinite(tokens.values).all() and np.isfinite(tokens.origin).all() and 0 < tokens.scale < np.inf):
        raise ShapeTokensError("the tokens hold a number that is not finite, or a scale that is not positive")


def _packed(tokens: Tokens | Tile) -> dict[str, Any]:
    values = tokens.values.astype("<f4").tobytes()
    place = {"origin": tokens.origin.tolist(), "scale": float(tokens.scale)}
    return place | {"shape": tokens.values.shape, "values": values, "crc32": zlib.crc32(values)}


def _unpacked(stored: dict[str, Any]) -> tuple[np.ndarray, np.ndarray, float]:
    if zlib.crc32(stored["values"]) != stored["crc32"]:
        raise ValueError("wrong checksum")
    values = np.frombuffer(stored["values"], "<f4").reshape(stored["shape"]).astype(np.float32)
    return values, np.array(stored["origin"], float), float(stored["scale"])
