"""Split quads and n-gons into triangles that cover them exactly, concave ones included."""

import numpy as np

from ..errors import ShapeTokensError


def triangulate(vertices: np.ndarray, corners: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """[f, 3] indices into `corners`, which lists the vertices of every polygon in turn, `sizes` for each."""
    if corners.size and not 0 <= corners.min() <= corners.max() < len(vertices):
        raise ShapeTokensError(f"a face refers to a vertex beyond the {len(vertices):,} that the file has")
    starts = sizes.cumsum() - sizes
    triangles = [np.empty((0, 3), np.int64)]
    for size in np.unique(sizes[sizes >= 3]):
        polygons = starts[sizes == size, None] + np.arange(size)  # [p, size]
        if size > 3:
            outline = vertices[corners[polygons]]
            outline = outline - outline[:, :1]
            blades = np.cross(outline[:, 1:-1], outline[:, 2:])
            normal = blades.sum(1)
            # A fan from the first corner is right unless one of its blades folds back.
            folded = (np.einsum("pbi,pi->pb", blades, normal) < 0).any(1)
            triangles += map(_clip_ears, polygons[folded], outline[folded], normal[folded])
            polygons = polygons[~folded]
        fan = np.stack(np.broadcast_arrays(polygons[:, :1], polygons[:, 1:-1], polygons[:, 2:]), -1)
        triangles.append(fan.reshape(-1, 3))
    joined = np.concatenate(triangles)
    return joined[joined.min(1).argsort(kind="stable")]  # the file's order, which keeps neighbours together


def _clip_ears(polygon: np.ndarray, outline: np.ndarray, normal: np.ndarray) -> np.ndarray:
    from mapbox_earcut import triangulate_float64

    flat = np.delete(outline, np.abs(normal).argmax(), axis=1)
    ears = triangulate_float64(np.ascontiguousarray(flat), np.array([len(flat)], np.uint32)).reshape(-1, 3)
    a, b, c = outline[ears.T]
    backwards = np.cross(b - a, c - a) @ normal < 0
    return polygon[np.where(backwards[:, None], ears[:, ::-1], ears)]
