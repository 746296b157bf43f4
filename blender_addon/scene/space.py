"""The coordinates in which an object's tokens live, and moving shapes between coordinates."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from shape_tokens import Cloud, Mesh

Shape = TypeVar("Shape", bound=Mesh | Cloud)


def frame_of(matrix_world: np.ndarray) -> np.ndarray:
    """An object's transform without its stretch and shear: a shift, a turn or mirroring, and one scale.

    Shapes are encoded in this frame, so they have the proportions that one sees, and keep their tokens when
    they are moved, turned or scaled evenly.
    """
    frame = np.array(matrix_world, float)
    turn, stretch = np.linalg.qr(frame[:3, :3])
    turn *= np.where(stretch.diagonal() < 0, -1, 1)
    similar = turn * (np.abs(stretch).max() or 1)
    if np.abs(similar - frame[:3, :3]).max() > 1e-5 * np.abs(stretch).max() or not stretch.any():
        frame[:3, :3] = similar
    return frame


def upward(frame: np.ndarray) -> np.ndarray:
    """The world's +Z as a unit vector in `frame`."""
    return frame[2, :3] / np.linalg.norm(frame[2, :3])


def up_axis(frame: np.ndarray) -> str:
    """Importers stand a +Y shape up by turning its object, and leave the vertices as they were."""
    _, y, z = upward(frame)
    return "y" if y > abs(z) + 1e-3 else "z"


def standing(up: str) -> np.ndarray:
    """The frame in which that axis points up, as Blender's importers choose it."""
    return np.array([[1.0, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]]) if up == "y" else np.eye(4)


def positions(shape: Mesh | Cloud) -> np.ndarray:
    return shape.vertices if isinstance(shape, Mesh) else shape.points


def bounds(points: np.ndarray) -> tuple[np.ndarray, float]:
    """The centre of the box around the finite points, and its diagonal."""
    columns = np.nan_to_num(np.ascontiguousarray(points.T), nan=np.nan, posinf=np.nan, neginf=np.nan)
    low, high = np.nan_to_num(np.fmin.reduce(columns, 1)), np.nan_to_num(np.fmax.reduce(columns, 1))
    return (low + high) / 2, float(np.linalg.norm(high - low))


def transform_points(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return points @ matrix[:3, :3].T + matrix[:3, 3]


def transform(shape: Shape, matrix: np.ndarray) -> Shape:
    """`shape` in other coordinates, with its outside still outside."""
    if isinstance(shape, Mesh):
        corners = slice(None, None, -1 if np.linalg.det(matrix) < 0 else 1)
        vertices, paint = transform_points(shape.vertices, matrix), shape.paint
        paint = paint and replace(paint, uv=paint.uv[:, corners])
        return replace(shape, vertices=vertices, faces=shape.faces[:, corners], paint=paint)
    assert isinstance(shape, Cloud)
    normals = shape.normals
    if normals is not None:
        normals = normals @ np.linalg.pinv(matrix[:3, :3])
        normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-30)
    return replace(shape, points=transform_points(shape.points, matrix), normals=normals)


def shift(offset: np.ndarray) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, 3] = offset
    return matrix


def precise_origin(points: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """Where in `frame` to put an object's origin so that Blender's 32-bit coordinates keep the detail of `points`."""
    centre, diagonal = bounds(points)
    if np.linalg.norm(centre) < 20 * diagonal:
        return np.zeros(3)
    storable = transform_points(centre, frame).astype(np.float32)
    return np.linalg.solve(frame[:3, :3], storable - frame[:3, 3])
