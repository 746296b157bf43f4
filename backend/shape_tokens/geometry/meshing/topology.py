"""Which faces of a skin are the mesh, and what becomes of their borders."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from ..neighbours import group_sums

CLOSED_SHARE = 0.8  # of a skin that faces outwards
LEAST_FACES = 48  # in a piece; fewer are a speck around one stray sample
PINHOLE_EDGES = 48
PEELS = 8


def neighbour_means(edges: np.ndarray, count: int) -> csr_array:
    """The matrix that averages each vertex's neighbours along `edges` [e, 2]."""
    start, end = edges.T.ravel(), edges[:, ::-1].T.ravel()
    return csr_array((1 / np.bincount(start, minlength=count)[start].astype(np.float32), (start, end)), (count, count))


def edges_of(faces: np.ndarray) -> np.ndarray:
    return faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)


def on_border(faces: np.ndarray) -> np.ndarray:
    """For each of `edges_of(faces)`, whether no other face shares it."""
    start, end = edges_of(faces).T
    _, edge, uses = np.unique(np.minimum(start, end) << 32 | np.maximum(start, end), False, True, True)
    return uses[edge] == 1


def outer_faces(vertices: np.ndarray, faces: np.ndarray, outside: np.ndarray | None) -> np.ndarray:
    """A closed surface's outer skin is a piece of its own, kept whole. An open one's is cut where `outside` turns."""
    means = neighbour_means(edges_of(faces), len(vertices))
    piece = connected_components(means, directed=False)[1][faces[:, 0]]
    a, b, c = (vertices[faces[:, i]].astype(float) for i in range(3))
    encloses = np.bincount(piece, np.einsum("ij,ij->i", a, np.cross(b, c))) > 0
    if outside is None:
        return _without_specks(faces[encloses[piece]], len(vertices))

    for _ in range(4):
        outside = means @ outside.clip(-1, 1)
    outward = outside[faces].sum(1) > 0
    whole = np.bincount(piece, outward) > CLOSED_SHARE * np.bincount(piece)
    return _without_specks(faces[whole[piece] | encloses[piece] & outward], len(vertices))


def close_pinholes(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fan over the holes that are too small to be real: the skin would have sealed a real one."""
    border = edges_of(faces)[on_border(faces)]
    hole = connected_components(neighbour_means(border, len(vertices)), directed=False)[1][border[:, 0]]
    small = np.bincount(hole)[hole] <= PINHOLE_EDGES
    border, hole = border[small], np.unique(hole[small], return_inverse=True)[1]
    size = np.bincount(hole)
    centres = group_sums(hole, vertices[border[:, 0]].T, len(size)) / size[:, None]
    fans = np.column_stack([border[:, ::-1], len(vertices) + hole])
    return np.vstack([vertices, centres], dtype=np.float32), np.vstack([faces, fans])


def peel(faces: np.ndarray, loose: np.ndarray) -> np.ndarray:
    """Remove the faces that hang over a rim: those with a `loose` vertex on the border, layer by layer."""
    for _ in range(PEELS):
        rim = np.zeros(len(loose), bool)
        rim[edges_of(faces)[on_border(faces)]] = True
        hanging = (rim & loose)[faces].any(1)
        if not hanging.any():
            break
        faces = faces[~hanging]
    return _without_specks(faces, len(loose))


def _without_specks(faces: np.ndarray, count: int) -> np.ndarray:
    piece = connected_components(neighbour_means(edges_of(faces), count), directed=False)[1][faces[:, 0]]
    return faces[np.bincount(piece)[piece] >= LEAST_FACES]
