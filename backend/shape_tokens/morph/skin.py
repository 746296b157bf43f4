"""One clean surface through samples that disagree, and points laid evenly on it.

It is a Poisson reconstruction whose level follows the samples, which keeps thin parts and open sheets.
"""

import numpy as np

from ..geometry.neighbours import nearest
from ..progress import Progress
from .ends import Points
from .frames import unit
from .grid import Grid

FINEST_CELL, MOST_CELLS = 0.025, 800_000
COARSE = 2.5  # this and the next two are in cells
BLUR, PADDING = 1.2, 0.3
THICKENING = 0.15  # of the level; it makes up for the blur, which would pinch thin joints off
SPREADING_ROUNDS = 6


class Skin:
    def __init__(self, positions: np.ndarray, areas: np.ndarray, softness: float) -> None:
        """`areas` [n, 3] are normals, as long as the area that each sample stands for. `softness` is up to 1."""
        weights = np.linalg.norm(areas, axis=1)
        self.softness, self.bounds = softness, (positions.min(0), positions.max(0))
        volume = np.prod(self.bounds[1] - self.bounds[0] + 0.3)
        cell = float(max(FINEST_CELL, (volume / MOST_CELLS) ** (1 / 3), (2 * weights.mean()) ** 0.5))
        self.grid, self.coarse = grid, coarse = Grid(*self.bounds, cell), Grid(*self.bounds, COARSE * cell)
        positions = positions + PADDING * softness * cell * unit(areas)  # a wall of no thickness would cancel out

        def solve(spectra: np.ndarray) -> np.ndarray:
            divergence = sum(wave * spectrum for wave, spectrum in zip(grid.waves, spectra, strict=True))
            return 1j * divergence * (grid.gaussian(BLUR * softness) / (grid.wave_squared + 1e-6))

        inside = grid.filter(grid.spread(positions, areas / cell**2), solve)
        level = coarse.average(positions, grid.read(inside[None], positions)[:, 0], weights, 1.2)
        height = (1 - THICKENING * softness**2) * grid.resample(level, coarse)[0] - inside
        self.field = np.stack([height, *np.gradient(height)])

        # The level set runs on past the border of a sheet, where no sample bears it out.
        below = height < 0
        crossing = np.zeros_like(below)
        for axis in range(3):
            crossing |= np.diff(below, axis=axis, prepend=below.take([0], axis))
        marks = self.project(grid.positions(crossing)).positions
        support = coarse.read(coarse.density(positions, weights / coarse.cell**2, 0.8), marks)[:, 0]
        self.marks = marks[support >= min(0.12, support.max(initial=0))]

    def project(self, positions: np.ndarray) -> Points:
        """One Newton step towards the surface."""
        found = self.grid.read(self.field, positions)
        slope = np.sqrt(np.einsum("ij,ij->i", found[:, 1:], found[:, 1:]))[:, None] + 1e-9
        normals = found[:, 1:] / slope
        return Points(positions - normals * (self.grid.cell * (found[:, :1] / slope).clip(-1.5, 1.5)), normals)

    def lay(self, positions: np.ndarray, progress: Progress) -> Points:
        """Put points on the surface, and let them flow from where they are crowded into its bare parts."""
        points = self.project(self._capture(positions))
        cell = self.grid.cell * max(COARSE, 3 * (len(self.marks) / 1.5 / len(positions)) ** 0.5)
        grid, each = Grid(*self.bounds, cell), np.full(len(positions), 1 / len(positions), "f4")
        wanted = grid.density(self.marks, np.full(len(self.marks), 1 / len(self.marks)), 0.8)
        floor = 0.05 * wanted.max()
        for done in range(SPREADING_ROUNDS):
            progress(done / SPREADING_ROUNDS)
            pressure = np.log((grid.density(points.positions, each, 0.8) + floor) / (wanted + floor))[0].clip(max=0.3)
            flow = grid.read(np.stack(np.gradient(pressure)), points.positions) * (-1.8 * cell * self.softness**2)
            flow -= points.normals * np.einsum("ij,ij->i", flow, points.normals)[:, None]
            points = self.project(points.positions + flow)
        return self.project(self.project(self._capture(points.positions)).positions)

    def _capture(self, positions: np.ndarray) -> np.ndarray:
        """Bring points that are too far for `project` to the surface."""
        near = self.grid.spread(self.marks, np.ones((len(self.marks), 1)))
        far = np.flatnonzero(self.grid.read(near, positions)[:, 0] < 0.05)
        positions = positions.copy()
        if len(far):
            marks = self.marks[nearest(positions[far], self.marks)[1][:, 0]]
            positions[far] = marks + 0.5 * self.grid.cell * unit(positions[far] - marks)
        return positions
