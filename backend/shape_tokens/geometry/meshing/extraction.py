"""The steps from oriented samples to a mesh."""

import numpy as np

from ...errors import ShapeTokensError
from ...progress import Progress, silent, stages
from ..fields.samples import SampledField
from ..neighbours import nearest
from ..shapes import Mesh
from ..spacing import Project
from ..transforms import unit
from .contouring import contour
from .fitting import Fit
from .moves import Rounding, to_float32
from .openings import cut, spread
from .solids import solid_field
from .topology import compacted, components, face_normals, grown, half_edges, marked, twins, vertex_sums
from .unfolding import unfolded

# In the clusters' spacings, from the nearest sample.
LOOSE = 0.5  # an opening reaches this near
OPEN = 1.5  # and somewhere this far; the gaps between random samples are smaller
OPEN_IN_CLUTTER = 3.5  # among thin, sharp and buried parts the model leaves larger gaps of its own

CURLED = 0.6  # a cosine
NEARLY = 0.95  # of the budget
BUBBLE = 4  # patches, below which a hollow is an accident
SLIT, SLIT_SHARE = 0.4, 0.02  # and so is one of less than this width, in patches, and this share of the samples
SPECK = 0.4  # of a patch's samples: a real part has a patch of its own at least


def extract_mesh(
    points: np.ndarray,
    normals: np.ndarray,
    project: Project,
    patch: float,
    solid: bool = False,
    rounded: Rounding = to_float32,
    progress: Progress = silent,
    budget: int = 0,
) -> Mesh:
    """A valid mesh of the surface that oriented `points` cover, of about unit size.

    It has about a face for each point, or `budget` faces if that is more. `project` gives the exact surface near the
    points. It was described in patches of `patch` points each, and a hole or a part that is much smaller than one is
    an accident. A `solid` has the attribute "invented".
    """
    signing, contouring, fitting = stages(progress, 1, 2, 4)
    field = solid_field(points, normals) if solid else SampledField(points, normals, closed=False)
    signing(0.6)
    nodes, values = field.nodes()
    while True:
        contouring(0)
        vertices, faces = contour(nodes, values, field.pierced, field.welds)
        fit = _fitted(vertices, _require(faces), field, len(points), patch, solid, rounded)
        fit.sharpen(project)
        first = len(fit.faces)
        while len(fit.faces) < NEARLY * budget:
            fitting(0.3 + 0.5 * (len(fit.faces) - first) / (budget - first))
            if len(fit.faces) > first:
                fit.sharpen(project, everywhere=True)
            fit.refine(budget)
        fit.sharpen(project, everywhere=True)
        fitting(0.8)
        fit.sharpen(project)
        vertices, faulty = fit.result()
        if not faulty.any():
            attributes = {"invented": fit.invented.astype(np.float32)} if solid else {}
            return unfolded(Mesh(vertices, fit.faces, attributes), rounded)
        # Every round takes nodes away, so this ends.
        kept = ~marked(nearest(vertices[fit.faces[faulty].ravel()], nodes, 2)[1], len(nodes))
        nodes, values = nodes[kept], values[kept]


def _fitted(
    vertices: np.ndarray,
    faces: np.ndarray,
    field: SampledField,
    given: int,
    patch: float,
    solid: bool,
    rounded: Rounding,
) -> Fit:
    """A contour with its openings cut or faired, and its vertices spread on the samples. The first `given` are real."""
    clusters = field.clusters
    distance, sample = (column[:, 0] for column in nearest(vertices, clusters.points))
    gaps = distance / clusters.smoothed(clusters.spacings, 6)[clusters.owner[sample]]
    wide = gaps > np.where(field.plain[clusters.owner[sample]] | solid, OPEN, OPEN_IN_CLUTTER)
    # Where the contour leaves the samples, it first curls around their rim, and no longer faces as they do.
    normals = unit(vertex_sums(faces, face_normals(vertices, faces), len(vertices)))
    curled = np.einsum("ij,ij->i", normals, clusters.normals[sample]) < CURLED
    unseen = spread(faces, wide, gaps > LOOSE)
    for _ in range(2):
        unseen |= curled & grown(faces, unseen)
    faces = _require(faces if solid else cut(faces, unseen))
    used, faces = compacted(_require(_without_specks(vertices, faces, clusters.points, patch)), len(vertices))
    unseen = unseen[used]
    fit = Fit(vertices[used], faces, unseen | (sample[used] >= given), rounded)
    fit.tidy_rims(clusters.points)
    for _ in range(2):
        fit.relax(clusters.points, clusters.normals, ~unseen)
    fit.fair(unseen)
    return fit


def _require(faces: np.ndarray) -> np.ndarray:
    if not len(faces):
        raise ShapeTokensError("the tokens hold no surface that a mesh could follow")
    return faces


def _without_specks(vertices: np.ndarray, faces: np.ndarray, points: np.ndarray, patch: float) -> np.ndarray:
    """Drop the pieces that are nearest to few of the `points`, whatever their size."""
    piece = components(*half_edges(faces), len(vertices))
    used = np.flatnonzero(compacted(faces, len(vertices))[0])
    if np.ptp(piece[used]) == 0:
        return faces
    support = np.bincount(piece[used[nearest(points, vertices[used])[1][:, 0]]], minlength=len(vertices))
    piece, corners, normals = piece[faces[:, 0]], vertices[faces[:, 0]], face_normals(vertices, faces)
    sizes = np.einsum("ij,ij->i", corners, normals) / 6, np.linalg.norm(normals, axis=1) / 2
    volume, area = (np.bincount(piece, size, len(vertices)) for size in sizes)
    hollow = volume < 0
    hollow[piece[(twins(faces) < 0).reshape(-1, 3).any(1)]] = False
    # What a scanner glimpsed of a bore's wall gets a slit behind it, which is far narrower than a patch.
    slit = hollow & (4 * volume**2 * support < SLIT**2 * patch * area**3) & (support < SLIT_SHARE * len(points))
    least = np.minimum(np.where(hollow, BUBBLE, SPECK) * patch, support.max())
    return faces[((support >= least) & ~slit)[piece]]
