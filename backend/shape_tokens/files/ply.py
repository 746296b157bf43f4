"""PLY in and out, with any per-point attributes. Writing needs only numpy."""

from os import PathLike
from pathlib import Path
from urllib.parse import quote, unquote

import numpy as np

from ..errors import ShapeTokensError
from ..geometry.shapes import Cloud, Mesh, Paint
from .atomic import atomic_write
from .colors import read_texture, unit_colors
from .ply_elements import TYPES, Columns, read_elements
from .polygons import triangulate

POSITION, NORMAL, COLOR = ("x", "y", "z"), ("nx", "ny", "nz"), ("red", "green", "blue")
NORMALS = (NORMAL, ("normal_x", "normal_y", "normal_z"))
COLORS = (COLOR, ("diffuse_red", "diffuse_green", "diffuse_blue"), ("r", "g", "b"))
UVS = (("s", "t"), ("u", "v"), ("texture_u", "texture_v"))
RESERVED = {"alpha", "normal", *(name for names in (POSITION, *NORMALS, *COLORS) for name in names)}
FLOAT_ERROR = 1e-6  # of the diagonal: far below the model's own error


def write_ply(path: str | PathLike[str], shape: Cloud | Mesh) -> None:
    """Write binary PLY. Positions are doubles where floats would lose detail."""
    points = shape.points if isinstance(shape, Cloud) else shape.vertices
    columns = dict(zip(POSITION, _narrowed(points).T, strict=True))
    if isinstance(shape, Cloud) and shape.normals is not None:
        columns.update(zip(NORMAL, shape.normals.T, strict=True))
    for name, values in shape.attributes.items():
        if values.ndim == 1:
            columns[_escaped(name)] = values.astype(np.float32)
        elif name == "color":
            columns.update(zip(COLOR, (np.nan_to_num(values).clip(0, 1) * 255).round().astype("u1").T, strict=True))
        else:
            columns.update(zip([f"{_escaped(name)}_{axis}" for axis in "xyz"], values.astype("f4").T, strict=True))

    type_names = {np.dtype(code): name for name, code in TYPES.items()}
    header = ["ply", "format binary_little_endian 1.0", f"comment up {shape.up}", f"element vertex {len(points)}"]
    header += (f"property {type_names[values.dtype]} {name}" for name, values in columns.items())
    layout = [(name, values.dtype.newbyteorder("<")) for name, values in columns.items()]
    tables: list[np.ndarray] = [np.rec.fromarrays(list(columns.values()), dtype=layout)]
    if isinstance(shape, Mesh):
        header += f"element face {len(shape.faces)}", "property list uchar int vertex_indices"
        tables.append(np.rec.fromarrays([np.full(len(shape.faces), 3), *shape.faces.T], formats="u1,<i4,<i4,<i4"))
    with atomic_write(path) as temporary, temporary.open("wb") as file:
        file.write("\n".join([*header, "end_header\n"]).encode())
        for table in tables:
            file.write(table.data)


def _narrowed(points: np.ndarray) -> np.ndarray:
    if not len(points):
        return points
    low, high = np.fmin.reduce(points), np.fmax.reduce(points)
    reach, single = np.abs([low, high]).max(), np.finfo(np.float32)
    fits = 1e-30 < reach < 1e30 and reach * single.eps / 2 <= FLOAT_ERROR * np.linalg.norm(high - low)
    return points.astype(np.float32) if fits else points


def _escaped(name: str) -> str:
    """Percent-encode whatever would break the header, or be read back as another property."""
    if name.lower() in RESERVED or name.endswith(("_x", "_y", "_z")):
        return f"{quote(name[:-1])}%{ord(name[-1]):02X}"
    return quote(name)


def read_ply(path: Path) -> Mesh | Cloud:
    elements, comments = read_elements(path.read_bytes())
    texture_names = [" ".join(words[1:]) for words in comments if words[0] == "TextureFile"]
    up = "y" if ["up", "y"] in comments else "z"
    vertex, face = elements.get("vertex", {}), elements.get("face", {})
    if (points := _pop(vertex, POSITION)) is None:
        raise ShapeTokensError("it has no vertices with x, y and z")
    normals, colors = _pop(vertex, *NORMALS), _pop(vertex, *COLORS)
    uv = _pop(vertex, *UVS) if texture_names else None
    vertex.pop("alpha", None)
    attributes = {}
    if colors is not None:
        attributes["color"] = (colors / np.float32(255)) if colors.dtype == np.uint8 else unit_colors(colors)
    for name in [name[:-2] for name in vertex if name.endswith("_x")]:
        if (vectors := _pop(vertex, tuple(f"{name}_{axis}" for axis in "xyz"))) is not None:
            attributes[unquote(name)] = vectors.astype(np.float32)
    attributes |= {unquote(name): values.astype(np.float32) for name, values in vertex.items() if values.ndim == 1}

    if "tristrips" in elements:
        raise ShapeTokensError("it holds triangle strips: export it with faces")
    if not face:
        return Cloud(points, normals, attributes, up=up)
    key = "vertex_indices" if "vertex_indices" in face else "vertex_index"
    corners, sizes = face[key].ravel().astype(np.int64), face[f"{key} sizes"].ravel().astype(np.int64)
    triangles = triangulate(points.astype(float), corners, sizes)
    mesh = Mesh(points, corners[triangles], attributes, up=up)

    if "texcoord" in face and face["texcoord"].size == 2 * len(corners):
        uv = face["texcoord"].reshape(-1, 2)
    elif uv is not None:
        uv = uv[corners]
    images = [image for name in texture_names if (image := read_texture(path, name)) is not None]
    if uv is not None and images and len(images) == len(texture_names):
        image_of = np.repeat(face.get("texnumber", 0 * sizes), sizes).astype(np.int64).clip(0, len(images) - 1)
        mesh.paint = Paint(uv[triangles].astype(np.float32), image_of[triangles[:, 0]], images)
    return mesh


def _pop(columns: Columns, *spellings: tuple[str, ...]) -> np.ndarray | None:
    for names in spellings:
        if all(name in columns for name in names):
            return np.column_stack([columns.pop(name) for name in names])
    return None
