"""Read a shape as a network sees it, and find the files that cannot be read."""

from pathlib import Path

import numpy as np

from shape_tokens import Cloud, Mesh, ShapeTokensError
from shape_tokens.files import read_shape
from shape_tokens.geometry.sampling import sample_surface

MIN_POINTS = 64


def load_shape(path: Path) -> Mesh | Cloud:
    shape = read_shape(path)
    try:
        return to_unit(shape)
    except ShapeTokensError as error:
        raise ShapeTokensError(f"cannot use {path}: {error}") from error


def fault_of(path: Path) -> str:
    """Why a file is of no use, or nothing if it is fine."""
    try:
        load_shape(path)
    except ShapeTokensError as error:
        return str(error)
    return ""


def to_unit(shape: Mesh | Cloud) -> Mesh | Cloud:
    """The bare geometry, centred, with a bounding-box diagonal of 1."""
    if isinstance(shape, Mesh):
        sample_surface(shape, 1)  # refuses a mesh with no surface
        faces = shape.faces[np.isfinite(shape.vertices).all(1)[shape.faces].all(1)]
        used = np.bincount(faces.ravel(), minlength=len(shape.vertices)) > 0
        return Mesh(_fit(shape.vertices[used]), (used.cumsum() - 1)[faces])
    if len(shape) < MIN_POINTS:
        raise ShapeTokensError(f"it has {len(shape)} points, and training needs {MIN_POINTS}")
    normals = shape.normals
    if normals is not None:
        lengths = np.linalg.norm(normals, axis=1, keepdims=True)
        normals = normals / lengths if np.isfinite(lengths).all() and lengths.all() else None
    return Cloud(_fit(shape.points), normals, exact=shape.exact)


def _fit(points: np.ndarray) -> np.ndarray:
    columns = np.ascontiguousarray(points.T)
    low, high = columns.min(1), columns.max(1)
    if not 0 < (diagonal := np.linalg.norm(high - low)) < np.inf:
        raise ShapeTokensError("all its points are in one place")
    return (points - (low + high) / 2) / diagonal
