"""The flow of one set of anchored tokens. A point answers to the token whose anchor is nearest."""

from functools import cached_property

import torch
from torch import Tensor

from ...flow.path import slope_of
from ...flow.solver import geometric_grid, heun
from ...geometry.neighbours import nearest
from ...progress import Progress, stages
from ..base import Field
from .blobs import Blobs
from .cells import Cells, LocalDenoiser
from .denoiser import START_SIGMA, Estimate, PatchDenoiser
from .rows import Rows

STEPS = 1
END_SIGMA = 0.08  # this and the other noise levels are in each token's own scale
LANDING_SIGMA = 0.3
LEAST_SIGMA = 0.02
HANDOVER = (0.5, 1.2)  # from the network to plain Gaussians
NEIGHBOURS = 16
REDRAWN_SHARE = 0.04  # more lowers the error, but leaves holes that show in a dense cloud


def _land(denoise: LocalDenoiser, y: Tensor) -> Estimate:
    """The last step, onto the middle of the surface.

    A token that is unsure of its surface, as on a noisy scan, takes a nearly clean point at its word, and the flow ends
    in a thick shell. Told of more noise, it trusts its code instead; only the move along the normal is kept from that.
    """
    firm = denoise(y, LANDING_SIGMA)
    across = ((firm.points - y) * firm.normals).sum(-1) / (firm.normals.square().sum(-1) + 1e-6)
    return denoise(y + across[..., None] * firm.normals, END_SIGMA)


class AnchoredField(Field):
    oriented = True

    def __init__(self, denoiser: PatchDenoiser, rows: Rows) -> None:
        self.rows, self.cells = rows, Cells(denoiser, rows)
        self.chunk = 1 << 17 if rows.anchors.is_cpu else 1 << 20
        typical = float(rows.scales.median())
        self.surface_sigma, self.known_sigma = 0.08 * typical, HANDOVER[1] * typical

    def sample(self, count: int, steps: int, generator: torch.Generator, progress: Progress) -> tuple[Tensor, Tensor]:
        grid = geometric_grid(START_SIGMA, END_SIGMA, steps or STEPS)

        def flow(denoise: LocalDenoiser, y: Tensor, scale: Tensor, report: Progress) -> Estimate:
            return _land(denoise, heun(slope_of(lambda y, sigma: denoise(y, sigma).points), y, grid, report))

        first, second = stages(progress, 1, REDRAWN_SHARE)
        seed = self._choose_seeds(count, generator)
        drawn = self.cells.run(flow, *self._start(seed, generator), first)
        # The most doubtful points are drawn again from the same seeds, so no part of the shape loses any.
        if redrawn := int(count * REDRAWN_SHARE):
            doubt, worst = drawn.doubt.topk(redrawn, sorted=False)
            again = self.cells.run(flow, *self._start(seed[worst], generator), second)
            better = again.doubt < doubt
            drawn.points[worst[better]], drawn.normals[worst[better]] = again.points[better], again.normals[better]
        return drawn.points, drawn.normals

    def project(self, points: Tensor) -> tuple[Tensor, Tensor]:
        return self.cells.run(lambda denoise, y, scale, _: _land(denoise, y), points, self._owner(points))[:2]

    def ask(self, points: Tensor, tokens: Tensor) -> Estimate:
        """What each of `tokens` [n] makes of a point near its surface."""
        return self.cells.run(lambda denoise, y, scale, _: denoise(y, END_SIGMA), points, tokens)

    def denoise(self, y: Tensor, sigma: float) -> Tensor:
        low, high = HANDOVER
        if sigma >= high * self.rows.scales.max():
            return self._blobs.denoise(y, sigma)
        owner = self._owner(y)
        trust = ((high - sigma / self.rows.scales[owner, None]) / (high - low)).clamp(0, 1)
        coarse = y if trust.min() == 1 else self._blobs.denoise(y, sigma)
        if trust.max() == 0:
            return coarse
        fine = self.cells.run(
            lambda denoise, y, scale, _: denoise(y, (sigma / scale).clamp(LEAST_SIGMA, high)), y, owner
        )
        return torch.lerp(coarse, fine.points, trust)

    def log_density(self, y: Tensor) -> Tensor:
        return self._blobs.log_density(y, self.known_sigma)

    def _choose_seeds(self, count: int, generator: torch.Generator) -> Tensor:
        """Systematic sampling: every seed gets its share of the points, to within one."""
        ends = self._seed_ends
        offset = torch.rand((), generator=generator, device=generator.device).item()
        below = (ends * (count / ends[-1]) + offset).long().clamp(max=count)
        below[-1] = count
        return torch.repeat_interleave(below.diff(prepend=below.new_zeros(1)).to(generator.device))

    def _start(self, seed: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Points around `seed`, and their cells: each is its seed's token or a neighbour of that one."""
        token = seed // self.cells.expanded.seeds.shape[1]
        noise = torch.randn(len(seed), 3, generator=generator, device=seed.device)
        y = self._seeds.index_select(0, seed) + noise * (START_SIGMA * self.rows.scales.index_select(0, token))[:, None]
        neighbours, planes = self._neighbours
        offset = y - self.rows.anchors.index_select(0, token)
        # For each neighbour, how far the point is past the plane half-way to it.
        reach = torch.nn.functional.embedding_bag(
            4 * token[:, None] + torch.arange(4, device=y.device),
            planes,
            per_sample_weights=torch.cat([offset, offset.new_ones(len(y), 1)], 1),
            mode="sum",
        )
        return y, neighbours.index_select(0, token * NEIGHBOURS + reach.max(1).indices)

    def _owner(self, y: Tensor) -> Tensor:
        index = nearest(y.detach().cpu().numpy(), self.rows.anchors.cpu().numpy())[1][:, 0]
        return torch.from_numpy(index).to(y.device).clamp(max=len(self.rows.anchors) - 1)

    @cached_property
    def _seeds(self) -> Tensor:
        rows = self.rows
        axes = rows.frames.mT * rows.scales[:, None, None]
        return torch.baddbmm(rows.anchors[:, None], self.cells.expanded.seeds, axes).flatten(0, 1)

    @cached_property
    def _seed_ends(self) -> Tensor:
        shares = self.cells.expanded.seed_logits.exp() * self.rows.shares[:, None]
        return shares.flatten().cpu().double().cumsum(0)  # Apple GPUs have no float64

    @cached_property
    def _neighbours(self) -> tuple[Tensor, Tensor]:
        anchors = self.rows.anchors
        index = nearest(anchors.cpu().numpy(), anchors.cpu().numpy(), NEIGHBOURS)[1]
        neighbours = torch.from_numpy(index).to(anchors.device)
        apart = (anchors[neighbours] - anchors[:, None]).mT  # [k, 3, NEIGHBOURS]
        planes = torch.cat([apart, -apart.square().sum(1, keepdim=True) / 2], 1)
        return neighbours.flatten(), planes.flatten(0, 1)

    @cached_property
    def _blobs(self) -> Blobs:
        # Narrower than their patches: round Gaussians of a patch's full width would thicken the surface.
        return Blobs(self.rows.anchors, self.rows.scales**2 / 20, self.rows.shares)
