"""A frozen text-image model, such as SigLIP or CLIP, through transformers."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from PIL.Image import Image
from torch import Tensor
from torch.nn.functional import normalize

from ..errors import ShapeTokensError
from ..model.devices import fast_precision
from ..progress import Progress, silent
from .hub import fetch

BATCH = 16


class Clip:
    def __init__(self, name: str, device: torch.device, progress: Progress = silent) -> None:
        folder = fetch(name, progress)
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            self.model = transformers.AutoModel.from_pretrained(folder, use_safetensors=True, trust_remote_code=False)
            self.processor = transformers.AutoProcessor.from_pretrained(folder, trust_remote_code=False)
        except (OSError, ValueError) as error:
            raise ShapeTokensError(f"cannot load the model in {folder}: {error!s:.200}") from error
        if not all(hasattr(self.model, f"get_{tower}_features") for tower in ("text", "image")):
            raise ShapeTokensError(f"{name} is not a text-image model such as CLIP or SigLIP")
        self.model.eval().to(device)

    def embed_images(self, images: Sequence[Image]) -> Tensor:
        """Unit vectors [n, d], on the CPU."""
        return self._embed(self.model.get_image_features, images=list(images))

    def embed_texts(self, texts: Sequence[str], progress: Progress = silent) -> Tensor:
        """Unit vectors [n, d], on the CPU."""
        length, parts = self.model.config.text_config.max_position_embeddings, []
        for start in range(0, len(texts), BATCH):
            progress(start / len(texts))
            # SigLIP reads the last position, so it must be padded as it was in training.
            padded = {"padding": "max_length", "max_length": length, "truncation": True}
            parts.append(self._embed(self.model.get_text_features, text=list(texts[start : start + BATCH]), **padded))
        return torch.cat(parts)

    @torch.no_grad()
    def _embed(self, tower: Callable[..., Any], **inputs: Any) -> Tensor:
        prepared = self.processor(**inputs, return_tensors="pt").to(self.model.device)
        with fast_precision(self.model.device):
            return normalize(tower(**prepared).pooler_output.float(), dim=-1).cpu()
