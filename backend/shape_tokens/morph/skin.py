"""One clean surface through two sets of samples that disagree.

It is a Poisson reconstruction whose level follows the samples, which keeps thin parts and open sheets.
"""

import numpy as np
from scipy import ndimage

from ..geometry.neighbours import group_sums
from .ends import Points
from .frames import unit
from .grid import Grid

FINEST_CELL, MOST_CELLS = 0.025, 800_000
COARSE, BLUR, PADDING = 2.5, 1.5, 0.3  # in cells
LEVEL_REACH = 0.9  # in coarse cells
THICKENING = 0.04  # off the level; it makes up for the blur, which would pinch thin joints off
RESCUE = 20.0  # a thin rod has little area, so it must pull this hard
SHEET = 0.45  # the support that a flat sheet with all the say gives
LARGEST_BUBBLE = 0.15  # of the area; anything larger is the inner wall of a shell


class Skin:
    """`marks` lie all over it, about a cell apart, and each stands for `mark_areas` square cells."""

    def __init__(self, positions: np.ndarray, areas: np.ndarray, says: np.ndarray, softness: float) -> None:
        """`areas` [n, 3] are normals, as long as the area that each sample stands for. `says` [n] weigh them.

        `softness`, up to 1, scales everything that blurs.
        """
        areas = areas * says[:, None]
        weights = np.linalg.norm(areas, axis=1)
        self.softness, self.bounds = softness, (positions.min(0), positions.max(0))
        volume = np.prod(self.bounds[1] - self.bounds[0] + 0.3)
        self.cell = float(max(FINEST_CELL, (volume / MOST_CELLS) ** (1 / 3), (2 * weights.mean()) ** 0.5))
        self.grid, self.coarse = grid, coarse = Grid(*self.bounds, self.cell), Grid(*self.bounds, COARSE * self.cell)
        positions = positions + PADDING * softness * self.cell * unit(areas)  # or a thin wall would cancel out

        inside = self._inside(positions, areas)
        depths = grid.read(inside[None], positions)[:, 0]
        # A rod is shallow beside the body that it joins, and would drown if the body set the level.
        level = coarse.average(positions, depths, weights * says**2 / (np.abs(depths) + 0.15), LEVEL_REACH)
        level -= softness**2 * (0.25 * level).clip(0, THICKENING)
        height = grid.resample(level, coarse)[0] - inside
        # Samples of the leading shape that are still left outside, as at a thin joint, draw the surface around them.
        outside = grid.read(height[None], positions)[:, 0].clip(0) * (4 * says - 2).clip(0, 1)
        height -= RESCUE * softness**2 * grid.density(positions, outside * weights / self.cell**2, BLUR)[0]
        self._field = np.stack([height, *np.gradient(height)])

        support = coarse.density(positions, weights / coarse.cell**2, 0.8) / SHEET
        self._mark(height < 0, np.vstack([support, coarse.average(positions, says, weights, 0.5)]))

    def project(self, positions: np.ndarray) -> Points:
        """One Newton step towards the surface."""
        found = self.grid.read(self._field, positions)
        slope = np.sqrt(np.einsum("ij,ij->i", found[:, 1:], found[:, 1:]))[:, None] + 1e-9
        normals = found[:, 1:] / slope
        return Points(positions - normals * (self.cell * (found[:, :1] / slope).clip(-1.5, 1.5)), normals)

    def _inside(self, positions: np.ndarray, areas: np.ndarray) -> np.ndarray:
        """The winding number: 0 outside, and 1 within both shapes."""
        grid = self.grid

        def solve(spectra: np.ndarray) -> np.ndarray:
            divergence = sum(wave * spectrum for wave, spectrum in zip(grid.waves, spectra, strict=True))
            return 1j * divergence * (grid.gaussian(BLUR * self.softness) / (grid.wave_squared + 1e-6))

        inside = grid.filter(grid.spread(positions, areas / self.cell**2), solve)
        return inside - np.median(inside[0])

    def _mark(self, inside: np.ndarray, evidence: np.ndarray) -> None:
        """Keep the parts of the level set that `evidence`, the support and the say on the coarse grid, bears out."""
        crossings = np.sum([np.diff(inside, 1, axis, inside.take([0], axis)) for axis in range(3)], 0, np.uint8)
        crossed = crossings > 0
        marks = self.project(self.grid.positions(crossed))
        areas = crossings[crossed] / np.abs(marks.normals).sum(1).clip(1)  # a slanted surface crosses more edges
        support, say = self.coarse.read(evidence, marks.positions).T
        crossed[crossed.nonzero()] = kept = support > 0.16  # the level set runs on past the border of a sheet
        marks, areas, say = marks.take(kept), areas[kept], say[kept]

        # What is left of a fading shape ends as loose flakes, and as bubbles within the other.
        labels, count = ndimage.label(crossed, np.ones((3, 3, 3)))
        piece = labels[crossed] - 1
        columns = np.c_[marks.positions, marks.normals, np.einsum("ij,ij->i", *marks), say]
        sizes = np.bincount(piece, areas, count)
        centres, facing, outwardness, says = np.hsplit(
            group_sums(piece, columns.T * areas, count) / sizes[:, None], [3, 6, 7]
        )
        bubble = (outwardness[:, 0] < (centres * facing).sum(1)) & (sizes < LARGEST_BUBBLE * sizes.sum())
        kept = ~(bubble | (says[:, 0] < 0.4))[piece]
        self.marks, self.mark_areas = marks.positions[kept], areas[kept]
