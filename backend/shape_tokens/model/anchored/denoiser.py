"""From a token's code and a noisy point in its cell to the point on the surface: `D = E[x_1 | y]`.

Everything here is in the token's own frame, with its scale as the unit of length.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from ..devices import fast_precision
from .config import AnchoredConfig
from .layers import Residual

START_SIGMA = 0.35  # the noise at which a token's seeds stand for its surface


class Expanded(NamedTuple):
    """What follows from the codes alone."""

    weights: Tensor  # [k, 4 + layers, width]: the token's own first layer, then a gate for each shared one
    seeds: Tensor  # [k, seeds, 3]
    seed_logits: Tensor  # [k, seeds], logarithms of shares that sum to 1


class Estimate(NamedTuple):
    points: Tensor  # [k, n, 3]
    normals: Tensor  # [k, n, 3], neither unit nor signed
    side: Tensor  # [k, n]: times its sign, a patch's normals all point out, or all in
    doubt: Tensor  # [k, n], the logarithm of the error to expect


class PatchDenoiser(nn.Module):
    def __init__(self, config: AnchoredConfig) -> None:
        super().__init__()
        width, wide = config.denoiser_width, config.token_width
        self.widen = nn.Linear(config.code + 1, wide)
        self.blocks = nn.Sequential(Residual(wide), Residual(wide))
        self.weights = nn.Linear(wide, (4 + config.denoiser_layers) * width)
        self.seeds = nn.Linear(wide, 4 * config.seeds)
        self.embed = nn.Linear(8, width)
        self.layers = nn.ModuleList(nn.Linear(width, width) for _ in range(config.denoiser_layers))
        self.out = nn.Linear(width, 11)
        # Untrained, a token is its flat patch, with seeds spread over it.
        with torch.no_grad():
            self.embed.weight *= 3
            self.out.weight *= 0.05
            self.out.bias.zero_()
            self.seeds.weight *= 0.2
            self.seeds.bias.normal_(0, 0.6)

    def expand(self, code: Tensor, relief: Tensor) -> Expanded:
        token = self.widen(torch.cat([code, relief.log()[:, None] / 3], -1))
        with fast_precision(code.device):
            token = self.blocks(token)
            weights = self.weights(token).unflatten(1, (4 + len(self.layers), -1))
        weights[:, 4:] += 1
        x, y, z, logits = self.seeds(token).chunk(4, -1)
        return Expanded(weights, torch.stack([x, y, z * relief[:, None]], -1), logits.log_softmax(-1))

    def forward(self, noisy: Tensor, sigma: Tensor, weights: Tensor, relief: Tensor) -> Estimate:
        """Points [k, n, 3] with noise levels [k, n], each row in the cell of one token."""
        x, y, z = noisy.unbind(-1)
        relief, clock, one = relief[:, None], sigma.log() + 2, torch.ones_like(x)
        height = z * relief / (relief**2 + sigma**2)  # in reliefs, as far as the noise lets one tell
        shared = torch.stack([x, y, z, height, clock / 2, clock.tanh(), sigma, (x * x + y * y) / 3], -1)
        with fast_precision(noisy.device):
            hidden = torch.baddbmm(self.embed(shared), torch.stack([x, y, height, one], -1), weights[:, :4])
            for layer, gate in zip(self.layers, weights[:, 4:, None].unbind(1), strict=True):
                hidden = torch.addcmul(hidden, layer(silu(hidden)), gate)  # [k, n, width]
            out = self.out(silu(hidden))
        # Outputs are departures from the flat patch, in proportion to its relief: bfloat16 never holds a position.
        out = out.movedim(-1, 0).float().contiguous().clamp(-10, 10)  # [11, k, n]
        move, tilt = out[:3] * (relief / 2) + out[3:6] * (sigma * relief.sqrt()), out[6:9] * (2 * relief)
        points = torch.stack([x + move[0], y + move[1], move[2]], -1)
        return Estimate(points, torch.stack([tilt[0], tilt[1], 1 + tilt[2]], -1), 4 * out[9] + 2, 4 * out[10] - 4)
