"""A triangle mesh from a function that projects points onto a surface.

Marching cubes wraps the surface in a thin skin, which needs no inside or outside and so cannot leak. The skin's
outer side is kept and drawn onto the surface. A closed surface gives a closed skin; an open sheet's skin is cut at its rim.
"""

from itertools import product

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from skimage.measure import marching_cubes

from ..errors import ShapeTokensError
from ..progress import Progress, stage
from .neighbours import group_scatter, group_sums, nearest
from .shapes import Mesh
from .spacing import Project


SKIN = 0.8  # half its thickness, in voxels: enough that no cube can see through it
REACH = 2.2  # from the samples, in voxels
BLOCK = 24
CLOSED_SHARE = 0.85  # of a skin that faces outwards
STRIDES = np.array([1 << 42, 1 << 21, 1])


def extract_mesh(samples: np.ndarray, project: Project, voxel: float, oriented: bool, progress: Progress) -> Mesh:
    """Mesh the surface that `samples` cover, a few to a square `voxel`. Only `oriented` normals can open a sheet."""
    corner = samples.min(0) - 8 * voxel
    nodes = _nodes_around((samples - corner) / voxel)
    places = (corner + nodes * voxel).astype(np.float32)
    gap = nearest(places, samples)[0][:, 0] / voxel
    nodes, places, gap = nodes[gap < REACH + 1], places[gap < REACH + 1], gap[gap < REACH + 1]
    progress(0.15)
    distance = np.linalg.norm(project(places)[0] - places, axis=1) / voxel
    vertices, faces = _march(nodes, np.maximum(distance - SKIN, gap - REACH), stage(progress, 0.35, 0.5))
    vertices = (corner + vertices * voxel).astype(np.float32)

    landed, normals = project(vertices)
    outside = np.einsum("ij,ij->i", vertices - landed, normals) / (SKIN * voxel) if oriented else None
    used, faces = np.unique(_outer_faces(vertices, faces, outside), return_inverse=True)
    faces = faces.reshape(-1, 3)
    if not len(faces):
        raise ShapeTokensError("the shape is too fine for a mesh of this size: ask for more points")
    return Mesh(_settle(landed[used], faces, project, voxel, stage(progress, 0.65, 1)), faces)


def _nodes_around(samples: np.ndarray) -> np.ndarray:
    keys = _distinct(samples.astype(np.int64) @ STRIDES)
    for stride in STRIDES:
        keys = _distinct(keys + stride * np.arange(-1, 3)[:, None])
    return keys[:, None] // STRIDES % (1 << 21)


def _distinct(keys: np.ndarray) -> np.ndarray:
    keys = np.sort(keys, axis=None)
    return keys[np.r_[True, keys[1:] != keys[:-1]]]


def _march(nodes: np.ndarray, values: np.ndarray, progress: Progress) -> tuple[np.ndarray, np.ndarray]:
    """The zero level, block by block, so that memory follows the area and not the bounding box."""
    values = np.where(np.abs(values) < 0.01, 0.01, values)  # a vertex exactly on a node would pinch the mesh
    on_wall = nodes % BLOCK == 0
    # A node on a block's lower wall is on its neighbour's upper wall too.
    shifts = np.array(list(product((0, 1), repeat=3)))
    copies = [np.flatnonzero(on_wall[:, shift == 1].all(1)) for shift in shifts]
    node = np.concatenate(copies)
    block = nodes[node] // BLOCK - shifts.repeat([len(copy) for copy in copies], 0)
    order = np.argsort(block @ STRIDES, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(block[order] @ STRIDES)) + 1)

    vertices, faces, used = [np.empty((0, 3))], [np.empty((0, 3), np.int64)], 0
    for done, group in enumerate(groups):
        progress(done / len(groups))
        start, volume = block[group[0]] * BLOCK, np.ones((BLOCK + 1,) * 3, np.float32)
        volume[tuple((nodes[node[group]] - start).T)] = values[node[group]]
        if volume.min() < 0 < volume.max():
            corners, triangles, _, _ = marching_cubes(volume, 0)
            vertices.append(corners.astype(float) + start)
            faces.append(triangles + used)
            used += len(corners)
    joined = np.concatenate(vertices)
    seam = np.flatnonzero((joined % BLOCK == 0).any(1))
    _, first, twin = np.unique(joined[seam], axis=0, return_index=True, return_inverse=True)
    welded = np.arange(used)
    welded[seam] = seam[first][twin.ravel()]
    return joined, welded[np.concatenate(faces)]


def _outer_faces(vertices: np.ndarray, faces: np.ndarray, outside: np.ndarray | None) -> np.ndarray:
    links = _links(faces, len(vertices))
    pieces, piece = connected_components(links, directed=False)
    piece = piece[faces[:, 0]]
    a, b, c = (vertices[faces[:, i]].astype(float) for i in range(3))
    encloses = np.bincount(piece, np.einsum("ij,ij->i", a, np.cross(b, c)), pieces) > 0
    size = np.bincount(piece, minlength=pieces)
    if outside is None:
        return faces[(encloses & (size > 32))[piece]]

    for _ in range(3):
        outside = links @ outside.clip(-1, 1)
    outward = outside[faces].sum(1) > 0
    whole = np.bincount(piece, outward, pieces) > CLOSED_SHARE * size
    return faces[(size > 32)[piece] & (whole[piece] | encloses[piece] & outward)]


def _links(faces: np.ndarray, count: int) -> csr_array:
    """The matrix that averages each vertex's neighbours."""
    start, end = faces.ravel(), faces[:, [1, 2, 0]].ravel()
    start, end = np.r_[start, end], np.r_[end, start]
    return csr_array((1 / np.bincount(start, minlength=count)[start].astype(np.float32), (start, end)), (count, count))


def _settle(vertices: np.ndarray, faces: np.ndarray, project: Project, voxel: float, progress: Progress) -> np.ndarray:
    """Even the triangles out, then move each vertex to where its faces' tangent planes meet, which sharpens creases."""
    links, corner = _links(faces, len(vertices)), faces.T.ravel()
    for step in range(2):
        progress(step / 4)
        vertices = project(links @ vertices)[0]
    for step in range(2, 4):
        progress(step / 4)
        feet, normals = project(sum(vertices[faces[:, i]] for i in range(3)) / np.float32(3))
        feet, normals = np.tile(feet, (3, 1)), np.tile(normals, (3, 1))
        height = np.einsum("ij,ij->i", feet - vertices[corner], normals)
        pull = group_sums(corner, normals.T * height, len(vertices))
        stiffness = group_scatter(corner, normals, len(vertices)) + 0.1 * np.eye(3)
        vertices = vertices + np.linalg.solve(stiffness, pull[..., None])[..., 0].clip(-voxel, voxel).astype(np.float32)
    return vertices
