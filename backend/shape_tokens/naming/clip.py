"""A frozen text-image model from the Hugging Face hub or a folder. transformers is an optional extra."""

from collections.abc import Sequence
from typing import Any

import torch
from PIL.Image import Image
from torch import Tensor
from torch.nn.functional import normalize

DEFAULT_CLIP = "google/siglip-base-patch16-224"
PROMPT = "a 3d model of a {}."


class Clip:
    def __init__(self, name: str, device: torch.device) -> None:
        from transformers import AutoModel, AutoProcessor

        self.model = AutoModel.from_pretrained(name, use_safetensors=True).eval().to(device)
        self.processor = AutoProcessor.from_pretrained(name)

    @torch.no_grad()
    def embed_images(self, images: Sequence[Image]) -> Tensor:
        from ..model.devices import fast_precision

        with fast_precision(self.model.device):
            return self._embed(self.model.get_image_features, images=list(images))

    def _embed(self, tower: Any, **inputs: Any) -> Tensor:
        prepared = self.processor(**inputs, return_tensors="pt").to(self.model.device)
        return normalize(tower(**prepared).pooler_output.float(), dim=-1).cpu()
