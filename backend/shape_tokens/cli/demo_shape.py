"""The demo's shape: a trefoil knot of twisted rope, with smooth curves, sharp grooves and parts that pass close."""

import numpy as np

from ..geometry.shapes import Mesh

STRANDS, TWISTS = 4, 5


def demo_shape(along: int = 720, around: int = 64) -> Mesh:
    t = np.linspace(0, 2 * np.pi, along, endpoint=False)
    outward = np.column_stack([np.cos(2 * t + np.pi / 2), np.sin(2 * t + np.pi / 2), 0 * t])
    # The knot lies on a torus, whose normal gives it a frame that closes on itself.
    normal = np.cos(3 * t)[:, None] * outward + np.sin(3 * t)[:, None] * [0, 0, 1]
    centre = 2 * outward + normal
    across = np.cross(np.roll(centre, -1, 0) - np.roll(centre, 1, 0), normal)
    across /= np.linalg.norm(across, axis=1, keepdims=True)

    angle = np.linspace(0, 2 * np.pi, around, endpoint=False)
    radius = 0.42 + 0.18 * np.abs(np.cos(STRANDS * angle / 2))
    turned = angle + TWISTS * t[:, None]  # [along, around]
    rings = np.cos(turned)[..., None] * normal[:, None] + np.sin(turned)[..., None] * across[:, None]
    vertices = centre[:, None] + radius[:, None] * rings

    a = np.arange(along * around).reshape(along, around)
    b, d = np.roll(a, -1, 1), np.roll(a, -1, 0)
    c = np.roll(b, -1, 0)
    return Mesh(vertices.reshape(-1, 3), np.stack([a, b, c, a, c, d], -1).reshape(-1, 3))
