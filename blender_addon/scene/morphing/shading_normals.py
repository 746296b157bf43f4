"""Corner normals that turn with their faces, and keep their smooth and hard edges as a mesh bends."""

from typing import NamedTuple

import numpy as np

from shape_tokens.geometry.transforms import unit

ALIKE = 1000  # normals at one vertex that round to the same multiples of 1 / this are smooth with each other


class ShadingNormals(NamedTuple):
    in_face: np.ndarray  # [f, 3, 3], in each face's frame
    fans: np.ndarray  # [f, 3]. Corners with the same number share a vertex and a normal

    @staticmethod
    def of(normals: np.ndarray, vertices: np.ndarray, faces: np.ndarray) -> "ShadingNormals":
        """From `normals` [f, 3, 3] at the corners."""
        code = ((normals * ALIKE).round().astype(np.int64) + ALIKE) @ (2 * ALIKE + 1) ** np.arange(3, dtype=np.int64)
        fans = np.unique(faces.astype(np.int64) * (2 * ALIKE + 1) ** 3 + code, return_inverse=True)[1]
        return ShadingNormals(normals @ face_frames(vertices, faces).transpose(0, 2, 1), fans.reshape(-1, 3))

    def posed(self, vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
        turned = (self.in_face @ face_frames(vertices, faces)).reshape(-1, 3)
        return unit(np.stack([np.bincount(self.fans.ravel(), axis) for axis in turned.T], 1))[self.fans]


def face_frames(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """[f, 3, 3], whose rows lie along the first edge, across it, and along the normal."""
    first, second = (vertices[faces[:, corner]] - vertices[faces[:, 0]] for corner in (1, 2))
    along, normal = unit(first), unit(np.cross(first, second))
    return np.stack([along, np.cross(normal, along), normal], 1)


def sharp_edges(normals: np.ndarray, faces: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Whether each edge's faces disagree about the `normals` [f, 3, c] at its ends. `edges` leave the corners."""
    following, rising = np.roll(normals, -1, 1), (faces < np.roll(faces, -1, 1))[..., None]
    ends = np.concatenate([np.where(rising, normals, following), np.where(rising, following, normals)], 2)
    of_one_face = np.zeros((edges.max() + 1, ends.shape[2]))
    of_one_face[edges] = ends
    return np.bincount(edges.ravel(), np.abs(ends - of_one_face[edges]).max(2).ravel() > 1 / ALIKE) > 0
