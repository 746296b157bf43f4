"""Morphs from one shape to the next. What is exported here needs only numpy, so that Blender can import it."""

from .frames import frame_at
from .stops import Stop

__all__ = ["Stop", "frame_at"]
