"""The frames between two unlike surfaces of unit size, each of which is deformed towards the other."""

from functools import cached_property

import numpy as np

from ..geometry.neighbours import nearest
from ..progress import Progress, stages
from .ends import Points
from .frames import lerp, unit
from .matching import match
from .nets import Net
from .pairing import pair_up
from .skin import Skin
from .spreading import spread_over

FACING = 0.1  # the distance that a difference in normal counts as, when points are paired
SCATTER = 0.2  # of the gap between partners; it closes the cracks where neighbours part ways
HANDOVER, LINGERING = 2.7, 3.2
HARMLESS_GAP = 0.012  # between partners, beyond that of sampling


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
        square = normals[:, :1] * np.cross(y, z) + normals[:, 1:2] * np.cross(z, x) + normals[:, 2:] * np.cross(x, y)
        return linear, square


class Crossing:
    """Takes the points `start` to the points `end`. The shapes between depend on `samples` and `landmarks` alone."""

    def __init__(
        self, samples: list[Points], landmarks: np.ndarray, start: Points, end: Points, seed: int, progress: Progress
    ) -> None:
        matching, probing, pairing = stages(progress, 50_000, 40_000, len(start.positions))
        nets, rng = match(samples[0], samples[1], landmarks, matching), np.random.default_rng(seed)
        self.sides = first, second = list(map(Warp.on, nets, samples))
        self.sides[1] = second.take(_partners(first, second, rng, probing))
        self.sample_areas = [side.area_each() for side in samples]
        self.gaps, self.lingering = _gaps(*self.sides), _lingering(*self.sides)

        pairing(0)
        self.forth, back = map(Warp.on, nets, (start, end))
        self.partners = _partners(self.forth, back, rng, pairing)
        self.back = back.take(self.partners)

    def at(self, time: float, progress: Progress) -> Points:
        # Parts that only one shape has are ragged while the other has nearly as much say, so the say changes hands
        # quickly. The warps slow down meanwhile, which keeps the pace even.
        share = time**HANDOVER / (time**HANDOVER + (1 - time) ** HANDOVER)
        part = float(np.interp(time, [0, 3 / 8, 5 / 8, 1], [0, (3 + self.lingering) / 8, (5 - self.lingering) / 8, 1]))
        # Partners that miss each other along the surface still blend to a point on it, to first order.
        positions = lerp(self.forth.positions(part), self.back.positions(1 - part), part)
        normals = unit(lerp(unit(self.forth.areas(part)), unit(self.back.areas(1 - part)), part))

        # Where they are far apart the blend would tear, so the skin takes over. Elsewhere, it would only blur.
        places = np.vstack([self.sides[0].positions(part), self.sides[1].positions(1 - part)])
        skin = self._skin(places, part, share)
        gaps = skin.coarse.average(places, np.tile(self.gaps, 2), np.ones(len(places)), 1.5)
        gaps = skin.coarse.read(gaps, positions)
        need = (2 * gaps / (HARMLESS_GAP + 1.5 * max(self.sample_areas) ** 0.5) - 2).clip(0, 1)
        if not need.any() or not len(skin.marks):
            return Points(positions, normals)
        noise = np.random.default_rng(0).standard_normal(positions.shape, np.float32)  # the same in every frame
        scatter = np.cross(normals, noise) * (SCATTER * part * (1 - part) * gaps.clip(0, 0.3))
        return Points(positions, normals).towards(spread_over(skin, positions + scatter, progress), need)

    def _skin(self, places: np.ndarray, part: float, share: float) -> Skin:
        (first, second), (first_area, second_area) = self.sides, self.sample_areas
        areas = np.vstack([first_area * first.areas(part), second_area * second.areas(1 - part)])
        says = np.array([1 - share, share], "f4").repeat(len(first.moves))
        return Skin(places, areas, says, softness=(4 * part * (1 - part)) ** 0.85)


def _partners(forth: Warp, back: Warp, rng: np.random.Generator, progress: Progress) -> np.ndarray:
    """Partners start, end and face alike."""
    one = np.hstack([forth.positions(0), forth.positions(1), FACING * forth.points.normals])
    other = np.hstack([back.positions(1), back.positions(0), FACING * back.points.normals])
    return pair_up(one, other, rng, progress)


def _gaps(forth: Warp, back: Warp) -> np.ndarray:
    """How far partners are from taking the same way."""
    apart = np.c_[forth.positions(0) - back.positions(1), forth.positions(1) - back.positions(0)] / 2**0.5
    return np.linalg.norm(np.c_[apart, FACING * (unit(forth.areas(0.5)) - unit(back.areas(0.5)))], axis=1)


def _lingering(first: Warp, second: Warp) -> float:
    """The share of their speed that the warps lose in the handover. It grows with what they leave to it."""
    one, other = first.positions(0.5), second.positions(0.5)
    left = nearest(one[:4000], other)[0].mean() + nearest(other[:4000], one)[0].mean()
    travel = np.linalg.norm(first.moves, axis=1).mean() + np.linalg.norm(second.moves, axis=1).mean()
    return float(min(LINGERING * left / (travel + 1e-9), 0.5))
