"""Things to name, made of boxes and cylinders. They stand on +z."""

import numpy as np
import pytest
import trimesh
from trimesh.transformations import translation_matrix

from shape_tokens import Mesh


def box(centre, size):
    return trimesh.creation.box(size, translation_matrix(centre))


def legs(width, depth, height):
    return [box((x * width, y * depth, height / 2), (0.05, 0.05, height)) for x in (-0.5, 0.5) for y in (-0.5, 0.5)]


PARTS = {
    "chair": [box((0, 0, 0.45), (0.45, 0.45, 0.05)), box((0, 0.2, 0.72), (0.45, 0.05, 0.5)), *legs(0.4, 0.4, 0.43)],
    "table": [box((0, 0, 0.75), (1.5, 0.9, 0.05)), *legs(1.35, 0.75, 0.73)],
    "bottle": [trimesh.creation.revolve([[0, 0], [0.15, 0], [0.15, 0.6], [0.05, 0.75], [0.05, 1], [0, 1]])],
}


@pytest.fixture(scope="session")
def thing():
    def thing(name, seed=None):
        """With a seed, in other proportions."""
        mesh = trimesh.util.concatenate(PARTS[name])
        stretch = 1 if seed is None else np.random.default_rng(seed).uniform(0.85, 1.15, 3)
        return Mesh(mesh.vertices * stretch, mesh.faces)

    return thing


@pytest.fixture(scope="session")
def tokens(model, thing):
    return {name: model.encode(thing(name), tokens=1024) for name in PARTS}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, and the home that caches go to."""
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    return tmp_path
