"""The steps from samples to a mesh."""

import numpy as np

from ...errors import ShapeTokensError
from ...progress import Progress, stages
from ..neighbours import group_scatter, group_sums, nearest
from ..shapes import Mesh
from ..spacing import Project
from .skin import SKIN, wrap
from .topology import close_pinholes, edges_of, neighbour_means, on_border, outer_faces, peel

LOOSE = 0.8  # in voxels: this far from every sample, a vertex may be past the surface's edge


def extract_mesh(samples: np.ndarray, project: Project, voxel: float, oriented: bool, progress: Progress) -> Mesh:
    """Mesh the surface that `samples` cover, a few to a square `voxel`. Only `oriented` normals can open a sheet."""
    wrapping, cutting, settling = stages(progress, 3, 1, 2)
    skin, faces = wrap(samples, project, voxel, wrapping)
    _require(faces)
    vertices, normals = project(skin)
    outside = np.einsum("ij,ij->i", skin - vertices, normals) / (SKIN * voxel)
    vertices, faces = close_pinholes(*_used(vertices, outer_faces(skin, faces, outside if oriented else None)))

    cutting(0.5)
    gap, sample = (column[:, 0] for column in nearest(vertices, samples))
    faces = peel(faces, gap > LOOSE * voxel)
    rim = edges_of(faces)[on_border(faces)]
    pulled = np.union1d(np.flatnonzero(gap > LOOSE * voxel), rim)
    vertices[pulled] = samples[sample[pulled]]
    vertices, faces = _used(vertices, faces)
    return Mesh(_settle(vertices, faces, project, voxel, settling), faces)


def _require(faces: np.ndarray) -> None:
    if not len(faces):
        raise ShapeTokensError("the shape is too fine for a mesh of this size: ask for more points")


def _used(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    _require(faces)
    used = np.bincount(faces.ravel(), minlength=len(vertices)) > 0
    return vertices[used], (used.cumsum() - 1)[faces]


def _settle(vertices: np.ndarray, faces: np.ndarray, project: Project, voxel: float, progress: Progress) -> np.ndarray:
    """Even the triangles out, then move each vertex to where its faces' tangent planes meet, which sharpens creases."""
    edges, corner = edges_of(faces), faces.T.ravel()
    border = edges[on_border(faces)]
    means, rim_means, rim = neighbour_means(edges, len(vertices)), neighbour_means(border, len(vertices)), border[:, 0]
    for step in range(2):
        progress(step / 4)
        smoothed = means @ vertices
        smoothed[rim] = (vertices + rim_means @ vertices)[rim] / 2  # along the rim only, or it would shrink
        vertices = project(smoothed)[0]
    for step in range(2, 4):
        progress(step / 4)
        feet, normals = project(vertices.take(faces.T, 0).mean(0))
        feet, normals = np.tile(feet, (3, 1)), np.tile(normals, (3, 1))
        height = np.einsum("ij,ij->i", feet - vertices[corner], normals)
        pull = group_sums(corner, normals.T * height, len(vertices))
        stiffness = group_scatter(corner, normals, len(vertices)) + 0.03 * np.eye(3)
        vertices = vertices + np.linalg.solve(stiffness, pull[..., None])[..., 0].clip(-voxel, voxel).astype(np.float32)
    # On a curve, tangent planes meet outside the surface and chords lie inside it. The best fit is between.
    return (2 * vertices + project(vertices)[0]) / 3
