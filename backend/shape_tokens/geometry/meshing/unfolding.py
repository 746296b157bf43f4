"""Removes the folds that contouring leaves: pairs of faces that lie back to back, on slivers and knife edges."""

import numpy as np

from ..neighbours import group_sums
from ..shapes import Mesh
from ..transforms import unit
from .intersections import around, intersecting
from .moves import FOLD, Guard, Rounding
from .simplification import carried, collapsed
from .topology import compacted, components, face_normals, grown, half_edges, marked, touching

ROUNDS = 6
EFFORT = 2  # times the whole mesh, in all rounds together: foliage folds everywhere, and looks no better for more
COLLAPSED = (0.3, 0.2)  # the chance of an edge of a folded face, and of one beside it, in turn
OPENED = (0.1, 0.45)  # how far a face's free corner is swung, for the face's height


def unfolded(mesh: Mesh, rounded: Rounding) -> Mesh:
    """Edges around each fold are collapsed at random, or it is opened like a book, wherever that does no harm."""
    count, rng = len(mesh.vertices), np.random.default_rng(0)
    folded = Guard(mesh.faces, rounded).folded(mesh.vertices, np.ones(len(mesh.faces), bool))
    if not folded.any():
        return mesh
    loose = grown(mesh.faces, marked(mesh.faces[folded], count))
    near = around(mesh.vertices, mesh.faces, touching(mesh.faces, loose))  # the work is on these alone
    used, faces = compacted(mesh.faces[near], count)
    vertices, loose, became = mesh.vertices[used], loose[used], np.arange(used.sum())
    for turn in range(min(3 * ROUNDS, int(EFFORT / near.mean()))):
        guard, free = Guard(faces, rounded), loose[faces].all(1)
        if not (folded := guard.folded(vertices, free) & free).any():
            break
        if turn % 3 == 2:
            vertices = _opened(vertices, guard, folded, rng)
            continue
        chosen = touching(faces, marked(faces[folded], len(vertices))) & free if turn % 3 else folded
        start, end = half_edges(faces[chosen])
        chosen = rng.random(len(start)) < COLLAPSED[turn % 3]
        group = components(start[chosen], end[chosen], len(vertices))
        weights = rng.random(len(vertices)) ** 2 + 1e-9
        sums = group_sums(group, np.vstack([vertices.T * weights, weights]), group.max() + 1)
        vertices, faces, merged = collapsed(vertices, faces, group, sums[:, :3] / sums[:, 3:], rounded)
        became, loose = merged[became], marked(merged[loose], len(vertices))
    index = (~used).cumsum() - 1 + len(vertices)
    index[used] = became
    vertices, faces = np.vstack([vertices, mesh.vertices[~used]]), np.vstack([faces, index[mesh.faces[~near]]])
    strayed = intersecting(vertices, faces, touching(faces, marked(loose.nonzero()[0], len(vertices)))).any()
    return mesh if strayed else carried(mesh, vertices, faces, index)


def _opened(vertices: np.ndarray, guard: Guard, folded: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    faces, twin, normals = guard.faces, guard.twin, face_normals(vertices, guard.faces)
    hinges = np.flatnonzero(folded.repeat(3) & (twin >= 0))
    hinges = hinges[np.einsum("ij,ij->i", unit(normals[hinges // 3]), unit(normals[twin[hinges] // 3])) < FOLD]
    start, end, corner = (faces[hinges // 3, (hinges + turn) % 3] for turn in range(3))
    across = faces[twin[hinges] // 3, (twin[hinges] + 2) % 3]
    heights = normals[hinges // 3] / np.linalg.norm(vertices[end] - vertices[start], axis=1, keepdims=True)
    away = np.sign(np.einsum("ij,ij->i", heights, vertices[corner] - vertices[across]))
    shift = np.zeros_like(vertices)
    shift[corner] = heights * (away * rng.uniform(*OPENED, len(hinges)))[:, None]
    return guard.settled([vertices, vertices + shift / 2, vertices + shift])[0]
