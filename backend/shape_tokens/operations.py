"""What a loaded model does. Python, the CLI, the server and Blender all end up here."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch

from .errors import ShapeTokensError
from .flow.derivatives import zero_shot_normals
from .geometry.shapes import Cloud
from .geometry.sources import Source, as_shape, unit_cloud
from .model.base import Field, Network
from .model.checkpoint import DEFAULT_WEIGHTS, load_network
from .model.devices import choose_device
from .options import DecodeOptions, EncodeOptions
from .progress import Progress, silent, stage
from .tokens import Tokens


class Model:
    """Takes and returns shapes in their own coordinates. Several threads may share one."""

    def __init__(self, network: Network, notice: str = "") -> None:
        self.network, self.notice = network, notice
        self.device, self.space = str(network.device), network.latent_space()

    @classmethod
    def load(cls, path: str | PathLike[str] | None = None, device: str = "auto") -> Model:
        network = load_network(DEFAULT_WEIGHTS if path is None else Path(path))
        chosen, notice = choose_device(device)
        return cls(network.requires_grad_(False).to(chosen), notice)

    def release(self) -> None:
        """Give back the GPU memory that past jobs used. The weights, which are small, stay."""
        if self.network.device.type == "cuda":
            torch.cuda.empty_cache()
        elif self.network.device.type == "mps":
            torch.mps.empty_cache()

    @torch.no_grad()
    def encode(self, source: Source, *, progress: Progress = silent, **options: Any) -> Tokens:
        """The tokens of a file, a mesh or points [n, 3 or 6]. See `EncodeOptions`."""
        chosen = EncodeOptions(**options)
        cloud, origin, scale = unit_cloud(as_shape(source), chosen.samples, chosen.seed)
        values = self.network.tokenize(cloud, chosen.tokens, chosen.seed, progress)
        progress(1)
        return Tokens(values.float().cpu().numpy(), origin, scale, self.space)

    @torch.no_grad()
    def decode(self, tokens: Tokens, *, progress: Progress = silent, **options: Any) -> Cloud:
        """Points on the shape, with normals. See `DecodeOptions`."""
        chosen, field = DecodeOptions(**options), self.field(tokens)
        generator = torch.Generator(self.network.device).manual_seed(int(chosen.seed))
        points, normals = np.empty((chosen.points, 3)), np.empty((chosen.points, 3), np.float32)
        for start in range(0, chosen.points, field.chunk):
            end = min(start + field.chunk, chosen.points)
            report = stage(progress, start / chosen.points, end / chosen.points)
            drawn, facing = field.sample(end - start, chosen.steps, generator, report)
            if facing is None or chosen.normals == "zero-shot":
                facing = zero_shot_normals(field.denoise, drawn, field.surface_sigma)
            points[start:end], normals[start:end] = drawn.cpu().numpy(), facing.cpu().numpy()
            report(1)
        points *= tokens.scale
        points += tokens.origin
        return Cloud(points, normals)

    def field(self, tokens: Tokens) -> Field:
        if tokens.space != self.space:
            raise ShapeTokensError(
                f"these tokens belong to the model {tokens.space:.32}, and this one is {self.space}: "
                "load the model that made them, or encode the shape again"
            )
        if tokens.values.shape[1] != self.network.token_width:
            raise ShapeTokensError(
                f"a token must have {self.network.token_width} numbers, not {tokens.values.shape[1]}"
            )
        return self.network.field(torch.tensor(tokens.values, dtype=torch.float32, device=self.network.device))
