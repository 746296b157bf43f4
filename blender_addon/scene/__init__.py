"""Blender's data in and out, in bulk. Nothing here calls the backend."""
