"""The optimisers and the schedule of their rate."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from shape_tokens.model.devices import CPU_HAS_BFLOAT16

from ..settings import Settings

SMALLEST_SIDE = 32  # of a matrix that counts as large


class Float32Muon(torch.optim.Muon):
    """Torch's Muon always multiplies in bfloat16, which takes ten times a whole step on a CPU that lacks it."""

    def step(self, closure: Any = None) -> Any:
        with _StayInFloat32():
            return super().step(closure)


class _StayInFloat32(TorchFunctionMode):
    def __torch_function__(self, function: Callable, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        return args[0].clone() if function is Tensor.bfloat16 else function(*args, **kwargs or {})


def make_optimizers(network: nn.Module, settings: Settings) -> list[torch.optim.Optimizer]:
    """Only the large matrices of linear layers are decayed, or given to Muon."""
    linear = [layer.weight for layer in network.modules() if isinstance(layer, nn.Linear)]
    large = [weight for weight in linear if min(weight.shape) >= SMALLEST_SIDE]
    known = set(large)
    rest = [weight for weight in network.parameters() if weight not in known]

    def adamw(weights: list, decay: float) -> torch.optim.Optimizer:
        return torch.optim.AdamW(weights, betas=(0.9, 0.98), weight_decay=decay, fused=True)

    optimizers = [adamw(rest, 0)]
    if large and settings.optimizer == "muon":
        muon = Float32Muon if large[0].is_cpu and not CPU_HAS_BFLOAT16 else torch.optim.Muon
        optimizers.append(muon(large, weight_decay=settings.weight_decay, adjust_lr_fn="match_rms_adamw"))
    elif large:
        optimizers.append(adamw(large, settings.weight_decay))
    return optimizers


def learning_rate(step: int, last_step: int, width: int, settings: Settings) -> float:
    """Of `step`, counted from 1."""
    warmup = max(settings.warmup_steps, 1)
    if settings.schedule == "transformer":
        return settings.learning_rate * width**-0.5 * min(step**-0.5, step * warmup**-1.5)
    falling = (last_step + 1 - step) / max(settings.decay_share * last_step, 1)
    return settings.learning_rate * min(step / warmup, 1, falling)
