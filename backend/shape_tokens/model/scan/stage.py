"""One pass over one level: each patch judges its points by self-attention, and overlapping patches are blended."""

import torch
from torch import Tensor, nn
from torch.nn.functional import rms_norm, silu

from ..devices import fast_precision
from ..spatial import Groups
from .beliefs import FEATURES, PACKED_LOG_RADIUS, PACKED_POINTS, Beliefs, LocalPatches
from .hierarchy import CELL

CPU_PATCHES, GPU_PATCHES = 256, 1 << 15  # at a time: a CPU keeps their layers in its cache, a GPU wants few launches
OUTPUTS = (3, 3, 3, 3, 3, 4, 5)  # the heads as `_judge` unpacks them, and padding to a size that multiplies quickly
KEY_WIDTH = 16


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Linear(width, 2 * heads * KEY_WIDTH + width)
        self.widen, self.narrow = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)

    def forward(self, hidden: Tensor) -> Tensor:
        width = hidden.shape[-1]
        projected = self.project(rms_norm(hidden, (width,), eps=1e-3))  # [c, p, heads * (2 keys + value)]
        by_head = projected.unflatten(-1, (self.heads, -1)).transpose(1, 2).flatten(0, 1)  # [c * heads, p, ...]
        query, key, value = by_head.split([KEY_WIDTH, KEY_WIDTH, width // self.heads], -1)
        attention = (query * KEY_WIDTH**-0.5 @ key.mT).softmax(-1, dtype=value.dtype)  # [c * heads, p, p]
        hidden = hidden + (attention @ value).unflatten(0, (-1, self.heads)).transpose(1, 2).flatten(2)
        return hidden + self.narrow(silu(self.widen(hidden)))  # [c, p, width]


class Stage(nn.Module):
    def __init__(self, width: int, heads: int, blocks: int, memory: int, last: bool) -> None:
        super().__init__()
        self.embed, self.recall = nn.Linear(FEATURES, width), nn.Linear(2 * memory, width, bias=False)
        self.mix = nn.Linear(width, width)
        self.blocks = nn.Sequential(*(Block(width, heads) for _ in range(blocks)))
        self.out = nn.Linear(width, sum(OUTPUTS))
        self.remember = nn.Identity() if last else nn.Linear(width, memory)  # no stage reads the last one's memory
        with torch.no_grad():  # untrained, a stage changes nothing
            self.out.weight *= 0.02
            self.out.bias.zero_()

    def forward(self, packed: Tensor, memory: Tensor, patches: Tensor) -> tuple[Beliefs, Tensor]:
        """New beliefs and memory [n, m] from packed beliefs [n, 28], memory [n, 2m] and the level's patches [c, p]."""
        chunks = patches.split(CPU_PATCHES if packed.is_cpu else GPU_PATCHES)
        parts = [self._judge(_gather(packed, chunk), _gather(memory, chunk)) for chunk in chunks]
        votes, log_radius, memories = zip(*parts, strict=True)
        beliefs = _blend(torch.cat(votes, 1), patches, packed[:, PACKED_POINTS], torch.cat(log_radius))
        known = packed[:, PACKED_LOG_RADIUS]  # the first stage measures it, and the others hand it on
        return beliefs._replace(log_radius=torch.where(known != 0, known, beliefs.log_radius)), torch.cat(memories)

    def _judge(self, rows: Tensor, memory: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each patch's votes [10, c, p] on its points, its log radius [c], and the new memory of its own cell."""
        local = LocalPatches(rows)
        with fast_precision(rows.device):
            hidden = self.embed(local.features()) + self.recall(memory)  # [c, p, width]
            hidden = hidden + self.mix(silu(hidden))
            hidden = self.blocks(hidden)
            out, memory = self.out(hidden), self.remember(hidden[:, :CELL]).flatten(0, 1).tanh()
        # Outputs are shares of known vectors and of the patch's relief: bfloat16 never holds a position.
        out = out.permute(2, 0, 1).float().contiguous()  # [outputs, c, p]
        coarse, fine, toward, turn, turn_toward, (facing, inlier, error, weight), _ = out.split(OUTPUTS)
        move = coarse * local.relief + fine * local.noise + toward[0] * local.residual
        move = move + toward[1] * local.to_parent_plane - toward[2] * local.up * local.points
        normals = local.normals + turn * (2 * local.relief) + turn_toward[0] * (local.up - local.normals)
        normals = normals + turn_toward[1] * local.to_given + turn_toward[2] * local.to_parent_normal
        normals = normals * (normals.square().sum(0) + 1e-4).rsqrt()
        # A patch knows its middle best.
        weight = (2 * weight.clamp(-4, 4)).exp() / (1 + local.raw.square().sum(0).clamp(max=100)).square()
        log_error = 2 * error - 2 + (local.relief * local.radius).log()
        numbers = torch.stack([4 * facing, 4 * inlier + 2, log_error, weight])
        votes = torch.cat([local.to_world(move) * local.radius, local.to_world(normals), numbers])
        return votes, local.radius.log()[:, 0], memory


def _gather(rows: Tensor, patches: Tensor) -> Tensor:
    return rows.index_select(0, patches.flatten()).unflatten(0, patches.shape)


def _blend(votes: Tensor, patches: Tensor, points: Tensor, log_radius: Tensor) -> Beliefs:
    """The weighted mean of every patch's vote on a point, which leaves no seam between patches."""
    index = patches.flatten()
    own_normals = votes[3:6, :, :CELL].detach().flatten(1)
    move, normals_and_facing, others, weight = votes.flatten(1).split([3, 4, 2, 1])
    sign = torch.where((normals_and_facing[:3].detach() * own_normals.index_select(1, index)).sum(0) < 0, -1.0, 1.0)
    weighted = torch.cat([move * weight, normals_and_facing * (sign * weight), others * weight, weight])
    sums = Groups(index, len(points)).sum(weighted.T.contiguous()).T
    move, normals, (facing, inlier, log_error) = (sums[:9] / sums[9]).split(3)
    normals = normals * (normals.square().sum(0) + 1e-8).rsqrt()
    return Beliefs(points + move.T, normals.T, facing, inlier, log_error, log_radius.repeat_interleave(CELL))
