"""The signed field of dense, oriented samples, and the nodes at which it must be known to show every part."""

from functools import cached_property

import numpy as np

from ..neighbours import nearest
from ..transforms import Bounds
from .clusters import cluster
from .medial import Medial, crossed, medial_nodes
from .octree import octree_nodes
from .welds import welds
from .winding import WindingNumber

# Lengths are in the clusters' spacings.
OFFSET = 0.9  # of the probes on each side of a cluster; closer ones would see each other through a thin wall
CLEAR, USABLE = 0.5, 0.3  # a probe that is closer to the surface has met another part of it, or has no sure sign
DISC = 0.3  # the radius that closes the spaces between samples
BURIED = (0.75, 0.9)  # the winding number on a face, from where it fades to where it is gone
DEEP = 1.35  # and from where no gap can lie beside it
ONE_SIDED = 0.85  # the length of the mean normal, where a surface is a single, smooth sheet
DECIDED = 0.3  # this far from the level, the winding number leaves no doubt


class SampledField:
    """Negative inside. Near the samples it is the distance to them, and across holes it follows the winding number."""

    def __init__(self, points: np.ndarray, normals: np.ndarray, closed: bool) -> None:
        """Unless the surface is to be `closed`, the level follows open sheets too, which enclose nothing."""
        self.clusters = clusters = cluster(points, normals)
        offsets = OFFSET * clusters.spacings[:, None] * clusters.axes
        self._probes = np.vstack([clusters.centres + offsets, clusters.centres - offsets])
        self._winding = WindingNumber(clusters.centres, clusters.dipoles, clusters.areas)
        self._windings = self._winding(self._probes).reshape(2, -1)

        # Faces that are buried, or pressed against others, are no part of the union, and their normals mislead.
        on_faces = clusters.smoothed(self._windings.mean(0), 2)
        self._deep, buried = on_faces > DEEP, on_faces > BURIED[0]
        if buried.any():
            excess = clusters.dipoles * np.interp(on_faces, BURIED, (0, 1))[:, None]
            hidden = WindingNumber(clusters.centres[buried], excess[buried], clusters.areas[buried])
            self._windings -= hidden(self._probes).reshape(2, -1)
            self._winding = WindingNumber(clusters.centres, clusters.dipoles - excess, clusters.areas)

        # On a sheet the winding number is the mean of its two sides. Between the faces of a thin wall it is 1 more.
        sums = clusters.smoothed(np.c_[clusters.dipoles, clusters.areas], 2)
        one_sided = np.linalg.norm(sums[:, :3], axis=1) / (sums[:, 3] + 1e-300)
        self.plain = clusters.smoothed((one_sided > ONE_SIDED) & ~buried, 2) > 0.8  # no wall, gap or crease is near
        front, back = np.sort(self._windings, 0)
        steps = clusters.smoothed(back - front, 1).clip(max=1)  # near 1 where the probes straddle a single face
        single = np.maximum(one_sided, steps * (steps > 2 * DECIDED))
        self.sheet_levels = clusters.smoothed(((front + back + 1 - single) / 2).clip(max=0.5), 6)
        self._levels = np.full(len(one_sided), 0.5) if closed else self.sheet_levels

    def nodes(self) -> tuple[np.ndarray, np.ndarray]:
        """Nodes [n, 3] on both sides of every part of the zero level, and the field's values [n] there."""
        (clearances, heights), signs = self._clearances, np.where(self._windings < self._levels, 1, -1)
        # A probe's own cluster is a plane, which is nearer than any one sample.
        values = signs * np.minimum(clearances, OFFSET) * self.clusters.spacings
        usable = clearances > np.where(signs * heights > 0, USABLE, 1.3 * CLEAR)
        far, far_values = octree_nodes(Bounds.of(self.clusters.points), self._judge)
        nodes = np.vstack([self._probes[usable.ravel()], self._medial.points, far])
        values = np.r_[values[usable], self._medial.values, far_values]
        # Nodes on the two sides of a plane lie on common spheres, and have no one Delaunay triangulation.
        return nodes + 3e-3 * values[:, None] * np.random.default_rng(0).normal(size=nodes.shape), values

    def pierced(
        self, starts: np.ndarray, ends: np.ndarray, first: np.ndarray, second: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """See `contour`."""
        return crossed(self._medial, self.clusters, starts, ends, first, second)

    def welds(self, nodes: np.ndarray, edges: np.ndarray) -> np.ndarray:
        """See `contour`."""
        return welds(self._medial, nodes, edges)

    @cached_property
    def _clearances(self) -> tuple[np.ndarray, np.ndarray]:
        """Each probe's distance from the surface in spacings, and its height above the planes there: [2, k] each."""
        distances, heights, _ = self._distances(self._probes)
        return distances.reshape(2, -1) / self.clusters.spacings, heights.reshape(2, -1)

    @cached_property
    def _medial(self) -> Medial:
        """They are needed where the probes do not fit, or straddle both faces of something."""
        outside, clear = self._windings < self._levels, self._clearances[0] > CLEAR
        asked = ~clear
        asked[0] |= (outside[0] == outside[1]) & clear.all(0)
        bare = (outside | ~clear).all(0) & (self.clusters.smoothed(self._windings.max(0) - self._levels, 1) < 0)
        leans = np.where(clear, 0, [[0.4 * OFFSET], [-0.4 * OFFSET]])
        return medial_nodes(self.clusters, leans, asked, bare, (outside & clear).all(0), self._deep)

    def _distances(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The distance to the nearest samples as discs, the mean height above them, and the nearest one's cluster."""
        clusters = self.clusters
        distance, near = nearest(queries, clusters.points, 3)
        offsets, nearby = queries[:, None] - clusters.points.take(near, 0), clusters.owner[near[:, 0]]
        heights = np.einsum("nki,nki->nk", offsets, clusters.normals.take(near, 0))
        beside = np.sqrt((distance**2 - heights**2).clip(0)) - DISC * clusters.spacings[nearby, None]
        return np.hypot(heights, beside.clip(0)).min(1), heights.mean(1), nearby

    def _judge(self, nodes: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Cells shrink towards the samples, and along the level where it crosses a hole."""
        distances, _, nearby = self._distances(nodes)
        spacings = self.clusters.spacings[nearby]
        sureness = ((self._levels[nearby] - self._winding(nodes)) / DECIDED).clip(-1, 1)
        values = np.copysign(np.maximum(np.abs(sureness) * distances, 0.1 * size), sureness)
        by_samples = (distances < size) & (size > 4 * spacings)
        by_level = (
            (np.abs(sureness) < 0.7) & (np.abs(values) < size) & (size > np.maximum(1.5 * spacings, distances / 3))
        )
        return values, by_samples | by_level, distances > 1.3 * spacings
