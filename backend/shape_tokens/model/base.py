"""What every architecture provides, so that callers never ask which one they hold."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from ..flow.derivatives import zero_shot_normals
from ..geometry.shapes import Cloud, Mesh
from ..progress import Progress


class Field(ABC):
    """One shape's flow, in unit coordinates. It does the work that depends on the tokens alone once."""

    oriented = False  # whether the model knows which side is out
    chunk: int  # how many points to take at a time
    gradient_chunk = 1 << 14  # at most, for derivatives, which keep every layer's output
    surface_sigma: float  # the least noise that `denoise` resolves
    likelihood_ratio = 1.5  # between successive noise levels on the way from there to `known_sigma`
    known_sigma: float  # the noise at which `log_density` holds

    @abstractmethod
    def sample(
        self, count: int, steps: int, generator: torch.Generator, progress: Progress, by_detail: bool = False
    ) -> tuple[Tensor, Tensor | None]:
        """Draw points [count, 3] with Heun, and outward normals if the model knows them.

        The start, the time grid and the last step are the model's own, as is the number of steps if it is 0.
        `generator` is on the field's device. Points are even by area or, `by_detail`, denser where tokens are smaller.
        """

    @abstractmethod
    def denoise(self, y: Tensor, sigma: float) -> Tensor:
        """`E[x_1 | y]` for `y = x_1 + sigma * noise` [n, 3], at any sigma, differentiable in `y`."""

    @abstractmethod
    def log_density(self, y: Tensor) -> Tensor:
        """Of the shape blurred by `known_sigma`, in closed form: [n]."""

    def prepare(self, sigmas: Sequence[float]) -> None:  # noqa: B027
        """Do any work that depends only on the noise levels, so that a solver's loop need not."""

    def project(self, points: Tensor, close: bool = False) -> tuple[Tensor, Tensor]:
        """Where points near the surface land on it, and the unit normals there. `close` ones are all but on it."""
        landed = self.denoise(points, self.surface_sigma)
        return landed, zero_shot_normals(self.denoise, landed, self.surface_sigma)


class Architecture(nn.Module):
    """Any network that the trainer trains and a checkpoint holds."""

    architecture: ClassVar[str]
    config_type: ClassVar[type]
    config: Any  # a frozen dataclass of `config_type`, from which the constructor builds the network
    loaded_as: tuple[str, dict[str, Any]] = ("", {})  # the hash of its weights when it was loaded, and its header then

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def header(self) -> dict[str, Any]:
        """What its checkpoint says of it. A loaded network keeps its header, and so its id, until it is trained."""
        if self.loaded_as[0] == hash_weights(self.state_dict()):
            return self.loaded_as[1]
        return {"architecture": self.architecture, "config": asdict(self.config), "id_covers": "model"}


class Network(Architecture, ABC):
    """A tokenizer and a velocity estimator. Shapes reach it centred, with a bounding-box diagonal of 1."""

    ordered_tokens: ClassVar[bool] = False  # whether row i means the same in every shape, so that tokens blend directly
    tokenizer: nn.Module
    token_width: int

    @abstractmethod
    def tokenize(self, cloud: Cloud, count: int, seed: int, progress: Progress, mesh: Mesh | None = None) -> Tensor:
        """Tokens [k, d] of a cloud in random order, which may be samples of `mesh`.

        A `count` of 0 leaves their number to the model. A model with a fixed number ignores it.
        """

    @abstractmethod
    def field(self, tokens: Tensor, up: str | None = None) -> Field:
        """The flow of the tokens of a cloud whose up axis was `up`, by default the one that the model learned."""

    def latent_space(self) -> str:
        """A hash of all that decides what a token means. A checkpoint from 0.1.0 keeps that of its tokenizer alone."""
        if "id_covers" not in (header := self.header()):
            return hash_weights(self.tokenizer.state_dict())
        return hash_weights(self.state_dict(), json.dumps(header, sort_keys=True))


def hash_weights(weights: dict[str, Tensor], prefix: str = "") -> str:
    digest = hashlib.sha256(prefix.encode())
    for name, weight in sorted(weights.items()):
        digest.update(name.encode() + weight.detach().cpu().float().numpy().tobytes())
    return digest.hexdigest()[:16]
