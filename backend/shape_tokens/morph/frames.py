"""What comes out of a morph: evenly spaced key frames, and the straight lines between them."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from ..errors import ShapeTokensError
from ..geometry.shapes import Cloud


def frame_at(frames: Sequence[Cloud], factor: float) -> Cloud:
    """What a slider shows at `factor`, which runs from 0 to 1 over all the key frames."""
    index, part = locate(factor, len(frames) - 1)
    before, after = frames[index : index + 2]
    normals = None if before.normals is None else unit(lerp(before.normals, after.normals, part))
    attributes = {name: lerp(values, after.attributes[name], part) for name, values in before.attributes.items()}
    return Cloud(lerp(before.points, after.points, part), normals, attributes, up=nearer(before.up, after.up, part))


def locate(factor: float, spans: int) -> tuple[int, float]:
    """In which of so many equal spans `factor` lies, and how far along it."""
    if not isinstance(factor, Real) or not 0 <= factor <= 1:
        raise ShapeTokensError(f"the factor must be a number from 0 to 1, not {factor!r:.40}")
    position = round(float(factor) * spans, 6)  # so that a third, in single precision, is still a whole span
    index = min(int(position), spans - 1)
    return index, position - index


def lerp(start: Any, end: Any, part: float | np.ndarray) -> Any:
    return (1 - part) * start + part * end


def nearer(start: str, end: str, part: float) -> str:
    return start if part < 0.5 else end


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None] + 1e-30)
