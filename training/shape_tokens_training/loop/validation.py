"""The losses on held-out shapes. Rows and noise are the same every time, so only the weights move the result."""

from collections import defaultdict

import numpy as np
import torch
from PIL.Image import Image
from tqdm import tqdm

from shape_tokens.model.base import Network
from shape_tokens.operations import Model

from ..data.workers import map_ahead
from ..evaluation.sheet import Pair, draw_sheet
from ..recipes.base import take
from .objective import Objective
from .pools import Source, fill_pool
from .team import Team


class Validation:
    def __init__(self, source: Source, shapes: int, team: Team) -> None:
        self.source, self.shapes, self.team = source, shapes, team
        with map_ahead(source, range(team.rank, shapes, team.size), team.workers) as pieces:
            self.pool = fill_pool(pieces, team.device)

    @torch.no_grad()
    def losses(self, objective: Objective) -> dict[str, float]:
        size = self.source.recipe.plan.settings.batch_size
        torch.manual_seed(self.team.rank)
        sums: dict[str, float] = defaultdict(float)
        for rows in self.pool.values():
            for start in tqdm(range(0, len(rows[0]), size), "Validating", leave=False, disable=self.team.quiet):
                part = take(rows, slice(start, start + size))
                for name, value in {"rows": 1, **objective([part])}.items():
                    sums[name] += float(value) * len(part[0])
        parts = self.team.gather(sums)
        count = sum(part["rows"] for part in parts)
        return {name: sum(part[name] for part in parts) / count for name in parts[0] if name != "rows"}

    def picture(self, network: Network) -> Image:
        """A few of the shapes beside their reconstructions."""
        model, pairs = Model(network), []
        for number in range(min(self.shapes, 3)):
            shape = self.source.shape(number, np.random.default_rng(number))
            pairs.append(Pair(shape, model.decode(model.encode(shape, tokens=256), points=2048, steps=6)))
        return draw_sheet(pairs, 160)
