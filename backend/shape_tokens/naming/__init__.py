"""3D-CLIP: a small head puts shapes in a text-image model's space, where they are named and found.

What is imported here needs only numpy.
"""

from .matches import Label, Up
from .phrases import as_phrases

__all__ = ["Label", "Up", "as_phrases"]
