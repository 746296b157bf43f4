"""The scan model trains on simulated scans of meshes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from numpy.random import Generator
from torch import Tensor

from shape_tokens import Cloud, Mesh, ShapeTokensError
from shape_tokens.model.scan.hierarchy import BLOCK
from shape_tokens.model.scan.stage import Block
from shape_tokens.schema import Options, option

from ..data.loading import stand
from ..data.scanning.examples import MOST_POINTS, SIZES, make_examples
from ..losses.scan import scan_losses
from .base import Recipe, Rows

VERSIONS_PER_BLOCK = 4  # to train and to validate, each with a full chunk of patches and with the last one


@dataclass(frozen=True)
class ScanSettings(Options):
    points: int = option(16_384, "Points in a row: a power of two", low=BLOCK, high=MOST_POINTS)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.points.bit_count() > 1:
            raise ShapeTokensError(f"examples.points must be a power of two, not {self.points:,}")


class ScanRecipe(Recipe):
    config_type = ScanSettings
    graphable = True

    @property
    def rows_per_shape(self) -> float:
        return sum(
            chance * max(min(size, MOST_POINTS) / self.plan.examples.points, 1) for size, chance in SIZES.items()
        )

    @property
    def shares(self) -> dict[str, float]:
        return {"scan": 1}

    def make_rows(self, shape: Mesh | Cloud, kind: str, rng: Generator, *, augment: bool) -> tuple[str, Rows]:
        upright = stand(shape, "z")
        if not isinstance(upright, Mesh):
            raise ShapeTokensError("the scan model learns from meshes, which it scans itself: the data holds a cloud")
        return kind, make_examples(upright, self.plan.examples.points, rng)

    def losses(self, network: Any, rows: Rows) -> dict[str, Tensor]:
        return scan_losses(network, rows)

    def compiled_losses(self, network: Any) -> Callable[[Any, Rows], dict[str, Tensor]]:
        """Only the attention blocks: they are most of the work, and the whole network takes minutes to compile."""
        blocks = [module for module in network.modules() if isinstance(module, Block)]
        # They share one function, compiled anew for each size. Past torch's usual limit, the rest would run eagerly.
        torch.compiler.config.recompile_limit = VERSIONS_PER_BLOCK * len(blocks)
        for block in blocks:
            block.compile(dynamic=False)
        return self.losses
