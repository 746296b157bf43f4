"""A stop's surface as the matching sees it: placed, centred, and of unit size."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from ..geometry.sampling import GOLDEN
from ..geometry.shapes import Cloud
from ..geometry.spacing import area_per_point
from ..options import EncodeOptions
from ..progress import Progress, silent
from ..tokens import Tokens
from .frames import lerp, unit
from .stops import Stop

if TYPE_CHECKING:
    from ..operations import Model

SAMPLES = 40_000  # stand for a shape, so that a morph's surfaces do not depend on how many points it has
MOST_SPARE = 4  # times the points that are wanted, to choose from under an uneven scale


class Points(NamedTuple):
    """Single precision, which is enough at unit size."""

    positions: np.ndarray  # [n, 3]
    normals: np.ndarray  # [n, 3], unit

    def take(self, index: np.ndarray | slice) -> Points:
        return Points(self.positions[index], self.normals[index])

    def mapped(self, matrix: np.ndarray) -> Points:
        return Points(self.positions @ matrix.T.astype("f4"), unit(self.normals @ np.linalg.inv(matrix).astype("f4")))

    def towards(self, other: Points, part: float | np.ndarray) -> Points:
        """Opposite normals would cancel, so the farther end's are turned to agree with the nearer one's."""
        agree = np.copysign(np.float32(1), np.einsum("ij,ij->i", self.normals, other.normals))[:, None]
        normals = lerp(self.normals, agree * other.normals, part) * np.where(part < 0.5, np.float32(1), agree)
        return Points(lerp(self.positions, other.positions, part), unit(normals))

    def facing(self, side: int) -> Points:
        return Points(self.positions, side * self.normals)

    def features(self) -> np.ndarray:
        """[n, 6], in which the two sides of a thin part are far apart."""
        return np.hstack([self.positions, 0.12 * self.normals])

    def area_each(self) -> float:
        return area_per_point(self.positions)


class End:
    """Unit size is a root mean square distance of 1 from the centroid. Every length in this package is in it."""

    def __init__(self, model: Model, stop: Stop, up: str, seed: int) -> None:
        self.model, self.stop, self.up, self.seed = model, stop, up, seed
        self.linear = stop.transform[:3, :3]

    def draw(self, count: int, progress: Progress = silent) -> Cloud:
        """Points in the morph's coordinates, even by area there, in random order."""
        spare = min(np.linalg.cond(self.linear), MOST_SPARE)
        cloud = self.model.decode(self.stop.tokens, points=round(spare * count), seed=self.seed, progress=progress)
        normals = cloud.normals @ np.linalg.inv(self.linear)  # as long as the area there has grown
        ranks = (GOLDEN * np.arange(len(cloud)) % 1) / np.linalg.norm(normals, axis=1)  # random ones would leave gaps
        kept = np.random.default_rng(self.seed).permutation(np.sort(ranks.argsort()[:count]))
        return Cloud(self.stop.to_morph(cloud.points[kept]), unit(normals[kept]), exact=True, up=self.up)

    def tokens(self, progress: Progress = silent) -> Tokens:
        """In the morph's coordinates. They are encoded again only if the stop turns, stretches or stands them anew."""
        tokens, scale = self.stop.tokens, self.linear[0, 0]
        if scale > 0 and np.allclose(self.linear / scale, np.eye(3), atol=1e-6) and self.stop.up in (None, tokens.up):
            return replace(tokens, origin=self.stop.to_morph(tokens.origin), scale=float(tokens.scale * scale))
        cloud = self.draw(EncodeOptions(tokens=len(tokens)).samples, progress)
        return self.model.encode(cloud, tokens=len(tokens), seed=self.seed)

    def project(self, positions: np.ndarray) -> Points:
        """Where positions near the surface land on it."""
        tokens = self.stop.tokens
        own = (self.stop.from_morph(self.centre + self.size * positions.astype(float)) - tokens.origin) / tokens.scale
        landed, normals = self.model.surface(tokens).project(own)
        landed = self.stop.to_morph(tokens.origin + tokens.scale * landed.astype(float))
        return self.to_unit(Cloud(landed, unit(normals @ np.linalg.inv(self.linear))))

    def snap(self, points: np.ndarray) -> np.ndarray:
        """The nearest sample to each of some points in the morph's coordinates."""
        return self.samples.positions[cdist(points - self.centre, self.size * self.samples.positions).argmin(1)]

    def to_unit(self, cloud: Cloud) -> Points:
        return Points(((cloud.points - self.centre) / self.size).astype("f4"), np.asarray(cloud.normals))

    @cached_property
    def samples(self) -> Points:
        return self.to_unit(self._samples)

    @cached_property
    def centre(self) -> np.ndarray:
        return self._samples.points.mean(0)

    @cached_property
    def size(self) -> float:
        return float(np.sqrt(self._samples.points.var(0).sum()))

    @cached_property
    def _samples(self) -> Cloud:
        return self.draw(SAMPLES)
