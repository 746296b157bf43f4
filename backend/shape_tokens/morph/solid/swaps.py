"""Brings two key meshes onto one surface, so that the swap from one to the other cannot be seen.

Where the topologies differ, one mesh swells while the other shrinks: a hole closes to a pinprick before it goes,
and a bridge thins to a thread before it parts.
"""

import numpy as np

from ...geometry.meshing.intersections import intersecting
from ...geometry.meshing.topology import face_normals, half_edges, marked, twins
from ...geometry.neighbours import nearest
from ...geometry.transforms import unit
from .origins import Locator, clamped
from .patches import Patch, Pose

# The cell of the grid that smooths a step is the gap that is left, but at most this, round by round.
CELLS, STEPS = (0.1, 0.1, 0.08, 0.06, 0.045, 0.035, 0.025), 4
WRAPPING_CELLS, FINEST = (0.05, 0.035, 0.025, 0.025, 0.02, 0.02), 0.025
SETTLED, STRAGGLERS = 0.006, 4  # the gap that may be left, and how many vertices may be further off
FACING = 0.3, 0.7  # the cosines between normals at which a counterpart begins to count, and counts in full
CALM = 0.5  # a vertex with more finest cells than this to go is relaxed
LATE = 1  # a part that only one mesh has shrinks after so many rounds of swelling
LAST_STEP = 0.005  # at most; each vertex takes it alone, since shading shows ripples that are finer than the grid
FAR = 0.06  # what has moved further is squeezed into puckers, which are ironed out at the end
IRONING = (0.7, -0.72) * 8  # Taubin's smoothing, which does not shrink, and so does not open a hole again
TANGLED = 0.002  # of the faces; fewer may cross, since those lie within threads and pinpricks
RETREAT, RETREATS, RETREAT_RINGS = 0.15, 4, 8  # a share of their way that tangles go back, how often, and how widely
SLIT, SLIT_CANDIDATES = 0.12, 48  # the widest gap between rims that is drawn shut, and the vertices searched across it
ACROSS = (
    -0.5
)  # a cosine: the two sides of a slit run more opposite than this, and neither lies further behind the other
BURIED = 0.08  # a face that is further than this from the surface that it would wrap is hidden within it
EDGE_ON = 0.3  # the weight of a face that stands across that surface, as in a groove
PROBE, RIM_WEIGHT = 0.08, 20  # how far a rim looks ahead, and its weight against the faces that it drags along


def merged(one: Pose, other: Pose) -> tuple[np.ndarray, np.ndarray]:
    """The vertices of two level sets, about half way between their surfaces."""
    pair = Patch(one), Patch(other)
    _merge(pair)
    pair = Patch(one._replace(vertices=pair[0].whole)), Patch(other._replace(vertices=pair[1].whole))
    for patch, start in zip(pair, (one, other), strict=True):
        patch.relax(np.linalg.norm(patch.whole - start.vertices, axis=1) / FAR - 1, IRONING)
    return _untangled(_polished(*pair), one, pair[0]), _untangled(_polished(*pair[::-1]), other, pair[1])


def wrapped(pose: Pose, onto: Pose) -> np.ndarray:
    """The vertices of `pose` on the surface of `onto`. Either may be wound any way, and have creases."""
    patch, locator = Patch(pose), Locator(*onto)
    planes = unit(face_normals(*onto)).astype("f4")
    for cell in WRAPPING_CELLS:
        face = locator.find(vertices := patch.pose.vertices)
        steps = np.einsum("nc,nci->ni", clamped(locator.weights(face, vertices), 0), locator.corners[face]) - vertices
        sure = _ramp(np.abs(np.einsum("ij,ij->i", patch.normals, planes[face]))).clip(EDGE_ON)
        patch.move(steps, sure * (2 - 2 * np.linalg.norm(steps, axis=1) / BURIED).clip(0, 1), cell)
    return patch.whole


def trimmed(pose: Pose, to: Pose) -> np.ndarray:
    """The vertices of a level set, with its rims where those of a source are."""
    patch = Patch(pose)
    if patch.on_rim.any():
        for cell in WRAPPING_CELLS:
            patch.move(*_with_rim(patch, to, np.zeros_like(patch.whole), patch.freedom.copy(), 1), 2 * cell)
    return patch.whole


def zipped(pose: Pose) -> np.ndarray:
    """The vertices of a source, with its slits drawn shut, since a closed level set has none."""
    start, end = (ends[twins(pose.faces) == -1] for ends in half_edges(pose.faces))
    if not len(start):
        return pose.vertices
    vertices, rim = pose.vertices.copy(), pose.vertices[start]
    along = unit(vertices[end] - rim)
    ahead = unit(np.cross(along, pose.vector_areas()[start]))
    distance, index = nearest(rim, rim, SLIT_CANDIDATES)
    gaps = rim[index] - rim[:, None]
    gaps -= along[:, None] * np.einsum("nki,ni->nk", gaps, along)[..., None]
    across = (distance < SLIT) & (np.einsum("nki,ni->nk", along[index], along) < ACROSS)
    across &= np.einsum("nki,ni->nk", gaps, ahead) >= ACROSS * np.linalg.norm(gaps, axis=2)
    vertices[start] += gaps[np.arange(len(rim)), across.argmax(1)] * across.any(1)[:, None] / 2
    return vertices


def _merge(pair: tuple[Patch, Patch]) -> None:
    for done, coarsest in enumerate(CELLS):
        for _ in range(STEPS):
            pulls = _pull(*pair, done >= LATE), _pull(*pair[::-1], done >= LATE)
            gaps = [2 * np.linalg.norm(steps, axis=1) * weights.clip(0, 1) for steps, weights in pulls]
            left = np.concatenate([gap * patch.freedom for gap, patch in zip(gaps, pair, strict=True)])
            if (left > SETTLED).sum() <= STRAGGLERS:
                return
            cell = float(np.clip(np.partition(left, -STRAGGLERS)[-STRAGGLERS], FINEST, coarsest))
            for patch, pull, gap in zip(pair, pulls, gaps, strict=True):
                patch.move(*pull, cell, gap / (2 * FINEST) - CALM)
        places = np.vstack([patch.pose.vertices for patch in pair])[left > SETTLED]
        for patch in pair:
            patch.crop(places)
        if not all(len(patch.index) for patch in pair):
            return


def _polished(patch: Patch, other: Patch) -> np.ndarray:
    distance, depth, facing, _ = _counterparts(patch, other)
    sure = _ramp(2 * facing - 1) * (3 - 2 * distance / FINEST).clip(0, 1)
    flat = _ramp(3 * np.linalg.norm(patch.means @ patch.normals, axis=1) - 2)  # a thread could turn inside out
    return patch.whole + patch.normals * (sure * flat * (depth / 2).clip(-LAST_STEP, LAST_STEP))[:, None]


def _untangled(vertices: np.ndarray, start: Pose, patch: Patch) -> np.ndarray:
    """The walls of a pocket that is squeezed shut pass through each other, since smoothing acts on each alone."""
    suspects = (np.linalg.norm(vertices - start.vertices, axis=1) > FAR / 2)[start.faces].any(1)
    for _ in range(RETREATS * (suspects.mean() > TANGLED)):
        if (crossing := intersecting(vertices.astype(float), start.faces, suspects)).mean() <= TANGLED:
            break
        shares = marked(start.faces[crossing], len(vertices)).astype("f4")
        for _ in range(RETREAT_RINGS):
            shares = np.maximum(shares, patch.means @ shares)
        vertices = vertices + RETREAT * (patch.means @ (patch.means @ shares))[:, None] * (start.vertices - vertices)
    return vertices


def _counterparts(patch: Patch, other: Patch) -> tuple[np.ndarray, ...]:
    """Each vertex's distance from the nearest of `other`, its depth below that, their normals' cosine, and which."""
    distance, index = (column[:, 0] for column in nearest(patch.pose.vertices, other.pose.vertices))
    outward = other.normals[index]
    depth = np.einsum("ij,ij->i", other.pose.vertices[index] - patch.pose.vertices, outward)
    return distance, depth, np.einsum("ij,ij->i", patch.normals, outward), index


def _pull(patch: Patch, other: Patch, shrinking: bool) -> tuple[np.ndarray, np.ndarray]:
    """The step [v, 3] that each vertex would take towards `other`, and its weight [v]."""
    distance, depth, facing, index = _counterparts(patch, other)
    sure, beside = _ramp(facing), other.on_rim[index]  # beyond a rim there is no inside or outside
    swell = (1 - sure) * distance * np.where(depth > 0, 1, -int(shrinking)) * ~beside
    steps = other.normals[index] * (sure * depth / 2)[:, None] + patch.normals * swell[:, None]
    weights = np.where(beside, sure * (2 - distance / FINEST).clip(0, 1), np.where(shrinking | (depth > 0), 1, sure))
    return _with_rim(patch, other.pose, steps.astype("f4"), weights.astype("f4"), 0.5)


def _with_rim(
    patch: Patch, other: Pose, steps: np.ndarray, weights: np.ndarray, share: float
) -> tuple[np.ndarray, np.ndarray]:
    """A rim also advances for as long as `other` goes on, or draws back to where that ends."""
    rim, ahead = patch.rim()
    if len(rim):
        start = patch.pose.vertices[rim]
        found = other.vertices[nearest(start + PROBE * ahead, other.vertices)[1][:, 0]]
        steps[rim] += share * ahead * np.einsum("ij,ij->i", found - start, ahead)[:, None]
        weights[rim] = RIM_WEIGHT
    return steps, weights


def _ramp(cosines: np.ndarray) -> np.ndarray:
    return np.interp(cosines, FACING, (0, 1)).astype("f4")
