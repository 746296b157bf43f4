"""A shape of unit size, alone or on a table, in a room or on a site, and the views from which it is scanned."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from shape_tokens import Mesh
from shape_tokens.geometry.transforms import affine, unit

from ..generated import generate_shape, log_uniform
from ..loading import to_unit
from .props import any_rotation, box, machined, smoothed, terrain, thin_walled, tree, wires
from .views import View, camera, flight, panorama

MOST_FACES = 30_000  # that copies of one shape may add to a scene


class Scene(NamedTuple):
    mesh: Mesh
    views: list[View]  # none if its surface is to be sampled evenly


def make_scene(shape: Mesh, rng: Generator) -> Scene:
    if (kind := rng.random()) < 0.2:
        shape = machined(rng)
    elif kind < 0.21:
        shape = wires(rng)
    elif kind < 0.36:
        shape = thin_walled(rng)
    elif kind < 0.62:
        shape = smoothed(shape, rng)
    shape = _unit(shape.transformed(np.diag(np.exp(rng.normal(0, 0.12, 3)))))
    return list(SETTINGS)[rng.choice(len(SETTINGS), p=list(SETTINGS.values()))](shape, rng)


def _unit(mesh: Mesh) -> Mesh:
    shape = to_unit(mesh)
    assert isinstance(shape, Mesh)
    return shape


def _around(rng: Generator, count: int, lowest: float, width: float = 1) -> list[View]:
    """Cameras that look at the origin, from no lower than the sine `lowest`."""
    eyes = unit(rng.normal(size=(count, 3)) * [1, 1, 0])
    heights = lowest + (1 - lowest) * (np.arange(count) + rng.random(count))[:, None] / count
    eyes = (eyes * np.sqrt(1 - heights**2) + heights * [0, 0, 1]) * width * rng.uniform(0.8, 3)
    return [camera(eye, np.zeros(3), width, rng) for eye in eyes]


def _alone(shape: Mesh, rng: Generator) -> Scene:
    if rng.random() < 0.33:
        return Scene(shape, [])
    return Scene(shape, _around(rng, rng.choice([1, 2, 4, 6, 8, 10, 14, 20, 30]), rng.choice([-1, -1, -1, 0])))


def _apart(shape: Mesh, rng: Generator) -> Scene:
    """Small things float beside a large one, and are as real as it is."""
    others = [_something(shape, rng) for _ in range(rng.integers(1, 5))]
    places = unit(rng.normal(size=(len(others), 3))) * rng.uniform(0.4, 1.5, (len(others), 1))
    moved = [
        other.transformed(affine(any_rotation(rng) * log_uniform(rng, 0.03, 0.5), place))
        for other, place in zip(others, places, strict=True)
    ]
    return Scene(Mesh.join([shape, *moved]), [] if rng.random() < 0.6 else _around(rng, 8, -1, 2))


def _something(shape: Mesh, rng: Generator) -> Mesh:
    if (kind := rng.random()) < 0.5 and len(shape.faces) < MOST_FACES / 8:
        return shape
    return _unit(
        generate_shape(rng) if kind < 0.1 else machined(rng) if kind < 0.75 else box(rng.uniform(0.1, 1, 3), [0, 0, 0])
    )


def _stood(shape: Mesh, size: float, place: np.ndarray, rng: Generator) -> Mesh:
    turn = Rotation.from_rotvec([0, 0, rng.uniform(0, 2 * np.pi) * rng.integers(2)]).as_matrix()
    return shape.transformed(affine(size * turn, place - [0, 0, size * shape.bounds.low[2]]))


def _clutter(shape: Mesh, count: int, floor: np.ndarray, rng: Generator) -> list[Mesh]:
    places = np.insert(rng.uniform(-0.42, 0.42, (count, 2)) * floor, 2, 0, 1)
    return [_stood(_something(shape, rng), log_uniform(rng, 0.25, 1.2), place, rng) for place in places]


def _table(shape: Mesh, rng: Generator) -> Scene:
    size = rng.uniform(1, 5, 2)
    parts = [
        _stood(shape, 1, np.zeros(3), rng),
        box([*size, 0.04], [0, 0, -0.04]),
        *_clutter(shape, rng.integers(5), size, rng),
    ]
    if rng.random() < 0.5:
        parts.append(box([8, 8, 0.1], [0, 0, -rng.uniform(0.3, 2)]))
    if rng.random() < 0.3:
        parts.append(box([0.05, 6, 3], [size[0] / 2, 0, -1]))
    return Scene(Mesh.join(parts), _around(rng, rng.choice([1, 1, 1, 3, 8, 16]), 0.2, rng.uniform(1.2, 3)))


def _room(shape: Mesh, rng: Generator) -> Scene:
    size = np.array([*rng.uniform(2, 5, 2), rng.uniform(1.2, 2)])
    walls = box(size, [0, 0, 0])
    parts = [Mesh(walls.vertices, walls.faces[:, ::-1]), *_clutter(shape, rng.integers(9), size[:2], rng)]
    for _ in range(rng.integers(5)):  # pillars, beams, doors and cupboards, against the walls
        extent, place, axis = size * rng.uniform(0.03, 0.6, 3), size * rng.uniform(-0.4, 0.4, 3), rng.integers(2)
        extent[axis], place[axis] = log_uniform(rng, 0.03, 0.6), size[axis] * rng.choice([-0.5, 0.5])
        parts.append(box(extent, place.clip([-np.inf, -np.inf, 0])))
    eyes = size * (rng.uniform(-0.3, 0.3, (rng.choice([1, 1, 2, 4, 12]), 3)) + np.array([0, 0, 0.6]))
    if (kind := rng.random()) < 0.12:
        return Scene(Mesh.join(parts), [])
    if kind < 0.6:
        return Scene(Mesh.join(parts), [panorama(eye, -60, 80) for eye in eyes[:4]])
    targets = eyes + unit(rng.normal(size=eyes.shape) * [1, 1, 0.3] - [0, 0, 0.3])
    return Scene(Mesh.join(parts), [camera(eye, target, 1.2, rng) for eye, target in zip(eyes, targets, strict=True)])


def _site(shape: Mesh, rng: Generator) -> Scene:
    width = rng.uniform(4, 16)
    ground, plant, wooded = terrain(rng, width), tree(rng), rng.choice([0, 0.3, 0.6, 0.9])
    spots = ground.vertices[rng.integers(len(ground.vertices), size=24)] * [0.9, 0.9, 1]
    parts = [
        _stood(
            plant if rng.random() < wooded else _something(shape, rng),
            log_uniform(rng, 0.6, 3),
            spot - [0, 0, 0.2],
            rng,
        )
        for spot in spots[: rng.integers(2, 18)]
    ]
    eyes = spots[-rng.choice([1, 1, 2, 5]) :] * [0.6, 0.6, 1] + [0, 0, rng.uniform(0.3, 0.9)]
    views = [
        [flight(width, rng) for _ in eyes],
        [panorama(eye, -40, 50) for eye in eyes],
        [panorama(eyes[0], -25, 10)],
        _around(rng, 2 * len(eyes), 0.3, width),
    ][rng.integers(4)]
    return Scene(Mesh.join([ground, *parts]), views)


SETTINGS: dict[Callable[[Mesh, Generator], Scene], float] = {
    _alone: 0.68,
    _apart: 0.05,
    _table: 0.1,
    _room: 0.07,
    _site: 0.1,
}
