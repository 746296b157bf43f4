"""The frames between two unlike surfaces of unit size, each of which is deformed towards the other."""

from functools import cached_property

import numpy as np

from ..progress import Progress, stages
from .ends import Points
from .frames import lerp, unit
from .matching import match
from .nets import Net
from .pairing import pair_up
from .skin import Skin

FACING = 0.1  # the distance that a difference in normal counts as, when points are paired
HARMLESS_GAP = 0.03  # between partners, beyond that of sampling


class Warp:
    """Points of one surface on their straight way to the other."""

    def __init__(self, points: Points, moves: np.ndarray, slopes: np.ndarray) -> None:
        self.points, self.moves, self.slopes = points, moves, slopes

    @classmethod
    def on(cls, net: Net, points: Points) -> "Warp":
        return cls(points, *net.carry(points))

    def take(self, index: np.ndarray) -> "Warp":
        return Warp(self.points.take(index), self.moves[index], self.slopes[index])

    def positions(self, part: float) -> np.ndarray:
        return self.points.positions + part * self.moves

    def areas(self, part: float) -> np.ndarray:
        """Normals, as long as the area around each point has grown."""
        linear, square = self._area_terms
        return self.points.normals + part * linear + part**2 * square

    @cached_property
    def _area_terms(self) -> tuple[np.ndarray, np.ndarray]:
        """The cofactors of `identity + part * slopes`, applied to the normals, are a quadratic in `part`."""
        normals, (x, y, z) = self.points.normals, self.slopes.swapaxes(0, 1)
        linear = np.einsum("nii->n", self.slopes)[:, None] * normals - np.einsum("nij,nj->ni", self.slopes, normals)
        return linear, normals[:, :1] * np.cross(y, z) + normals[:, 1:2] * np.cross(z, x) + normals[:, 2:] * np.cross(
            x, y
        )


class Crossing:
    """Takes the points `start` to the points `end`. The shapes between depend on `samples` and `landmarks` alone."""

    def __init__(
        self, samples: list[Points], landmarks: np.ndarray, start: Points, end: Points, seed: int, progress: Progress
    ) -> None:
        matching, pairing = stages(progress, 50_000, len(start.positions))
        nets = match(samples[0], samples[1], landmarks, matching)
        self.sides = [(Warp.on(net, side), side.area_each()) for net, side in zip(nets, samples, strict=True)]
        self.forth, back = Warp.on(nets[0], start), Warp.on(nets[1], end)
        paths = [
            np.hstack([warp.positions(part), warp.positions(1 - part), FACING * warp.points.normals])
            for warp, part in ((self.forth, 0), (back, 1))
        ]
        self.partners = pair_up(paths[0], paths[1], np.random.default_rng(seed), pairing)
        self.back = back.take(self.partners)
        self.gaps = np.linalg.norm((paths[0] - paths[1][self.partners])[:, :6], axis=1) / 2**0.5
        area = max(len(side.moves) * each for side, each in self.sides)
        self.harmless = HARMLESS_GAP + 1.5 * (area / len(self.gaps)) ** 0.5

    def at(self, part: float, progress: Progress) -> Points:
        # Partners that miss each other along the surface still blend to a point on it, to first order.
        positions = lerp(self.forth.positions(part), self.back.positions(1 - part), part)
        normals = lerp(unit(self.forth.areas(part)), unit(self.back.areas(1 - part)), part)
        # Where they are far apart the blend would tear, so the skin takes over. Elsewhere, it would only blur.
        skin = self._skin(part)
        gaps = skin.coarse.average(positions, self.gaps, np.ones_like(self.gaps), 1.5)
        need = _smoothstep(2 * (skin.coarse.read(gaps, positions) / self.harmless - 1))
        if not need.any() or not len(skin.marks):
            return Points(positions, unit(normals))
        laid = skin.lay(positions, progress)
        return Points(lerp(positions, laid.positions, need), unit(lerp(normals, laid.normals, need)))

    def _skin(self, part: float) -> Skin:
        (first, first_area), (second, second_area) = self.sides
        share = float(_smoothstep(np.array(part)))
        areas = [(1 - share) * first_area * first.areas(part), share * second_area * second.areas(1 - part)]
        positions = [first.positions(part), second.positions(1 - part)]
        return Skin(np.vstack(positions), np.vstack(areas), softness=2 * (part * (1 - part)) ** 0.5)


def _smoothstep(values: np.ndarray) -> np.ndarray:
    values = values.clip(0, 1)
    return values * values * (3 - 2 * values)
