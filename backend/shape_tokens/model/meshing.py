"""The mesh of a shape's tokens: what to ask of the model, and in how much detail."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..geometry.meshing.extraction import extract_mesh
from ..geometry.meshing.moves import Rounding
from ..geometry.meshing.sides import oriented
from ..geometry.meshing.simplification import simplified
from ..geometry.meshing.unfolding import unfolded
from ..geometry.shapes import Mesh
from ..geometry.spacing import Project
from ..options import MeshOptions
from ..progress import Progress, stages
from ..tokens import Tokens
from .surface import Surface

SAMPLES_PER_PATCH = 24  # with fewer, thin walls and small parts would fall between the nodes
LEAST_PATCHES = 512  # the few tokens of a global model do not each stand for one
NEAR = 24  # diagonals from the origin; farther out, files hold doubles or an offset


def mesh_of(
    surface: Surface,
    tokens: Tokens,
    chosen: MeshOptions,
    progress: Progress,
    patches: int = 0,
    extract: Callable[..., Mesh] = extract_mesh,
) -> Mesh:
    """In unit coordinates. It is made as finely as the tokens need, and then refined or simplified to the budget."""
    patches, rounded = patches or len(tokens), _rounding(tokens)
    count = SAMPLES_PER_PATCH * max(patches, LEAST_PATCHES)
    patch = count / patches if surface.field.oriented else SAMPLES_PER_PATCH
    drawing, extracting, simplifying = stages(progress, 1 if surface.field.oriented else 20, 10, 3)
    points, normals = surface.sample(count, chosen.steps, chosen.seed, drawing, by_detail=True)
    project: Project = partial(surface.project, close=True)
    if not surface.field.oriented:
        points, normals, project = oriented(*project(points), project)
    points = points.astype(np.float32)
    mesh = extract(points, normals, project, patch, chosen.solid, rounded, extracting, chosen.budget)
    if len(mesh.faces) > chosen.limit:
        mesh = unfolded(simplified(mesh, chosen.budget, rounded, simplifying), rounded)
    progress(1)
    return mesh


def _rounding(tokens: Tokens) -> Rounding:
    """To a lattice that float32 holds exactly in the shape's own coordinates, so that no file moves a vertex."""
    reach = np.abs(tokens.origin).max()
    step = 2.0 ** (np.ceil(np.log2(tokens.scale + reach * (reach < NEAR * tokens.scale))) - 24)
    shift, step = tokens.origin % step / tokens.scale, step / tokens.scale
    return lambda vertices: np.round((vertices + shift) / step) * step - shift
