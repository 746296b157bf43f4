"""The plain forms that every modeller starts from, which collections of finished models lack."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from trimesh import Trimesh, creation

from shape_tokens import Mesh


def _sides(rng: Generator) -> int:
    return int(rng.integers(12, 40))


FORMS: dict[str, Callable[[Generator], Trimesh]] = {
    "cube": lambda rng: creation.box(rng.uniform(0.97, 1.03, 3)),
    "box": lambda rng: creation.box([rng.uniform(1.4, 2.5), rng.uniform(0.9, 1.4), rng.uniform(0.6, 1.2)]),
    "plane": lambda rng: creation.box([1, rng.uniform(1, 1.5), 1e-5]),
    "sphere": lambda rng: creation.icosphere(int(rng.integers(1, 4))),
    "cylinder": lambda rng: creation.cylinder(1, rng.uniform(1.5, 4), _sides(rng)),
    "disc": lambda rng: creation.cylinder(1, rng.uniform(1e-5, 0.05), _sides(rng)),
    "cone": lambda rng: creation.cone(1, rng.uniform(1.5, 3), _sides(rng)),
    "pyramid": lambda rng: creation.cone(1, rng.uniform(0.8, 2), 4),
    "torus": lambda rng: creation.torus(1, rng.uniform(0.15, 0.4), _sides(rng), 12),
    "capsule": lambda rng: creation.capsule(rng.uniform(1, 3), 1),
    "tube": lambda rng: creation.annulus(rng.uniform(0.6, 0.9), 1, rng.uniform(2, 6), _sides(rng)),
}


def primitives(count: int) -> list[tuple[str, Mesh]]:
    """`count` of each form, with its name, standing on +z."""
    made = [(name, form(np.random.default_rng(seed))) for name, form in FORMS.items() for seed in range(count)]
    return [(name, Mesh(mesh.vertices, mesh.faces)) for name, mesh in made]
