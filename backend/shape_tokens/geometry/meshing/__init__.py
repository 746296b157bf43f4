"""A triangle mesh from a function that projects points onto a surface.

Marching cubes wraps the surface in a thin skin, which needs no inside or outside, so thin walls, open sheets and
overlapping parts are all alike to it. The skin's outer side is kept and drawn onto the surface.
"""

from .extraction import extract_mesh

__all__ = ["extract_mesh"]
