"""The automatic token count: adaptive refinement of the cells that their tokens fail to describe."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ...geometry.resampling import cut_to_cells, sample_cells, trapezoids
from ...geometry.shapes import Mesh
from ...options import MAX_TOKENS, SAMPLES_PER_TOKEN, USUAL_TOKENS
from ...progress import Progress
from ..spatial import Groups, NeighbourSearch
from .field import AnchoredField
from .layout import Layout, lay_out
from .surfels import Surfels

PROBES = 12  # for each cell
FACE_PROBES = 16_384  # small objects have little area but many faces, so samples by area can miss them
TOLERANCE = 0.04  # in scales; nearly all the cells of an everyday shape are within it
ERROR_RANGE = 3e-5, 3e-4  # in diagonals: a smaller error never fails, and a larger one always does
NOISE_TOLERANCE = 2.0  # of the error that a scan's points are left with
FAILING_SHARE, GROSS_ERROR = 0.05, 4.0  # refinement is worth its time past this share, or this many tolerances
GROWTH = 2.5  # of the number of failing cells, each round
PRICE = 0.33  # the tolerance grows with this power of the tokens added, so a few are cheap and many are dear
ROUNDS = 8  # the last cells are about 40 times narrower than the first
ROUND_POINTS = 52  # samples of a mesh for each new cell: those of its patch, and its probes

Encode = Callable[[Surfels, Layout], AnchoredField]


def refine(
    surfels: Surfels,
    layout: Layout,
    field: AnchoredField,
    encode: Encode,
    mesh: Mesh | None,
    noise: Tensor | None,
    least_points: float,
    progress: Progress,
) -> tuple[Surfels, Layout] | None:
    """Finer cells and their surfels, or None if `field`, the layout's tokens, describes the shape well enough.

    Each round divides the failing cells and encodes only those again. The surfels' `mesh`, if they have one, is sampled
    more densely there; a cloud cannot be, so a cell needs `least_points` of it to be divided.
    The `noise` [n] of a scan's surfels is no error, since smaller cells would only follow it.
    """
    rng, device = np.random.default_rng(0), surfels.points.device  # the layout already depends on the seed
    faces = None if mesh is None else _face_centres(mesh, rng, device)
    first_cells = NeighbourSearch(layout.anchors)
    floors = (
        0 * layout.scales if noise is None else NOISE_TOLERANCE * Groups(layout.cell, len(layout.scales)).mean(noise)
    )
    errors = cell_errors(field, surfels, layout, faces, floors)
    if (errors > 1).float().mean() < FAILING_SHARE and errors.max() < GROSS_ERROR:
        return None

    quads = part_quads = None if mesh is None else trapezoids(mesh)
    part, first = surfels, len(errors)
    kept: list[Tensor] = []  # the anchors and scales [k, 4] of the cells that passed in each round
    for done in range(ROUNDS):
        progress(done / ROUNDS)
        if mesh is None:
            errors = errors * (Groups(layout.cell, len(errors)).counts >= least_points)
        failing = _worth_dividing(errors, sum(map(len, kept)) + len(errors), first)
        if part_quads is not None:
            part_quads, cell = cut_to_cells(part_quads, layout.anchors.cpu().numpy(), layout.scales.cpu().numpy())
            inside = failing.cpu().numpy()[cell]
            if not inside.any():
                break
            part_quads = part_quads[inside]
            samples = sample_cells(part_quads, cell[inside], int(GROWTH * ROUND_POINTS), rng)
            part = Surfels.from_numpy(*samples, False, device)
        elif failing.any():
            part = part.take(failing[layout.cell])
        else:
            break
        if faces is not None and len(faces.points):
            faces = faces.take(failing[NeighbourSearch(layout.anchors).nearest(faces.points)[:, 0]])
        kept.append(torch.column_stack(layout[:2])[~failing])
        layout = lay_out(part, int(GROWTH * int(failing.sum()) + 0.5), layout.anchors[failing])
        inherited = floors[first_cells.nearest(layout.anchors)[:, 0]]
        errors = cell_errors(encode(part, layout), part, layout, faces, inherited)
    if not kept:
        return None

    cells = torch.cat([*kept, torch.column_stack(layout[:2])])
    anchors, scales = cells[:, :3].contiguous(), cells[:, 3]
    if quads is not None:
        quads, cell = cut_to_cells(quads, anchors.cpu().numpy(), scales.cpu().numpy())
        surfels = Surfels.from_numpy(*sample_cells(quads, cell, SAMPLES_PER_TOKEN, rng), False, device)
    return surfels, lay_out(surfels, len(anchors), anchors)


def _worth_dividing(errors: Tensor, total: int, first: int) -> Tensor:
    """The worst cells, for as long as their errors exceed the tolerance at the count that dividing them leads to."""
    worst, order = errors.sort(descending=True, stable=True)
    totals = total + (GROWTH - 1) * torch.arange(1, len(errors) + 1, device=errors.device)
    worth = (worst > ((totals - first) / USUAL_TOKENS).clamp(min=0.01) ** PRICE) & (totals < MAX_TOKENS)
    return torch.empty_like(worth).scatter_(0, order, worth)


def cell_errors(
    field: AnchoredField, surfels: Surfels, layout: Layout, faces: Surfels | None, floors: Tensor
) -> Tensor:
    """Each cell's error over its tolerance, at its surfels or at the centres of its `faces`, whichever is worse."""
    count = len(layout.anchors)
    # Patches are cut from a cell's first surfels, so its last ones are held out.
    chosen = (Groups(layout.cell.flip(0), count).ranks() < PROBES).flip(0).nonzero()[:, 0]
    errors = _mean_errors(field, surfels.take(chosen), layout.cell[chosen], 1)
    if faces is not None and len(faces.points):
        cell = NeighbourSearch(layout.anchors).nearest(faces.points)[:, 0]
        errors = errors.maximum(_mean_errors(field, faces, cell, PROBES))
    return errors / (TOLERANCE * layout.scales).clamp(*ERROR_RANGE).maximum(floors)


def _mean_errors(field: AnchoredField, probes: Surfels, cell: Tensor, least: int) -> Tensor:
    """A cell with fewer than `least` probes counts the missing ones as exact."""
    found, cells = field.query(probes.points, cell), Groups(cell, len(field.tokens.scales))
    distance = ((found.points - probes.points) * probes.normals).sum(1).abs()
    # A token may put a ribbon through a wire. That passes near every probe, so only the normals show it.
    misalignment = 1 - (found.normals * probes.normals).sum(1).abs()
    errors = distance + 0.1 * misalignment * field.tokens.scales[cell] + found.log_error.exp() / 2
    return cells.sum(errors) / cells.counts.clamp(min=least)


def _face_centres(mesh: Mesh, rng: np.random.Generator, device: torch.device) -> Surfels:
    chosen = mesh.faces[rng.choice(len(mesh.faces), min(len(mesh.faces), FACE_PROBES), replace=False)]
    a, b, c = np.nan_to_num(mesh.vertices[chosen], nan=0, posinf=0, neginf=0).swapaxes(0, 1)
    length = np.linalg.norm(cross := np.cross(b - a, c - a), axis=1)
    real = (length > ERROR_RANGE[0] ** 2 / 100) & np.isfinite(mesh.vertices[chosen]).all((1, 2))
    return Surfels.from_numpy((a + b + c)[real] / 3, cross[real] / length[real, None], length[real], False, device)
