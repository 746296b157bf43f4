"""Puts points on a skin, and lets them flow from where they are crowded into its bare parts."""

import numpy as np

from ..geometry.neighbours import nearest
from ..progress import Progress
from .ends import Points
from .grid import Grid
from .skin import COARSE, Skin

ROUNDS = 5  # more would fill pinholes, but lengthen the points' ways
STEP = 1.5  # in cells; much more would overshoot


def spread_over(skin: Skin, positions: np.ndarray, progress: Progress) -> Points:
    count, area = len(positions), float(skin.mark_areas.sum())
    grid = Grid(*skin.bounds, skin.cell * max(COARSE, 3 * (area / count) ** 0.5))
    wanted = grid.density(skin.marks, skin.mark_areas / area, 0.8)
    floor, near = 0.01 * wanted.max(), skin.grid.spread(skin.marks, np.ones((len(skin.marks), 1)))
    jitter = 1.4 * skin.cell * (np.random.default_rng(0).random((count, 3), np.float32) - 0.5)  # the same in each frame

    def land(positions: np.ndarray) -> Points:
        """Points that are too far to be projected start from the nearest mark."""
        positions, far = positions.copy(), skin.grid.read(near, positions)[:, 0] < 0.05
        if far.any():
            positions[far] = skin.marks[nearest(positions[far], skin.marks)[1][:, 0]] + jitter[far]
        return skin.project(positions)

    points = land(positions)
    for done in range(ROUNDS):
        progress(done / ROUNDS)
        density = grid.density(points.positions, np.full(count, 1 / count, "f4"), 0.8)
        pressure = np.log((density + floor) / (wanted + floor))[0].clip(max=0.3)  # crowds do no harm
        flow = grid.read(np.stack(np.gradient(pressure)), points.positions) * (-STEP * grid.cell * skin.softness**2)
        flow -= points.normals * np.einsum("ij,ij->i", flow, points.normals)[:, None]
        points = skin.project(points.positions + flow)
    return skin.project(land(points.positions).positions)
