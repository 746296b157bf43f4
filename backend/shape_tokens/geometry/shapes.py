"""The two kinds of geometry that go in and come out. Both have `positions`, `bounds`, `transformed` and `join`."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..errors import ShapeTokensError
from .colors import GREY
from .transforms import Bounds, transform_normals, transform_points

UP_AXES = ("y", "z")
SPLAT_AXES = ("splat_a", "splat_b", "splat_c")  # a Gaussian's principal axes, each one standard deviation long
VECTORS = ("viewpoint", *SPLAT_AXES)  # the attributes that turn with their cloud
MEASURED = ("opacity", *VECTORS)  # those that say how it was captured, which encoding reads


def check_up(up: str) -> None:
    if up not in UP_AXES:
        raise ShapeTokensError(f"the up axis must be y or z, not {up!r:.40}")


def tilt(up: str, new_up: str, part: float = 1) -> np.ndarray:
    """The rotation about x, for column vectors, that takes one up axis to another, or a `part` of the way."""
    angle = part * np.pi / 2 * (UP_AXES.index(new_up) - UP_AXES.index(up))
    cos, sin = np.round([np.cos(angle), np.sin(angle)], 15)  # so that a quarter turn is exact
    return np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]])


def _triples(values: np.ndarray, name: str, dtype: type) -> np.ndarray:
    array = np.asarray(values)
    kinds, kind = ("iu", "whole numbers") if dtype is np.int64 else ("iuf", "numbers")
    if array.ndim != 2 or array.shape[1] != 3 or array.dtype.kind not in kinds:
        raise ShapeTokensError(f"{name} must be [n, 3] {kind}, not {list(array.shape)} of {array.dtype}")
    return array.astype(dtype, copy=False)


def _check_columns(columns: dict[str, np.ndarray], count: int, owners: str) -> None:
    for name, values in columns.items():
        if np.shape(values) not in ((count,), (count, 3)):
            raise ShapeTokensError(f"there are {count:,} {owners}, but {name} is {list(np.shape(values))}")


def _colors(shape: Mesh | Cloud) -> np.ndarray:
    return shape.attributes.get("color", np.broadcast_to(GREY, shape.positions.shape))


def _join_attributes(parts: Sequence[Mesh | Cloud]) -> dict[str, np.ndarray]:
    """Those that all the parts have, and the colour if any has it."""
    names = set.intersection(*(set(part.attributes) for part in parts))
    joined = {name: np.concatenate([part.attributes[name] for part in parts]) for name in sorted(names)}
    if any("color" in part.attributes for part in parts):
        joined["color"] = np.concatenate([_colors(part) for part in parts])
    return joined


@dataclass(eq=False)
class Cloud:
    points: np.ndarray  # [n, 3] float64
    normals: np.ndarray | None = None  # [n, 3] float32
    attributes: dict[str, np.ndarray] = field(default_factory=dict)  # [n] or [n, 3] float32 each
    exact: bool = False  # drawn from a mesh, so even by area, without noise or outliers
    up: str = "z"

    def __post_init__(self) -> None:
        check_up(self.up)
        self.points = _triples(self.points, "points", np.float64)
        if self.normals is not None:
            self.normals = _triples(self.normals, "normals", np.float32)
            _check_columns({"normals": self.normals}, len(self), "points")
        _check_columns(self.attributes, len(self), "points")

    def __len__(self) -> int:
        return len(self.points)

    @property
    def positions(self) -> np.ndarray:
        return self.points

    @property
    def bounds(self) -> Bounds:
        return Bounds.of(self.points)

    def with_positions(self, positions: np.ndarray) -> Cloud:
        return replace(self, points=positions)

    def transformed(self, matrix: np.ndarray) -> Cloud:
        """Under a 3 x 3 or 4 x 4 matrix for column vectors."""
        normals = None if self.normals is None else transform_normals(self.normals, matrix)
        attributes = dict(self.attributes)
        for name in (name for name in VECTORS if np.ndim(attributes.get(name, 0)) == 2):
            attributes[name] = (attributes[name] @ matrix[:3, :3].T).astype(np.float32)
        return replace(self, points=transform_points(self.points, matrix), normals=normals, attributes=attributes)

    @staticmethod
    def join(parts: Sequence[Cloud]) -> Cloud:
        """One cloud with the first part's up axis. It has normals if every part does."""
        points, normals = [part.points for part in parts], [part.normals for part in parts if part.normals is not None]
        joined = np.concatenate(normals) if len(normals) == len(parts) else None
        return Cloud(np.concatenate(points), joined, _join_attributes(parts), up=parts[0].up)

    def keeping(self, names: Collection[str]) -> Cloud:
        return replace(self, attributes={name: values for name, values in self.attributes.items() if name in names})

    def take(self, index: np.ndarray | slice) -> Cloud:
        """The points that `index` picks, with everything that they carry."""
        normals = None if self.normals is None else self.normals[index]
        attributes = {name: values[index] for name, values in self.attributes.items()}
        return Cloud(self.points[index], normals, attributes, self.exact, self.up)


@dataclass(eq=False)
class Paint:
    """A mesh's base-colour textures. A plain material colour is an image of one pixel."""

    uv: np.ndarray  # [f, 3, 2] float32 at each face's corners; v runs upwards, and images repeat
    image: np.ndarray  # [f], which of the images each face shows
    images: list[np.ndarray]  # [h, w, 3] uint8 sRGB each, top row first

    def __post_init__(self) -> None:
        if self.uv.shape != (self.image.size, 3, 2) or self.image.ndim != 1 or self.image.dtype.kind != "i":
            raise ShapeTokensError("paint needs [f, 3, 2] texture coordinates and [f] image numbers")
        if not all(image.ndim == 3 and image.shape[2] == 3 and image.size for image in self.images):
            raise ShapeTokensError("paint's images must be [h, w, 3]")
        if self.image.size and not 0 <= self.image.min() <= self.image.max() < len(self.images):
            raise ShapeTokensError(f"a face shows an image beyond the {len(self.images):,} that the paint has")

    @staticmethod
    def of(mesh: Mesh) -> Paint:
        """The mesh's own paint. A mesh without any gets a strip with a pixel for each face."""
        if mesh.paint:
            return mesh.paint
        count = len(mesh.faces)
        strip = _colors(mesh)[mesh.faces].mean(1) if "color" in mesh.attributes else GREY[None]
        uv = np.broadcast_to((np.arange(count, dtype=np.float32)[:, None, None] + 0.5) / count, (count, 3, 2))
        return Paint(uv, np.zeros(count, np.int32), [(strip[None] * 255 + 0.5).astype(np.uint8)])

    @staticmethod
    def join(parts: Sequence[Paint]) -> Paint:
        images = {id(image): image for part in parts for image in part.images}  # instances share theirs
        number = {key: index for index, key in enumerate(images)}
        shown = [np.array([number[id(image)] for image in part.images], np.int32)[part.image] for part in parts]
        return Paint(np.concatenate([part.uv for part in parts]), np.concatenate(shown), list(images.values()))

    def color_at(self, face: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The colours [n, 3] at barycentric `weights` [n, 3] of the faces `face` [n]."""
        uv = np.nan_to_num(np.einsum("nc,nci->ni", weights, self.uv[face]), posinf=0, neginf=0) % 1
        sizes = np.array([image.shape[:2] for image in self.images])
        shown = self.image[face]
        row, column = np.minimum((np.c_[1 - uv[:, 1], uv[:, 0]] * sizes[shown]).astype(int), sizes[shown] - 1).T
        color, order = np.empty((len(face), 3), np.float32), shown.argsort(kind="stable")
        groups = np.split(order, np.bincount(shown, minlength=len(self.images)).cumsum()[:-1])
        for image, here in zip(self.images, groups, strict=True):
            color[here] = image[row[here], column[here]] / 255
        return color


@dataclass(eq=False)
class Mesh:
    vertices: np.ndarray  # [v, 3] float64
    faces: np.ndarray  # [f, 3] int64, counter-clockwise seen from outside
    attributes: dict[str, np.ndarray] = field(default_factory=dict)  # [v] or [v, 3] float32 each
    paint: Paint | None = None
    up: str = "z"

    def __post_init__(self) -> None:
        check_up(self.up)
        self.vertices = _triples(self.vertices, "vertices", np.float64)
        self.faces = _triples(self.faces, "faces", np.int64)
        if self.faces.size and not 0 <= self.faces.min() <= self.faces.max() < len(self.vertices):
            raise ShapeTokensError(f"a face refers to a vertex beyond the {len(self.vertices):,} that the mesh has")
        _check_columns(self.attributes, len(self.vertices), "vertices")
        if self.paint is not None and len(self.paint.image) != len(self.faces):
            raise ShapeTokensError(f"there are {len(self.faces):,} faces but paint for {len(self.paint.image):,}")

    @property
    def positions(self) -> np.ndarray:
        return self.vertices

    @property
    def bounds(self) -> Bounds:
        return Bounds.of(self.vertices)

    @property
    def volume(self) -> float:
        """What the faces enclose, if they are watertight."""
        corner, _, _, cross, _ = self.face_geometry()
        return float(np.einsum("ij,ij->", corner - self.bounds.centre, cross) / 6)

    def with_positions(self, positions: np.ndarray) -> Mesh:
        return replace(self, vertices=positions)

    def transformed(self, matrix: np.ndarray) -> Mesh:
        """Under a 3 x 3 or 4 x 4 matrix for column vectors. A mirroring reverses the faces, so they still face out."""
        corners = slice(None, None, -1 if np.linalg.det(matrix[:3, :3]) < 0 else 1)
        paint = self.paint and replace(self.paint, uv=self.paint.uv[:, corners])
        return replace(
            self, vertices=transform_points(self.vertices, matrix), faces=self.faces[:, corners], paint=paint
        )

    @staticmethod
    def join(parts: Sequence[Mesh]) -> Mesh:
        """One mesh with the first part's up axis. No vertices are merged."""
        starts = np.cumsum([0, *(len(part.vertices) for part in parts[:-1])])
        faces = np.concatenate([part.faces + start for part, start in zip(parts, starts, strict=True)])
        paint = Paint.join([Paint.of(part) for part in parts]) if any(part.paint for part in parts) else None
        vertices = np.concatenate([part.vertices for part in parts])
        return Mesh(vertices, faces, _join_attributes(parts), paint, parts[0].up)

    def face_geometry(self) -> tuple[np.ndarray, ...]:
        """Each face's first corner, two edges from it, their cross product, and its length: 0 unless finite."""
        corner = self.vertices.take(self.faces[:, 0], 0)
        with np.errstate(invalid="ignore", over="ignore"):
            edge_b, edge_c = (self.vertices.take(self.faces[:, i], 0) - corner for i in (1, 2))
            cross = np.cross(edge_b, edge_c)
            length = np.nan_to_num(np.sqrt(np.einsum("ij,ij->i", cross, cross)), posinf=0)
        if not length.any():
            raise ShapeTokensError("the mesh has no surface: its faces are missing, without area or not finite")
        return corner, edge_b, edge_c, cross, length

    def attributes_at(self, face: np.ndarray, weights: np.ndarray) -> dict[str, np.ndarray]:
        """The attributes, and the paint as "color", at barycentric `weights` [n, 3] of the faces `face` [n]."""
        found = {
            name: np.einsum("nc,nc...->n...", weights, values[self.faces[face]]).astype(np.float32)
            for name, values in self.attributes.items()
        }
        return found if self.paint is None else found | {"color": self.paint.color_at(face, weights)}
