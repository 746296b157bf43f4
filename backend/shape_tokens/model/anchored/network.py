"""The anchored tokenizer and denoiser as one model."""

import numpy as np
import torch
from torch import Tensor

from ...geometry.shapes import Cloud, Mesh
from ...options import USUAL_TOKENS
from ...progress import Progress, silent, stage
from ..base import Network
from .blocked import batch_points
from .config import AnchoredConfig
from .denoiser import PatchDenoiser
from .field import AnchoredField
from .layout import Layout, lay_out
from .orientation import orient
from .patches import cut_patches
from .refinement import refine
from .surfels import Surfels
from .tokenizer import PatchTokenizer
from .tokens import CODE_START, PatchTokens

POINTS_PER_TOKEN = 8  # the fewest exact ones that the tokenizer learned from
DIVISIBLE = 40, 1.5  # a cell of so many points can be divided, as can a scan's with this many times a token's
# The noisier a scan is for its spacing, the more of its points a token takes to average that away.
SCAN_POINTS_PER_TOKEN, POINTS_PER_NOISE = (5, 96), 50


class AnchoredNetwork(Network):
    architecture = "anchored"
    config_type = AnchoredConfig

    def __init__(self, config: AnchoredConfig) -> None:
        super().__init__()
        self.config, self.token_width = config, CODE_START + config.code
        self.tokenizer, self.denoiser = PatchTokenizer(config), PatchDenoiser(config)

    def tokenize(self, cloud: Cloud, count: int, seed: int, progress: Progress, mesh: Mesh | None = None) -> Tensor:
        if cloud.normals is None:
            raise ValueError("a scan is cleaned, and so given normals, before it is tokenized")
        areas, errors = cloud.attributes.get("area", np.ones(len(cloud))), cloud.attributes.get("error")
        surfels = Surfels.from_numpy(cloud.points, cloud.normals, areas, errors is not None, self.device)
        needed = POINTS_PER_TOKEN
        if errors is not None:  # by the rougher parts, since refinement divides the finer ones
            needed = np.clip(POINTS_PER_NOISE * np.quantile(cloud.attributes["noise"], 0.7), *SCAN_POINTS_PER_TOKEN)
        progress(0.05)
        layout = lay_out(surfels, min(count or USUAL_TOKENS, int(len(cloud) / needed) + 1))
        field, source = self._encode(surfels, layout, stage(progress, 0.3, 0.5))
        if not count:
            refining = stage(progress, 0.5, 0.8)
            noise = None if errors is None else torch.from_numpy(errors).to(self.device)
            least = DIVISIBLE[0] if errors is None else min(DIVISIBLE[0], DIVISIBLE[1] * needed)
            refined = refine(surfels, layout, field, lambda *part: self._encode(*part)[0], mesh, noise, least, refining)
            if refined:
                surfels, layout = refined
                field, source = self._encode(surfels, layout, stage(progress, 0.8, 0.95))
        return field.tokens._replace(signs=orient(field, surfels, layout.cell, source, cloud)).pack()

    def _encode(self, surfels: Surfels, layout: Layout, progress: Progress = silent) -> tuple[AnchoredField, Tensor]:
        """The field of a layout's tokens, not yet oriented, and the surfels [k, p] that each token read."""
        frames, reliefs, points, source = cut_patches(surfels, layout)
        codes, step = [], 2 * batch_points(points) // points.shape[1]
        for start in range(0, len(points), step):
            progress(start / len(points))
            codes.append(self.tokenizer(points[start : start + step], reliefs[start : start + step]))
        anchors, scales, areas, _ = layout
        tokens = PatchTokens(anchors, frames, scales, areas, reliefs, torch.ones_like(scales), torch.cat(codes))
        return AnchoredField(self.denoiser, tokens), source

    def field(self, tokens: Tensor, up: str | None = None) -> AnchoredField:
        return AnchoredField(self.denoiser, PatchTokens.unpack(tokens))
