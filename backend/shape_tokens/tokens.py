"""A shape's tokens, and their bytes in a `.tokens` file, a .blend file or a message."""

from __future__ import annotations

import zlib
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import msgpack
import numpy as np

from .errors import ShapeTokensError
from .files import atomic_write
from .geometry.shapes import check_up

MAGIC = b"SHAPETOK"
FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Tokens:
    """The model sees a shape at unit size: a point `p` of its own lies at `origin + scale * p`."""

    values: np.ndarray  # [k, d] float32
    origin: np.ndarray  # [3] float64
    scale: float
    space: str  # which tokenizer made them; they mean nothing to another
    up: str = "z"  # the source's up axis

    def __post_init__(self) -> None:
        check_up(self.up)
        if self.values.ndim != 2 or not self.values.size or self.origin.shape != (3,):
            raise ShapeTokensError("tokens must be a [k, d] array with an origin of three numbers")
        if not (np.isfinite(self.values).all() and np.isfinite(self.origin).all() and 0 < self.scale < np.inf):
            raise ShapeTokensError("the tokens hold a number that is not finite, or a scale that is not positive")

    def __len__(self) -> int:
        return len(self.values)

    def to_bytes(self) -> bytes:
        values = self.values.astype("<f4").tobytes()
        return MAGIC + msgpack.packb(
            {
                "version": FORMAT_VERSION,
                "space": self.space,
                "up": self.up,
                "origin": self.origin.tolist(),
                "scale": float(self.scale),
                "shape": self.values.shape,
                "values": values,
                "crc32": zlib.crc32(values),
            }
        )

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
            if zlib.crc32(stored["values"]) != stored["crc32"]:
                raise ValueError("wrong checksum")
            values = np.frombuffer(stored["values"], "<f4").reshape(stored["shape"]).astype(np.float32)
            origin, scale = np.array(stored["origin"], float), float(stored["scale"])
            return cls(values, origin, scale, str(stored["space"]), stored["up"])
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
