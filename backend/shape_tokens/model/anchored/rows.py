"""What the numbers of an anchored token mean."""

from __future__ import annotations

from typing import NamedTuple

import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from ...errors import ShapeTokensError

GEOMETRY = 10  # numbers before the code


def shares_of(tokens: Tensor) -> Tensor:
    """Without the cost of unpacking the rest."""
    return tokens[:, 7].clamp(-30, 0).exp()


class Rows(NamedTuple):
    anchors: Tensor  # [k, 3]
    frames: Tensor  # [k, 3, 3], the local axes as columns; stored as a rotation vector
    scales: Tensor  # [k], the local unit of length; this and the next two are stored as logarithms
    shares: Tensor  # [k], of the shape's area
    reliefs: Tensor  # [k]
    sides: Tensor  # [k], 1 if the patch's normals point out as decoded, or -1
    codes: Tensor  # [k, code]

    def pack(self) -> Tensor:
        turns = torch.tensor(Rotation.from_matrix(self.frames.cpu().numpy()).as_rotvec()).float().to(self.codes)
        sizes = torch.stack([self.scales, self.shares.clamp(min=1e-12), self.reliefs], 1).log()
        return torch.cat([self.anchors, turns, sizes, self.sides[:, None], self.codes], 1)

    @classmethod
    def unpack(cls, tokens: Tensor) -> Rows:
        if tokens[:, :3].abs().max() > 4:
            raise ShapeTokensError("the tokens are damaged: their anchors lie far outside the shape's unit box")
        frames = torch.tensor(Rotation.from_rotvec(tokens[:, 3:6].cpu().numpy()).as_matrix()).float().to(tokens)
        scales, shares, reliefs = tokens[:, 6:9].clamp(-30, 0).exp().unbind(1)
        sides = torch.where(tokens[:, 9] < 0, -1.0, 1.0)
        return cls(tokens[:, :3].contiguous(), frames, scales, shares, reliefs, sides, tokens[:, GEOMETRY:])
