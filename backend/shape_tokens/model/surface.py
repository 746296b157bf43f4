"""The operations on any model's flow, in unit coordinates and numpy arrays, a chunk at a time."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ..flow.derivatives import log_likelihood, zero_shot_normals
from ..flow.path import slope_of
from ..flow.solver import geometric_grid, heun
from ..progress import Progress, silent, stage
from .base import Field

NOISE_SIGMA = 8.0  # in diagonals: here the shape is lost in its noise
SIGMA_RATIO = 1.5  # between successive noise levels, when the flow is solved from end to end
ChunkTask = Callable[[Tensor, Progress], Tensor]


class Surface:
    def __init__(self, field: Field, device: torch.device) -> None:
        self.field, self.device = field, device
        self.gradient_chunk = min(field.chunk, field.gradient_chunk)

    def sample(
        self, count: int, steps: int, seed: int, progress: Progress, by_detail: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Points as float64, ready to be scaled in place, and their normals."""
        generator = torch.Generator(self.device).manual_seed(int(seed))
        points, normals = np.empty((count, 3)), np.empty((count, 3), np.float32)
        chunks = -(-count // self.field.chunk)
        for chunk in range(chunks):
            start, end = count * chunk // chunks, count * (chunk + 1) // chunks
            report = stage(progress, start / count, end / count)
            drawn, known = self.field.sample(end - start, steps, generator, report, by_detail)
            points[start:end] = drawn.cpu().numpy()
            normals[start:end] = self.zero_shot_normals(points[start:end]) if known is None else known.cpu().numpy()
            progress(end / count)
        return points, normals

    def project(self, points: np.ndarray, close: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """See `Field.project`."""
        chunk = self.field.chunk if self.field.oriented else self.gradient_chunk
        both = self._map(lambda x, _: torch.cat(self.field.project(x, close), 1), points, chunk, silent)
        return both[:, :3], both[:, 3:]

    def zero_shot_normals(self, points: np.ndarray, progress: Progress = silent) -> np.ndarray:
        normals = partial(zero_shot_normals, self.field.denoise, sigma=self.field.surface_sigma)
        return self._map(lambda x, _: normals(x), points, self.gradient_chunk, progress)

    def log_likelihood(self, points: np.ndarray, progress: Progress) -> np.ndarray:
        slope, grid = slope_of(self.field.denoise), self._grid(self.field.known_sigma, self.field.likelihood_ratio)
        density = partial(log_likelihood, slope, sigmas=grid, log_density_at_end=self.field.log_density)
        return self._map(lambda x, report: density(x, progress=report), points, self.gradient_chunk, progress)

    def to_uvw(self, points: np.ndarray, progress: Progress) -> np.ndarray:
        """Run the flow back to the noise that each point came from, and map it to the unit cube by its CDF."""
        slope, grid = slope_of(self.field.denoise), self._grid(NOISE_SIGMA)

        def backwards(x: Tensor, report: Progress) -> Tensor:
            return (1 + (heun(slope, x, grid, report, reuse=True) / (NOISE_SIGMA * 2**0.5)).erf()) / 2

        return self._map(backwards, points, self.field.chunk, progress)

    def from_uvw(self, uvw: np.ndarray, progress: Progress) -> np.ndarray:
        slope, grid = slope_of(self.field.denoise), self._grid(NOISE_SIGMA)[::-1]

        def forwards(uvw: Tensor, report: Progress) -> Tensor:
            noise = (2 * uvw.clamp(1e-7, 1 - 1e-7) - 1).erfinv() * 2**0.5
            return self.field.denoise(heun(slope, noise * NOISE_SIGMA, grid, report), grid[-1])

        return self._map(forwards, uvw, self.field.chunk, progress)

    def _grid(self, end: float, ratio: float = SIGMA_RATIO) -> list[float]:
        start = self.field.surface_sigma
        self.field.prepare(grid := geometric_grid(start, end, int(np.log(end / start) / np.log(ratio)) + 1))
        return grid

    def _map(self, function: ChunkTask, points: np.ndarray, chunk: int, progress: Progress) -> np.ndarray:
        parts = []
        for start in range(0, len(points), chunk):
            report = stage(progress, start / len(points), min((start + chunk) / len(points), 1))
            x = torch.tensor(points[start : start + chunk], dtype=torch.float32, device=self.device)
            parts.append(function(x, report).cpu().numpy())
            report(1)
        return np.concatenate(parts)
