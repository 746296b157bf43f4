"""How each model's tokens become a short, fixed number of features for the head to attend to."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor, nn

from ..model.devices import fast_precision
from .poses import elements, mirrored, standard_pose, transformed, upright

ELEMENTS = 1024
REGIONS, MEMBERS = 64, 24


class Reader(nn.Module, ABC):
    @abstractmethod
    def prepare(self, tokens: Tensor, up: str | np.ndarray) -> Tensor:
        """One shape as a batch for `forward`, of all the versions that its embedding is averaged over."""

    @abstractmethod
    def vary(self, shapes: list[Tensor], matrices: Tensor, rng: np.random.Generator) -> Tensor:
        """A training batch of shapes that stand on +z, each distorted by its matrix if the tokens allow that."""


class RowReader(Reader):
    """For the global model, where a row's number says what it describes."""

    def __init__(self, count: int, token_width: int, width: int) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.BatchNorm1d(count), nn.Linear(token_width, width))
        self.places = nn.Parameter(0.1 * torch.randn(count, width))

    def prepare(self, tokens: Tensor, up: str | np.ndarray) -> Tensor:
        return tokens[None]  # the tokenizer stood the shape up

    def vary(self, shapes: list[Tensor], matrices: Tensor, rng: np.random.Generator) -> Tensor:
        return torch.stack(shapes)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.embed(tokens) + self.places


class LayoutReader(Reader):
    """For the anchored model, where it is the tokens' places that say what the shape is."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.local = nn.Sequential(nn.Linear(9, 32), nn.ReLU(), nn.Linear(32, width))
        self.place = nn.Sequential(nn.Linear(3, width), nn.GELU(), nn.Linear(width, width))

    def prepare(self, tokens: Tensor, up: str | np.ndarray) -> Tensor:
        surface = transformed(elements(tokens, ELEMENTS, 0.5)[None], tokens.new_tensor(upright(up))[None])
        return mirrored(standard_pose(surface).expand(4, -1, -1), torch.arange(4))

    def vary(self, shapes: list[Tensor], matrices: Tensor, rng: np.random.Generator) -> Tensor:
        surfaces = torch.stack([elements(tokens, ELEMENTS, rng.random()) for tokens in shapes])
        return mirrored(standard_pose(transformed(surfaces, matrices)), torch.tensor(rng.integers(4, size=len(shapes))))

    def forward(self, surfaces: Tensor) -> Tensor:
        centres = surfaces[:, :: ELEMENTS // REGIONS, :3]
        near = torch.cdist(centres, surfaces[..., :3]).topk(MEMBERS, largest=False)[1]
        group = surfaces[torch.arange(len(near))[:, None, None], near]
        n = group[..., 3:]
        features = torch.cat([5 * (group[..., :3] - centres[:, :, None]), n * n, n * n.roll(1, -1)], -1)
        with fast_precision(surfaces.device):
            return self.local(features).amax(2) + self.place(centres)
