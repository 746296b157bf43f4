"""A net of nodes over a surface, on which a deformation is smoothed and from which points take it."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from ..geometry.neighbours import group_sums, nearest
from .ends import Points
from .frames import unit
from .pairing import cell_means, halve

LINKS = 8
SLACK, STIFFENING = 0.16, 0.8  # a link's stiffness at rest, and how it grows with the square of its strain
CARRIERS = 6


class Net:
    """Links follow the surface, so the two sides of a thin part may move apart while a limb stays attached."""

    def __init__(self, samples: Points, depth: int) -> None:
        samples = samples.take(slice(16 << depth))
        features = samples.features()
        owner = nearest(features, cell_means(features[halve(features, depth)], depth))[1][:, 0]
        members = np.bincount(owner)
        means = group_sums(owner, np.hstack(samples).T, len(members))[members > 0] / members[members > 0, None]
        self.positions, self.facing = np.hsplit(means.astype("f4"), 2)
        self.nodes = Points(self.positions, unit(self.facing))
        self.masses = (members[members > 0] / len(owner)).astype("f4")

        distance, index = nearest(self._features, self._features, LINKS + 1)
        self.linked, self.spacing = index[:, 1:], float(np.median(distance[:, 3])) + 1e-6
        self.strengths = np.exp(-np.square(distance[:, 1:] / (distance[:, 4:5] + 1e-9)) / 2)
        self.edges = self.positions[self.linked] - self.positions[:, None]
        self.moves = np.zeros_like(self.positions)

    def smoother(self, radius: float) -> Callable[[np.ndarray], np.ndarray]:
        """Blurs values on the nodes. Strained links stiffen, since a thin joint would otherwise take all the pull."""
        strain = np.square(self._differences()).sum(2) / (np.square(self.edges).sum(2) + self.spacing**2 / 4)
        stiffness = self.strengths * (SLACK + STIFFENING * strain.clip(0, 9)) * (radius / self.spacing) ** 2
        links = _rows(stiffness / 2, self.linked, len(self.positions))
        links = links + links.T
        system = sparse.dia_array(([1 + links.sum(1)], [0]), links.shape) - links
        return splu(system.tocsc(), "MMD_AT_PLUS_A", options={"SymmetricMode": True}).solve

    def carry(self, points: Points) -> tuple[np.ndarray, np.ndarray]:
        """The moves [n, 3] of points on the surface, and their derivatives [n, 3, 3], for row vectors."""
        weighted = (self.strengths[..., None] * self.edges).swapaxes(1, 2)
        slopes = np.linalg.solve(
            weighted @ self.edges + 0.15 * self.spacing**2 * np.eye(3), weighted @ self._differences()
        )
        affine = np.c_[slopes.reshape(-1, 9), self.moves - np.einsum("ni,nij->nj", self.positions, slopes)]
        distance, index = nearest(points.features(), self._features, CARRIERS + 1)
        weights = np.square(1 - np.square(distance[:, :-1] / (distance[:, -1:] + 1e-9))) + 1e-9
        blended = _rows(weights / weights.sum(1, keepdims=True), index[:, :-1], len(affine)) @ affine.astype("f4")
        slopes = blended[:, :9].reshape(-1, 3, 3)
        return np.einsum("ni,nij->nj", points.positions, slopes) + blended[:, 9:], slopes

    @property
    def _features(self) -> np.ndarray:
        return Points(self.positions, self.facing).features()

    def _differences(self) -> np.ndarray:
        return self.moves[self.linked] - self.moves[:, None]


def _rows(values: np.ndarray, columns: np.ndarray, width: int) -> sparse.csr_array:
    starts = np.arange(len(values) + 1, dtype=np.int32) * values.shape[1]
    return sparse.csr_array((values.ravel(), columns.ravel().astype(np.int32), starts), (len(values), width))
