"""The global model's sizes. The defaults are those of the chair experiment."""

from dataclasses import dataclass

from ...errors import ShapeTokensError
from ...geometry.shapes import check_up

# A shape of unit diagonal, times this, has about the variance of the noise that the flow starts from.
SPREAD = 6.0


@dataclass(frozen=True)
class GlobalConfig:
    tokens: int = 32
    token_width: int = 64
    points: int = 2048  # that the tokenizer is given to encode a shape
    width: int = 512
    heads: int = 8
    expansion: int = 4  # of each MLP
    tokenizer_blocks: int = 6
    self_attentions: int = 2  # after each block's cross-attention
    estimator_blocks: int = 3
    frequencies: int = 16  # of the Fourier features, along each axis
    max_frequency: float = 16.0  # in waves along the diagonal
    up: str = "y"  # of the shapes that it learned from; any other shape is turned to match

    def __post_init__(self) -> None:
        check_up(self.up)
        if self.width % self.heads:
            raise ShapeTokensError(f"the width, {self.width}, must be a multiple of the {self.heads} heads")
        if self.max_frequency <= 0:
            raise ShapeTokensError("max_frequency must be above 0")
