"""Values on a regular grid: spread there from points, filtered by Fourier transform, and read back at points."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import torch
from scipy import fft, sparse
from torch.nn.functional import grid_sample

MARGIN = 5  # cells


class Grid:
    def __init__(self, low: np.ndarray, high: np.ndarray, cell: float) -> None:
        self.cell, self.low = cell, (low - MARGIN * cell).astype("f4")
        x, y, z = self.shape = tuple(fft.next_fast_len(int(side / cell) + 2 * MARGIN + 2, True) for side in high - low)
        self._last = np.array(self.shape, "f4") - 1
        waves = np.meshgrid(fft.fftfreq(x), fft.fftfreq(y), fft.rfftfreq(z), indexing="ij", sparse=True)
        self.waves = [(2 * np.pi * wave).astype("f4") for wave in waves]  # radians a cell, along each axis
        self.wave_squared = self.waves[0] ** 2 + self.waves[1] ** 2 + self.waves[2] ** 2

    def positions(self, chosen: np.ndarray) -> np.ndarray:
        return self.low + self.cell * np.argwhere(chosen).astype("f4")

    def spread(self, positions: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Share `values` [n, c] among the corners around each position: [c, x, y, z]."""
        place = ((positions - self.low) / self.cell).clip(0, self._last - 1e-3).T
        corner = place.astype(np.int32)
        x, y, z = (np.stack([1 - part, part]) for part in place - corner.astype("f4"))
        weights = (x[:, None, None] * y[:, None] * z).reshape(8, -1).T
        strides = np.array([self.shape[1] * self.shape[2], self.shape[2], 1], np.int32)
        cells = (strides @ corner)[:, None] + np.array(list(np.ndindex(2, 2, 2)), np.int32) @ strides
        starts = 8 * np.arange(len(positions) + 1, dtype=np.int32)
        matrix = sparse.csc_array((weights.ravel(), cells.ravel(), starts), (np.prod(self.shape), len(positions)))
        return (matrix @ values.astype("f4")).T.reshape(-1, *self.shape)

    def read(self, values: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Interpolate `values` [c, x, y, z]: [n, c]."""
        place = ((positions - self.low) * (2 / (self.cell * self._last)) - 1)[:, ::-1].astype("f4")
        volume, probes = torch.from_numpy(values)[None], torch.from_numpy(place)[None, None, None]
        return grid_sample(volume, probes, padding_mode="border", align_corners=True)[0, :, 0, 0].numpy().T

    def resample(self, values: np.ndarray, source: Grid) -> np.ndarray:
        """Interpolate `values` [c, x, y, z] of the grid `source` at this one's corners, an axis at a time."""
        for axis, (low, count) in enumerate(zip(self.low, self.shape, strict=True)):
            place = (low + self.cell * np.arange(count) - source.low[axis]) / source.cell
            hats = (1 - np.abs(place - np.arange(source.shape[axis])[:, None])).clip(0)
            values = np.tensordot(values, hats.astype("f4"), (1, 0))
        return values

    def filter(self, values: np.ndarray, response: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        return fft.irfftn(response(fft.rfftn(values, axes=(-3, -2, -1))), self.shape, axes=(-3, -2, -1))

    def blur(self, values: np.ndarray, response: np.ndarray) -> np.ndarray:
        return self.filter(values, lambda spectra: spectra * response)

    def gaussian(self, cells: float) -> np.ndarray:
        return np.exp(self.wave_squared * (-(cells**2) / 2))

    def density(self, positions: np.ndarray, weights: np.ndarray, cells: float) -> np.ndarray:
        """[1, x, y, z], blurred over so many cells."""
        return self.blur(self.spread(positions, weights[:, None]), self.gaussian(cells)).clip(0)

    def average(self, positions: np.ndarray, values: np.ndarray, weights: np.ndarray, cells: float) -> np.ndarray:
        """The mean of the `values` [n] nearby, [1, x, y, z]. Far from them all, it is their overall mean."""
        response = (1 + self.wave_squared * (cells**2 / 2)) ** -3
        total, weight = self.blur(self.spread(positions, np.c_[values * weights, weights]), response)
        least = 1e-3 * weight.max()
        return ((total + least * total.sum() / weight.sum()) / (weight.clip(0) + least))[None]
