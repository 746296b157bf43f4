"""Gaussian splats as points, from the standard PLY layout or PlayCanvas's compressed one."""

import numpy as np
from scipy.spatial.transform import Rotation

from ..errors import ShapeTokensError
from ..geometry.shapes import SPLAT_AXES, Cloud
from .ply_elements import Columns

SH_DC = 0.5 / np.sqrt(np.pi)  # the constant spherical harmonic, whose coefficient is the colour from every side
CHUNK_SPLATS = 256  # the compressed layout stores ranges for each such run
LEAST_OPACITY = 0.1  # fainter splats are haze, or stand in for reflections
FLAT_RATIO = 1 / 3  # the most that the shortest axis may be of the middle one: a ball or a needle has no normal


def read_splats(elements: dict[str, Columns]) -> Cloud:
    """The centres of those that are opaque enough, with colours, opacities and axes.

    A flat splat's normal is its shortest axis, which may face either way. The others' normals are zero.
    """
    vertex = elements["vertex"]
    unpacked = _unpack(vertex, elements["chunk"]) if "packed_position" in vertex else _standard(vertex)
    centres, colors, opacity, log_scales, quaternions = unpacked
    kept = (opacity >= LEAST_OPACITY) & np.isfinite(np.c_[colors, quaternions]).all(1) & quaternions.any(1)
    if not kept.any():
        raise ShapeTokensError(f"none of its Gaussian splats has an opacity of {LEAST_OPACITY} or more")

    log_scales, axes = log_scales[kept], Rotation.from_quat(np.roll(quaternions[kept], -1, 1)).as_matrix()
    shortest, middle, _ = np.sort(log_scales, 1).T
    normals = axes[np.arange(len(axes)), :, log_scales.argmin(1)] * (shortest - middle < np.log(FLAT_RATIO))[:, None]
    attributes = {"color": colors[kept].clip(0, 1).astype(np.float32), "opacity": opacity[kept].astype(np.float32)}
    semi_axes = (axes * np.exp(log_scales.clip(max=30))[:, None]).transpose(2, 0, 1).astype(np.float32)
    attributes.update(zip(SPLAT_AXES, semi_axes, strict=True))
    return Cloud(centres[kept], normals if normals.any() else None, attributes)


def _standard(vertex: Columns) -> tuple[np.ndarray, ...]:
    """Centres, colours, opacities, the logarithms of the scales, and quaternions with w first."""

    def numbered(prefix: str, count: int) -> np.ndarray:
        return np.column_stack([vertex[f"{prefix}_{index}"] for index in range(count)]).astype(np.float64)

    vertex = {"scale_2": np.full(len(vertex["x"]), -np.inf)} | vertex  # 2D splats are discs
    centres, opacity = np.column_stack([vertex[axis] for axis in "xyz"]), 1 / (1 + np.exp(-vertex["opacity"]))
    return centres, 0.5 + SH_DC * numbered("f_dc", 3), opacity, numbered("scale", 3), numbered("rot", 4)


def _unpack(vertex: Columns, chunks: Columns) -> tuple[np.ndarray, ...]:
    """The same as `_standard`."""
    chunk = np.arange(len(vertex["packed_position"])) // CHUNK_SPLATS

    def ranged(fractions: np.ndarray, *names: str) -> np.ndarray:
        low, high = (np.column_stack([chunks[f"{end}_{name}"] for name in names])[chunk] for end in ("min", "max"))
        return low + fractions * (high - low)

    centres = ranged(_fractions(vertex["packed_position"], 11, 10, 11), "x", "y", "z")
    log_scales = ranged(_fractions(vertex["packed_scale"], 11, 10, 11), "scale_x", "scale_y", "scale_z")
    rgba = _fractions(vertex["packed_color"], 8, 8, 8, 8)
    colors = ranged(rgba[:, :3], "r", "g", "b") if "min_r" in chunks else rgba[:, :3]

    # A quaternion is stored as which component is its largest, and the other three.
    rotation = _fractions(vertex["packed_rotation"], 2, 10, 10, 10)
    is_largest, others = np.arange(4) == (3 * rotation[:, :1]).round(), (rotation[:, 1:] - 0.5) * np.sqrt(2)
    quaternions = np.empty((len(chunk), 4))
    quaternions[is_largest] = np.sqrt(np.maximum(1 - (others**2).sum(1), 0))
    quaternions[~is_largest] = others.ravel()
    return centres, colors, rgba[:, 3], log_scales, quaternions


def _fractions(packed: np.ndarray, *bits: int) -> np.ndarray:
    """The fields of 32-bit words, highest first, each from 0 to 1."""
    masks = (1 << np.array(bits)) - 1
    return (packed.astype(np.int64)[:, None] >> (32 - np.cumsum(bits)) & masks) / masks
