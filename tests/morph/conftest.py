import numpy as np
import pytest
import trimesh

from shape_tokens import Mesh


def _with_limbs(limbs, squash):
    sphere = trimesh.creation.icosphere(4)
    directions = np.array(limbs, float) / np.linalg.norm(limbs, axis=1, keepdims=True)
    radius = 1 + np.exp(14 * (sphere.vertices @ directions.T - 1)) @ np.linspace(1.3, 0.7, len(limbs))
    return Mesh(sphere.vertices * radius[:, None] * squash, sphere.faces)


@pytest.fixture(scope="session")
def meshes():
    """Two creatures without symmetry, and a ring."""
    ring = trimesh.creation.torus(1, 0.35, 48, 24)
    return [
        _with_limbs([[1, 0, 0], [-0.3, 1, 0.2], [-0.5, -1, 0.6], [0, -0.4, -1]], [1, 0.8, 0.7]),
        _with_limbs([[0.7, 0.7, 0], [-1, 0, 0.3], [0.2, -1, 0]], [0.7, 1.2, 0.9]),
        Mesh(ring.vertices, ring.faces),
    ]


@pytest.fixture(scope="session")
def tokens(model, meshes):
    return [model.encode(mesh, tokens=count) for mesh, count in zip(meshes, (512, 300, 400), strict=True)]


@pytest.fixture(scope="session")
def distance(model):
    """The mean distance from a cloud to a mesh or another cloud, in the cloud's diagonals."""

    def distance(cloud, surface):
        return model.compare(cloud, surface).attributes["error"].mean() / np.linalg.norm(np.ptp(cloud.points, axis=0))

    return distance
