"""The model that ships: each token describes one patch of surface, in the patch's own frame and scale."""

from .config import AnchoredConfig
from .network import AnchoredNetwork

__all__ = ["AnchoredConfig", "AnchoredNetwork"]
