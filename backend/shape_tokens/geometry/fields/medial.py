"""Nodes on the medial surface of whatever is thinner than a cluster: in the middle of walls, wires and gaps."""

from typing import NamedTuple

import numpy as np

from ..neighbours import nearest
from .clusters import Clusters

# Lengths are in the clusters' spacings.
THINNEST = 0.05  # a wall is made at least this thick
NARROWEST = 0.15  # a narrower gap is closed
CROWDED = 0.3  # of two nodes that are closer, one is enough
ACROSS = 24  # samples, among which the far side of a wall or gap is sought
WITNESSES = 8  # samples, whose planes must bear a node out


class Medial(NamedTuple):
    points: np.ndarray  # [m, 3]
    axes: np.ndarray  # [m, 3], across the wall or gap
    values: np.ndarray  # [m], signed distances
    spacings: np.ndarray  # [m]


def medial_nodes(
    clusters: Clusters, leans: np.ndarray, asked: np.ndarray, bare: np.ndarray, alone: np.ndarray, deep: np.ndarray
) -> Medial:
    """Look for a second surface on the clusters' sides that are `asked` [2, k], by `leans` [2, k] along each axis.

    A cluster that is `bare` [k] has no inside yet, and gets one however thin. So does one that is `alone` [k], with
    open space on both sides, whatever its normals say. One that is `deep` [k] has no gap.
    """
    side, which = asked.nonzero()
    starts, axes, leans = clusters.centres[which], clusters.axes[which], leans[side, which]
    # A centre is half a cluster short of a rim or junction, so there the outermost samples are tried too.
    extreme, source = _outermost(clusters, which)
    turned = np.einsum("ij,ij->i", clusters.normals[extreme], axes[source]) < 0
    starts, axes = np.vstack([starts, clusters.points[extreme]]), np.vstack([axes, clusters.normals[extreme]])
    which, leans = np.r_[which, which[source]], np.r_[leans, np.where(turned, -1, 1) * leans[source]]
    spacings = clusters.spacings[which]

    heights, normals = _around(clusters, starts + (leans * spacings)[:, None] * axes, ACROSS)
    heights = np.einsum("nki,ni->nk", heights, axes) + (leans * spacings)[:, None]
    facing = np.einsum("nki,ni->nk", normals, axes)
    up, down = facing > 0.6, facing < -0.6
    top, bottom = ((heights * face).sum(1) / face.sum(1).clip(1) for face in (up, down))
    both = up.any(1) & down.any(1)
    middles, thickness = starts + (both * (top + bottom) / 2)[:, None] * axes, both * (top - bottom)

    least = THINNEST * spacings
    bound = np.maximum(np.abs(thickness), least)[:, None] / 2
    depth = np.einsum("nki,nki->nk", *_around(clusters, middles, WITNESSES)).clip(-bound, bound).mean(1)
    trusted = both | (np.arange(len(which)) < len(side))  # a single outermost sample may be a stray
    bare, alone = bare[which] & trusted, alone[which] & trusted
    borne_out = depth * thickness > 0.2 * thickness**2
    wall = alone | borne_out & (thickness > least) | bare & (np.abs(thickness) < 4 * least) & (depth > -least)
    gap = ~wall & borne_out & (thickness < -NARROWEST * spacings) & ~deep[which]
    found = Medial(middles, axes, np.where(wall, -np.maximum(np.abs(depth), least / 2), -depth), spacings)
    return _thinned(Medial(*(part[wall | gap] for part in found)))


def crossed(
    medial: Medial, clusters: Clusters, starts: np.ndarray, ends: np.ndarray, first: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How far along each segment, whose ends have the values `first` and `second`, it passes a wall or gap.

    The second result is the value there, or 0 where it passes none.
    """
    along, values = np.zeros((2, len(starts)))
    guesses = starts + (first / (first + second))[:, None] * (ends - starts)
    for sign in -1, 1:  # walls, then gaps
        nodes, segment = np.flatnonzero(sign * medial.values > 0), np.flatnonzero(sign * first < 0)
        if not len(nodes):
            continue
        distance, node = nearest(guesses[segment], medial.points[nodes])
        points, axes, found, spacings = (part[nodes[node[:, 0]]] for part in medial)
        before, after = (np.einsum("ij,ij->i", end[segment] - points, axes) for end in (starts, ends))
        along[segment] = before / np.where(before == after, np.inf, before - after)
        met = (np.abs(along[segment] - 0.5) < 0.45) & (distance[:, 0] < 1.2 * spacings)
        segment, found = segment[met], found[met]
        offsets, normals = _around(clusters, starts[segment] + along[segment, None] * (ends - starts)[segment], ACROSS)
        within = np.einsum("nki,nki->n", offsets[:, :WITNESSES], normals[:, :WITNESSES]) / found < 2
        if sign < 0:  # past a wall's rim, the samples all lie to one side
            within &= np.linalg.norm(offsets.mean(1), axis=1) < 0.45 * np.linalg.norm(offsets[:, -1], axis=1)
        values[segment[within]] = found[within]
    return along, values


def _around(clusters: Clusters, places: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The offsets from `places` to their nearest samples, and those samples' normals: [n, count, 3] each."""
    near = nearest(places, clusters.points, count)[1]
    return clusters.points.take(near, 0) - places[:, None].astype(np.float32), clusters.normals.take(near, 0)


def _outermost(clusters: Clusters, which: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The outermost samples of the clusters `which`, where those are at a rim or bend, and their places in `which`."""
    around = clusters.neighbours[:, 1:]
    lopsided = clusters.centres - clusters.centres[around].mean(1)
    bent = np.abs(np.einsum("kni,ki->kn", clusters.axes[around], clusters.axes)).min(1) < 0.7
    edgy = bent | (np.linalg.norm(lopsided, axis=1) > 0.4 * clusters.spacings)
    members = np.flatnonzero(edgy[clusters.owner])
    owner = clusters.owner[members]
    order = members[np.lexsort((np.einsum("ij,ij->i", clusters.points[members], lopsided[owner]), owner))]
    sizes = np.bincount(owner, minlength=len(edgy))
    last, outer, inner = sizes.cumsum() - 1, np.flatnonzero(edgy[which]), np.flatnonzero(bent[which])
    return order[np.r_[last[which[outer]], (last - sizes + 1)[which[inner]]]], np.r_[outer, inner]


def _thinned(medial: Medial) -> Medial:
    if not len(medial.points):
        return medial
    distance, near = nearest(medial.points, medial.points, 4)
    alike = medial.values[near] * medial.values[:, None] > 0
    earlier = near < np.arange(len(near))[:, None]
    kept = ~(alike & earlier & (distance < CROWDED * medial.spacings[:, None])).any(1)
    return Medial(*(part[kept] for part in medial))
