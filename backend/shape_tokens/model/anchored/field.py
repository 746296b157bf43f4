"""Decoding: the flow of a set of anchored tokens, and the sampler on it. A point's nearest token denoises it."""

from collections.abc import Callable, Sequence
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

from ...flow.path import slope_of
from ...flow.solver import geometric_grid, heun
from ...geometry.sampling import GOLDEN
from ...progress import Progress, stages
from ..base import Field
from ..spatial import NeighbourSearch
from .blocked import BlockedDenoiser, LocalDenoiser
from .denoiser import START_SIGMA, Estimate, PatchDenoiser
from .mixture import GaussianMixture
from .tokens import PatchTokens

STEPS = 1  # the start is so near the surface that more gain nothing
# Noise levels are in each token's own scale.
END_SIGMA = 0.08  # where the solver stops, and one denoising step takes over
LANDING_SIGMA = 0.3  # high enough that the network trusts its code more than the point
LEAST_SIGMA = 0.02  # the least that the network was trained on
HANDOVER = (0.5, 1.2)  # between these, the network fades into the Gaussian mixture
NEIGHBOURS = 16  # anchors around a token, among which its starting points find their nearest
EQUAL_SHARE = 0.75  # of a sample by detail, which all tokens share equally; the rest keeps large cells covered
# Samples by detail are graded: spacing changes by at most this ratio between tokens, and then grows at this slope.
GRADING_RATIO, GRADING_SLOPE = 3, 0.4
GRADING_LIMITS = (64, 0.3)  # the most that this multiplies one token's samples by, and adds to all
REVISED_SHARE, SECOND_OPINIONS = 0.1, 2  # the points with the highest expected error are also put to nearby tokens
SHARPNESS = 4  # of the average of two opinions, whose weights are their expected errors to this negative power
REDRAWN_SHARE = 0.01  # more lowers the error, but empties the corners of cells, which show as pinholes
WEIGHT_UNIT = 2**36  # weights are summed as integers, which is exact and repeatable on every device


def _land(denoise: LocalDenoiser, y: Tensor) -> Estimate:
    """The last step, which puts points on the middle of the surface.

    An uncertain token, as on a noisy scan, leaves a nearly clean point where it is, so the flow ends in a thick shell.
    At a higher noise level it follows its code instead. Only that estimate's move along the normal is used.
    """
    coarse = denoise(y, LANDING_SIGMA)
    across = ((coarse.points - y) * coarse.normals).sum(-1) / (coarse.normals.square().sum(-1) + 1e-6)
    return denoise(y + across[..., None] * coarse.normals, END_SIGMA)


class AnchoredField(Field):
    oriented = True
    likelihood_ratio = 2.2  # paths this near the surface are almost straight

    def __init__(self, denoiser: PatchDenoiser, tokens: PatchTokens) -> None:
        self.tokens, self.blocked = tokens, BlockedDenoiser(denoiser, tokens)
        self.search, self._mixtures = NeighbourSearch(tokens.anchors), dict[float, GaussianMixture]()
        self.chunk, self.gradient_chunk = 1 << 20, 1 << (14 if tokens.anchors.is_cpu else 18)
        scales, order = tokens.scales.sort()
        by_area = scales[(tokens.areas[order].cumsum(0) < tokens.areas.sum() / 2).sum()]
        median, by_area, *self.scale_range = torch.stack([scales.median(), by_area, scales[0], scales[-1]]).tolist()
        self.surface_sigma, self.known_sigma = END_SIGMA * median, HANDOVER[1] * by_area

    def sample(
        self, count: int, steps: int, generator: torch.Generator, progress: Progress, by_detail: bool = False
    ) -> tuple[Tensor, Tensor]:
        grid = geometric_grid(START_SIGMA, END_SIGMA, steps or STEPS)

        def flow(denoise: LocalDenoiser, y: Tensor, scale: Tensor, report: Progress) -> Estimate:
            return _land(denoise, heun(slope_of(lambda y, sigma: denoise(y, sigma).points), y, grid, report))

        drawing, redrawing = stages(progress, 1, REVISED_SHARE)
        gaussian, noise = self._stratified_noise(count, generator, by_detail)
        y, token = self._start(gaussian, noise)
        drawn = self.blocked.run(flow, y, token, drawing)
        if not (redrawn := int(count * REDRAWN_SHARE)):
            return drawn.points, drawn.normals
        worst = drawn.log_error.topk(int(count * REVISED_SHARE)).indices
        revised, token = self._revise(Estimate(*(part[worst] for part in drawn)), token[worst])
        # A stray point is one that its token is unsure of and would also move. It is drawn again from its Gaussian.
        moved = (self.query(revised.points, token).points - revised.points).norm(dim=1)
        stray = (revised.log_error.exp() * moved).topk(redrawn).indices
        noise = torch.randn(redrawn, 3, generator=generator, device=y.device)
        again = self.blocked.run(flow, *self._start(gaussian[worst[stray]], noise), redrawing)
        again = _better(Estimate(*(part[stray] for part in revised)), again)
        for whole, part, last in zip(drawn[:2], revised, again, strict=False):
            whole[worst] = part.index_put((stray,), last)
        return drawn.points, drawn.normals

    def project(self, points: Tensor, close: bool = False) -> tuple[Tensor, Tensor]:
        if close:
            return self.query(points, self._nearest_token(points))[:2]
        return self.blocked.run(lambda denoise, y, scale, _: _land(denoise, y), points, self._nearest_token(points))[:2]

    def query(self, points: Tensor, tokens: Tensor) -> Estimate:
        """Denoise each point near the surface under the given one of `tokens` [n], which need not be its nearest."""
        return self.blocked.run(lambda denoise, y, scale, _: denoise(y, END_SIGMA), points, tokens)

    def prepare(self, sigmas: Sequence[float]) -> None:
        for sigma in set(sigmas) - self._mixtures.keys():
            if sigma > HANDOVER[0] * self.scale_range[0]:
                self._mixtures[sigma] = GaussianMixture.merged(*self._components, sigma)

    def denoise(self, y: Tensor, sigma: float) -> Tensor:
        (low, high), (smallest, largest) = HANDOVER, self.scale_range
        self.prepare([sigma])
        if sigma >= high * largest:
            return self._mixtures[sigma].denoise(y)

        def network(denoise: LocalDenoiser, y: Tensor, scale: Tensor, _: Progress) -> Estimate:
            return denoise(y, (sigma / scale).clamp(LEAST_SIGMA, high))

        token = self._nearest_token(y)
        blend = ((high - sigma / self.tokens.scales[token]) / (high - low)).clamp(0, 1)
        fine = _where_needed(blend > 0, y, lambda some: self.blocked.run(network, y[some], token[some]).points)
        if sigma <= low * smallest:
            return fine
        coarse = _where_needed(blend < 1, y, lambda some: self._mixtures[sigma].denoise(y[some]))
        return torch.lerp(coarse, fine, blend[:, None])

    def log_density(self, y: Tensor) -> Tensor:
        return self._known_mixture.log_density(y)

    def _stratified_noise(self, count: int, generator: torch.Generator, by_detail: bool) -> tuple[Tensor, Tensor]:
        """Each point's starting Gaussian, and its noise [count, 3] in the frame of that Gaussian's token.

        Every Gaussian gets its share of the points to within one, and lays them on a Fibonacci spiral. Each point is
        still normally distributed, but together they leave fewer gaps than independent ones.
        """
        areas, device = self.tokens.areas / self.tokens.areas.sum(), self.tokens.areas.device
        shares = EQUAL_SHARE * self._detail_shares() + (1 - EQUAL_SHARE) * areas if by_detail else areas
        ends = (self.blocked.parameters.log_weights.exp() * shares[:, None] * WEIGHT_UNIT).flatten().long().cumsum(0)
        jitter = torch.rand(len(ends), 2, generator=generator, device=device)
        ends = (ends * count + (jitter[0, 0] * 0.999 * ends[-1]).long()) // ends[-1]
        counts = ends - pad(ends[:-1], (1, 0))
        gaussian = torch.repeat_interleave(counts, output_size=count)
        rank = torch.arange(count, device=device) - (ends - counts).index_select(0, gaussian)
        outwards, around = jitter.index_select(0, gaussian).T
        radius = (-2 * (1 - (rank + outwards) / counts.index_select(0, gaussian)).clamp(min=1e-6).log()).sqrt()
        angle = 2 * torch.pi * (rank * GOLDEN + around)
        height = torch.randn(count, generator=generator, device=device)
        return gaussian, torch.stack([radius * angle.cos(), radius * angle.sin(), height], 1)

    def _detail_shares(self) -> Tensor:
        """Equal, except that a large token gets more beside far smaller ones, as wide ground does under a cup."""
        anchors, scales, near = self.tokens.anchors, self.tokens.scales, self._neighbours[0].view(-1, NEIGHBOURS)
        beyond = ((anchors[near] - anchors[:, None]).norm(dim=2) - 1.5 * scales[:, None]).clamp(min=0)  # its cell
        graded = scales
        for _ in range(3):
            allowed = (GRADING_RATIO * graded[near] + GRADING_SLOPE * beyond).amin(1)
            graded = graded.minimum(allowed).maximum(scales / GRADING_LIMITS[0] ** 0.5)
        extra = (scales / graded).square() - 1
        shares = 1 + extra / (extra.mean() / GRADING_LIMITS[1]).clamp(min=1)
        return shares / shares.sum()

    def _start(self, gaussian: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """A point from each Gaussian, and its nearest token: the Gaussian's own, or a neighbour of that one."""
        token = gaussian // self.blocked.parameters.means.shape[1]
        local = self.blocked.parameters.means.flatten(0, 1).index_select(0, gaussian) + START_SIGMA * noise
        axes = (self.tokens.frames.mT * self.tokens.scales[:, None, None]).flatten(0, 1)
        offset = _times_matrix(local, axes, token)
        neighbours, planes = self._neighbours
        # For each neighbour, how far the point is past the plane half-way to it.
        beyond = _times_matrix(pad(offset, (0, 1), value=1), planes, token)
        nearest = neighbours.index_select(0, token * NEIGHBOURS + beyond.max(1).indices)
        return self.tokens.anchors.index_select(0, token) + offset, nearest

    def _revise(self, estimate: Estimate, token: Tensor) -> tuple[Estimate, Tensor]:
        """Average each point with what other tokens near it make of it. Also returns the surest of its tokens."""
        points, first = estimate.points, token
        nearest, *others = self.search.nearest(points, SECOND_OPINIONS + 1).T
        for other in others:
            opinion = self.query(points, other := torch.where(other == first, nearest, other))
            weight = (SHARPNESS * (estimate.log_error - opinion.log_error)).sigmoid()
            token, mean = torch.where(weight > 0.5, other, token), estimate.points.lerp(opinion.points, weight[:, None])
            estimate = _better(estimate, opinion)._replace(points=mean)
        return estimate, token

    def _nearest_token(self, y: Tensor) -> Tensor:
        return self.search.nearest(y)[:, 0]

    @cached_property
    def _neighbours(self) -> tuple[Tensor, Tensor]:
        anchors = self.tokens.anchors
        neighbours = self.search.nearest(anchors, NEIGHBOURS)
        apart = (anchors[neighbours] - anchors[:, None]).mT  # [k, 3, NEIGHBOURS]
        planes = torch.cat([apart, -apart.square().sum(1, keepdim=True) / 2], 1)
        return neighbours.flatten(), planes.flatten(0, 1)

    @property
    def _components(self) -> tuple[Tensor, Tensor, Tensor]:
        # Narrower than their patches: round Gaussians of a patch's full width would thicken the surface.
        return self.tokens.anchors, self.tokens.scales**2 / 20, self.tokens.areas

    @cached_property
    def _known_mixture(self) -> GaussianMixture:
        return GaussianMixture.merged(*self._components, self.known_sigma)


def _better(first: Estimate, second: Estimate) -> Estimate:
    """For each point, the estimate with the lower expected error."""
    better = second.log_error < first.log_error
    return Estimate(*(b.where(better.view(-1, *[1] * (b.ndim - 1)), a) for a, b in zip(first, second, strict=True)))


def _times_matrix(vectors: Tensor, matrices: Tensor, index: Tensor) -> Tensor:
    """Each of `vectors` [n, d] times the matrix `index` [n] of the stacked `matrices` [k * d, m], without a copy."""
    rows = vectors.shape[1] * index[:, None] + torch.arange(vectors.shape[1], device=index.device)
    return embedding_bag(rows, matrices, per_sample_weights=vectors, mode="sum")


def _where_needed(needed: Tensor, y: Tensor, denoise: Callable[[Tensor | slice], Tensor]) -> Tensor:
    """A CPU skips the points of `y` that are not `needed`. A GPU would wait longer to count them than to do them."""
    if not y.is_cpu or needed.all():
        return denoise(slice(None))
    some = needed.nonzero()[:, 0]
    return y.index_put((some,), denoise(some)) if len(some) else y
