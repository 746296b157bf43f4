"""The losses on held-out shapes. Rows and noise are the same every time, so only the weights move the result."""

from collections import Counter

import torch

from ..data.pools import Source, fill_pool
from ..data.workers import map_ahead
from ..recipes.base import take
from .objective import Objective
from .team import Team


class Validation:
    def __init__(self, source: Source, shapes: int, team: Team) -> None:
        self.source, self.team = source, team
        with map_ahead(source, range(team.rank, shapes, team.size), team.workers) as pieces:
            self.pool = fill_pool(pieces, team.device)

    @torch.no_grad()
    def losses(self, objective: Objective) -> dict[str, float]:
        size = self.source.recipe.plan.settings.batch_size
        torch.manual_seed(self.team.rank)
        sums: dict[str, float] = Counter()  # type: ignore[assignment]
        for rows in self.pool.values():
            for start in range(0, len(rows[0]), size):
                part = take(rows, slice(start, start + size))
                for name, value in {"rows": 1, **objective([part])}.items():
                    sums[name] += float(value) * len(part[0])
        parts = self.team.gather(sums)
        count = sum(part["rows"] for part in parts)
        return {name: sum(part[name] for part in parts) / count for name in parts[0] if name != "rows"}
