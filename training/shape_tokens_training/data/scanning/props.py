"""What scanners meet and collections of meshes lack: machined parts, worn surfaces, wires, trees and ground."""

import numpy as np
from mapbox_earcut import triangulate_float64
from numpy.random import Generator
from scipy.sparse import csr_array
from scipy.spatial.transform import Rotation

from shape_tokens import Mesh
from shape_tokens.geometry.transforms import affine, unit

from ..generated import grid_mesh, log_uniform, waves

SMOOTHED_FACES = 6000  # subdividing stops once a mesh has this many


def circle(corners: int, radius: float | np.ndarray = 1.0) -> np.ndarray:
    angle = (np.arange(corners) + 0.5) * 2 * np.pi / corners
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])


def extrude(outline: np.ndarray, *holes: np.ndarray) -> Mesh:
    """A prism from z = 0 to 1. All its rings run counter-clockwise."""
    rings = [outline, *(hole[::-1] for hole in holes)]
    flat, ends = np.vstack(rings), np.cumsum([len(ring) for ring in rings])
    cap, count = triangulate_float64(flat, ends.astype(np.uint32)).reshape(-1, 3).astype(int), len(flat)
    start = np.arange(count)
    end = np.concatenate([np.roll(ring, -1) for ring in np.split(start, ends[:-1])])
    walls = np.column_stack([start, end, end + count, start, end + count, start + count]).reshape(-1, 3)
    vertices = np.vstack([np.insert(flat, 2, height, 1) for height in (0, 1)])
    return Mesh(vertices, np.vstack([cap[:, ::-1], cap + count, walls]))


def box(size: np.ndarray | list[float], base: np.ndarray | list[float]) -> Mesh:
    """`base` is the middle of its bottom."""
    return extrude(circle(4, 0.5**0.5)).transformed(affine(np.diag(size), np.asarray(base)))


def rod(start: np.ndarray, end: np.ndarray, radius: float) -> Mesh:
    across = unit(np.cross(end - start, [0.3, 0.5, 0.8]))
    axes = [across * radius, unit(np.cross(end - start, across)) * radius, end - start]
    return extrude(circle(8)).transformed(affine(np.column_stack(axes), start))


def machined(rng: Generator) -> Mesh:
    """Plates, bosses, gears and ribs, square to each other."""
    parts = []
    for _ in range(rng.choice([1, 1, 2, 3, 5])):
        size = np.array([*rng.uniform(0.2, 1, 2), log_uniform(rng, 0.02, 2)])
        size[1] = size[rng.integers(2)]
        part = extrude(*_outline(rng)).transformed(affine(np.diag(size), rng.normal(0, 0.2, 3) - [0, 0, size[2] / 2]))
        parts.append(part.transformed(np.roll(np.eye(3), rng.integers(3), 0)))
    if rng.random() < 0.3:
        count, size = rng.integers(2, 16), rng.uniform(0.3, 1.5, 3)
        size[0] = rng.uniform(0.1, 0.6) / count
        parts += [box(size, [x, 0, 0]) for x in np.linspace(-0.6, 0.6, count)]
    return Mesh.join(parts)


def thin_walled(rng: Generator) -> Mesh:
    """A moulded or sheet-metal part: a plate, ribs and a rim, all of one thickness, which noise could pass for."""
    wall, outline = log_uniform(rng, 0.012, 0.12), _outline(rng)[0]
    parts = [extrude(outline).transformed(np.diag([1, 1, wall]))]
    if rng.random() < 0.5:
        parts.append(extrude(outline, outline * (1 - wall)).transformed(np.diag([1, 1, rng.uniform(0.2, 1.5)])))
    for turn in np.eye(3), Rotation.from_euler("z", rng.choice([90, 60]), degrees=True).as_matrix():
        size, places = [wall, *rng.uniform([1, 0.15], [2, 1.2])], np.linspace(-0.7, 0.7, rng.choice([0, 1, 3, 5, 8]))
        parts += [box(size, [x, 0, wall]).transformed(turn) for x in places]
    return Mesh.join(parts)


def _outline(rng: Generator) -> list[np.ndarray]:
    """A polygon, circle or gear of radius about 1, perhaps rounded, and the holes in it."""
    teeth = int(rng.integers(8, 60))
    outline = [
        circle(4, 1.3),
        circle(64),
        circle(corners := int(rng.integers(5, 10)), rng.uniform(0.95, 1.4, corners)),
        circle(8 * teeth, 1 + (1.5 * np.sin(np.arange(8 * teeth) * np.pi / 4)).clip(-1, 1) * 1.5 / teeth),
    ][rng.choice(4, p=[0.4, 0.3, 0.2, 0.1])]
    for _ in range(rng.choice([0, 0, 1, 3]) * (len(outline) < 64)):
        cut, step = rng.uniform(0.05, 0.25), np.roll(outline, -1, 0) - outline
        outline = (outline[:, None] + step[:, None] * [[cut], [1 - cut]]).reshape(-1, 2)
    if (kind := rng.random()) < 0.25:
        return [outline, outline * rng.uniform(0.3, 0.95)]
    hole = circle(rng.choice([4, 6, 32, 32]), rng.uniform(0.04, 0.18))
    return [outline, *(hole + place for place in circle(rng.integers(1, 7), 0.45) if kind < 0.6)]


def smoothed(mesh: Mesh, rng: Generator) -> Mesh:
    """Subdivided and rounded, and often roughened, as sculpted and weathered things are."""
    vertices, faces = mesh.vertices, mesh.faces
    while len(faces) < SMOOTHED_FACES:
        ends = np.sort(faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2), 1)
        edges, edge = np.unique(ends @ [len(vertices), 1], return_inverse=True)
        corners = np.hstack([faces, len(vertices) + edge.reshape(-1, 3)])
        vertices = np.vstack([vertices, (vertices[edges // len(vertices)] + vertices[edges % len(vertices)]) / 2])
        faces = corners[:, [0, 3, 5, 1, 4, 3, 2, 5, 4, 3, 4, 5]].reshape(-1, 3)
        links = csr_array((np.ones(faces.size), (faces.ravel(), np.roll(faces, 1, 1).ravel())), (len(vertices),) * 2)
        links = links + links.T
        vertices = 0.3 * vertices + 0.7 * (links @ vertices) / links.sum(1)[:, None].clip(1)
    for _ in range(rng.integers(3)):
        frequency = log_uniform(rng, 5, 80)
        vertices = vertices + waves(rng, vertices, frequency, 3) * rng.uniform(0, 0.15) / frequency
    return Mesh(vertices, faces)


def wires(rng: Generator) -> Mesh:
    radius = log_uniform(rng, 0.001, 0.02)
    ends = rng.uniform(-0.5, 0.5, (int(log_uniform(rng, 3, 60)), 2, 3))
    return Mesh.join([rod(start, end, radius) for start, end in ends])


def tree(rng: Generator) -> Mesh:
    """Of height about 1, with leaves in bunches along its branches."""
    heights, spread = rng.uniform(rng.uniform(0.1, 0.6), 1, 40), rng.uniform(0.1, 0.4)
    roots = heights[:, None] * [0, 0, 1]
    tips = roots + rng.normal(0, spread, (40, 3)) * [1, 1, 0.3] * (1.1 - heights[:, None])
    count = int(log_uniform(rng, 200, 2500))
    branch = rng.integers(40, size=count)
    places = roots[branch] + (tips - roots)[branch] * rng.uniform(0.2, 1, (count, 1)) + rng.normal(0, 0.02, (count, 3))
    leaves = places[:, None] + rng.normal(0, log_uniform(rng, 0.004, 0.02), (count, 3, 3))
    wood = [rod(root, tip, 0.003) for root, tip in zip(roots[:4], tips[:4], strict=True)]
    trunk = rod(np.array([0, 0, -0.2]), np.array([0.01, 0, 0.95]), rng.uniform(0.008, 0.03))
    return Mesh.join([trunk, *wood, Mesh(leaves.reshape(-1, 3), np.arange(3 * count).reshape(-1, 3))])


def terrain(rng: Generator, width: float) -> Mesh:
    """From level to rugged, with detail at several scales."""
    side = np.linspace(-0.5, 0.5, 80)
    flat = np.stack(np.meshgrid(side, side, [0.0]), -1).reshape(-1, 3)
    slope = log_uniform(rng, 0.005, 0.25)
    for frequency in 3, 10, 30, 80:
        flat[:, 2:] += waves(rng, flat[:, :2], frequency) * slope * rng.random() / frequency
    return grid_mesh(width * flat.reshape(80, 80, 3), closed=False)


def any_rotation(rng: Generator) -> np.ndarray:
    return Rotation.from_quat(rng.normal(size=4)).as_matrix()
