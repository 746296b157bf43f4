"""A thin, closed skin around a surface, from marching cubes on the distance to it."""

from itertools import product

import numpy as np
from skimage.measure import marching_cubes

from ...progress import Progress, stage
from ..neighbours import nearest
from ..spacing import Project

SKIN = 0.8  # half its thickness, in voxels: enough that no cube can see through it
REACH = 1.6  # from the samples, in voxels; farther out, a projection is a guess
BLOCK = 24
STRIDES = np.array([1 << 42, 1 << 21, 1])


def wrap(samples: np.ndarray, project: Project, voxel: float, progress: Progress) -> tuple[np.ndarray, np.ndarray]:
    """The skin's vertices and faces. Those look away from the surface, on both of its sides."""
    corner = samples.min(0) - 8 * voxel
    nodes = _nodes_around((samples - corner) / voxel)
    places = (corner + nodes * voxel).astype(np.float32)
    gap = nearest(places, samples)[0][:, 0] / voxel
    nodes, places, gap = (part[gap < REACH + 0.5] for part in (nodes, places, gap))
    progress(0.3)
    distance = np.minimum(np.linalg.norm(project(places)[0] - places, axis=1) / voxel, gap)
    vertices, faces = _march(nodes, np.maximum(distance - SKIN, gap - REACH), stage(progress, 0.7, 1))
    return (corner + vertices * voxel).astype(np.float32), faces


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
