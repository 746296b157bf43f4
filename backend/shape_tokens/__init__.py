"""Turn 3D shapes into tokens, and tokens into point clouds with normals.

Importing this package needs only numpy, so that Blender can; `load` brings in torch.
"""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING

from .errors import Cancelled, ShapeTokensError
from .geometry.shapes import Cloud, Mesh
from .morph import Stop, frame_at
from .naming import Label
from .naming.folders import search
from .runtime import importing_torch
from .tokens import Tokens

if TYPE_CHECKING:
    from .operations import Model

__version__ = "0.1.0"
__all__ = ["Cancelled", "Cloud", "Label", "Mesh", "ShapeTokensError", "Stop", "Tokens", "frame_at", "load", "search"]


def load(model: str | PathLike[str] | None = None, device: str = "auto") -> Model:
    """Load the default model, a released one by its id, or a checkpoint. `device`: auto, cpu, mps, cuda or cuda:N."""
    with importing_torch():
        from .operations import Model

    return Model.load(model, device)
