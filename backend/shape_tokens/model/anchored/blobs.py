"""Under much noise a patch cannot be told from a Gaussian, and the flow has a closed form."""

import math

import numpy as np
import torch
from torch import Tensor

from ...geometry.neighbours import group_sums, nearest

NEAREST = 24


class Blobs:
    """A mixture of round Gaussians, with `centres` [k, 3], `variances` [k] and weights in proportion to `shares`."""

    def __init__(self, centres: Tensor, variances: Tensor, shares: Tensor) -> None:
        self.centres, self.variances, self.shares = centres, variances, shares / shares.sum()

    def denoise(self, y: Tensor, sigma: float) -> Tensor:
        logits, offsets, variances = self._merged(sigma)._terms(y, sigma)
        return y - ((logits.softmax(1) * sigma**2 / variances)[:, None] @ offsets)[:, 0]

    def log_density(self, y: Tensor, sigma: float) -> Tensor:
        return self._terms(y, sigma)[0].logsumexp(1)

    def _terms(self, y: Tensor, sigma: float) -> tuple[Tensor, Tensor, Tensor]:
        centres, variances = self.centres, self.variances + sigma**2
        peaks = self.shares.log() - 1.5 * (2 * math.pi * variances).log()
        if len(centres) > NEAREST:
            index = nearest(y.detach().cpu().numpy(), centres.cpu().numpy(), NEAREST)[1]
            near = torch.from_numpy(index).to(y.device).clamp(max=len(centres) - 1)
            centres = centres.index_select(0, near.flatten()).view(*near.shape, 3)
            variances, peaks = variances.take(near), peaks.take(near)
        offsets = y[:, None] - centres
        return peaks - torch.linalg.vector_norm(offsets, dim=-1) ** 2 / (2 * variances), offsets, variances

    def _merged(self, sigma: float) -> "Blobs":
        """Join the Gaussians that the noise blurs together, so that the nearest few still hold all the weight."""
        centres, variances, shares = (
            part.cpu().double().numpy() for part in (self.centres, self.variances, self.shares)
        )
        voxel = np.floor(centres / (1.5 * sigma)) @ [1, 2**17, 2**34]
        group = np.unique(voxel, return_inverse=True)[1]
        columns = np.vstack([centres.T, variances + (centres**2).mean(1), np.ones_like(shares)])
        sums = group_sums(group, shares * columns, group.max() + 1)
        means = sums / sums[:, 4:]
        parts = means[:, :3], (means[:, 3] - (means[:, :3] ** 2).mean(1)).clip(0), sums[:, 4]
        return Blobs(*(torch.from_numpy(part).float().to(self.centres.device) for part in parts))
