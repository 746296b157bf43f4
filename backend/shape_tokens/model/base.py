"""What every architecture provides, so that callers never ask which one they hold."""

import hashlib
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from ..flow.derivatives import zero_shot_normals
from ..geometry.shapes import Cloud
from ..progress import Progress


class Field(ABC):
    """One shape's flow, in unit coordinates. It does the work that depends on the tokens alone once."""

    oriented = False  # whether the model knows which side is out
    chunk: int  # how many points to take at a time
    surface_sigma: float  # the least noise that `denoise` resolves
    known_sigma: float  # the noise at which `log_density` holds

    @abstractmethod
    def sample(
        self, count: int, steps: int, generator: torch.Generator, progress: Progress
    ) -> tuple[Tensor, Tensor | None]:
        """Draw points [count, 3] with Heun, and outward normals if the model knows them.

        The start, the time grid and the last step are the model's own, as is the number of steps if it is 0.
        `generator` is on the field's device.
        """

    @abstractmethod
    def denoise(self, y: Tensor, sigma: float) -> Tensor:
        """`E[x_1 | y]` for `y = x_1 + sigma * noise` [n, 3], at any sigma, differentiable in `y`."""

    @abstractmethod
    def log_density(self, y: Tensor) -> Tensor:
        """Of the shape blurred by `known_sigma`, in closed form: [n]."""

    def project(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Where points near the surface land on it, and the unit normals there."""
        landed = self.denoise(points, self.surface_sigma)
        return landed, zero_shot_normals(self.denoise, landed, self.surface_sigma)


class Network(nn.Module, ABC):
    """A tokenizer and a velocity estimator. Shapes reach it centred, with a bounding-box diagonal of 1."""

    architecture: ClassVar[str]
    config_type: ClassVar[type]
    ordered_tokens: ClassVar[bool] = False  # whether row i means the same in every shape, so that tokens blend directly
    config: Any  # a frozen dataclass of `config_type`, from which the constructor builds the network
    tokenizer: nn.Module

    @property
    @abstractmethod
    def token_width(self) -> int: ...

    @abstractmethod
    def tokenize(self, cloud: Cloud, count: int, seed: int, progress: Progress) -> Tensor:
        """Tokens [k, d] of a cloud in random order. `count` is a wish: a model may have a fixed one."""

    @abstractmethod
    def field(self, tokens: Tensor, up: str | None = None) -> Field:
        """The flow of the tokens of a cloud whose up axis was `up`, by default the one that the model learned."""

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def latent_space(self) -> str:
        """A hash of the tokenizer's weights alone, so that a retrained decoder still reads stored tokens."""
        digest = hashlib.sha256()
        for name, weight in sorted(self.tokenizer.state_dict().items()):
            digest.update(name.encode() + weight.detach().cpu().float().numpy().tobytes())
        return digest.hexdigest()[:16]
