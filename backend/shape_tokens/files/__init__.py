"""Shapes in and out of files. Importing this needs only numpy; reading a mesh brings in trimesh."""

from .atomic import atomic_write

__all__ = ["atomic_write"]
