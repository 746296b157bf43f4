"""Meshes, clouds and what is done to them without a model. `shapes` and `sampling` need only numpy."""
