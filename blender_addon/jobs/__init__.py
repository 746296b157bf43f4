"""What the buttons do. A job changes the scene only in its last step, so cancelling it leaves no trace."""

from .morphs import freeze, morph
from .shapes import encode, reconstruct
from .steps import Recipe

__all__ = ["Recipe", "encode", "freeze", "morph", "reconstruct"]
