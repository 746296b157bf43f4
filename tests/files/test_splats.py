"""Gaussian splats give their centres, colours and flat sides."""

import numpy as np
import pytest

from shape_tokens import ShapeTokensError
from shape_tokens.files import read_shape
from shape_tokens.geometry.splats import surface_of_splats
from shape_tokens.geometry.transforms import unit

HALF = 0.5**0.5


def ply(path, **elements):
    """Each element is its type, its properties' names and its rows."""
    header, body = "ply\nformat binary_little_endian 1.0\n", b""
    for element, (kind, names, rows) in elements.items():
        header += f"element {element} {len(rows)}\n" + "".join(f"property {kind} {name}\n" for name in names.split())
        body += np.array(rows, {"float": "<f4", "uint": "<u4"}[kind]).tobytes()
    path.write_bytes(f"{header}end_header\n".encode() + body)
    return read_shape(path)


def standard(path, rows, scales="scale_0 scale_1 scale_2"):
    return ply(path, vertex=("float", f"x y z f_dc_0 f_dc_1 f_dc_2 opacity {scales} rot_0 rot_1 rot_2 rot_3", rows))


def test_the_standard_layout(tmp_path):
    orange = 1.7725, 0, -5
    disc = 1, 2, 3, *orange, 0, -2, -2, -6, 2, 2, 0, 0  # turned a quarter about x, by a quaternion of any length
    ball, needle = (4, 5, 6, *orange, 9, -2, -2, -2, 1, 0, 0, 0), (7, 8, 9, *orange, 9, -6, -2, -6.1, 1, 0, 0, 0)
    haze = 0, 0, 0, *orange, -3, -2, -2, -6, 1, 0, 0, 0
    cloud = standard(tmp_path / "a.ply", [disc, haze, ball, needle])
    np.testing.assert_array_equal(cloud.points, [[1, 2, 3], [4, 5, 6], [7, 8, 9]])
    np.testing.assert_allclose(np.abs(cloud.normals), [[0, 1, 0], [0, 0, 0], [0, 0, 0]], atol=1e-6)
    np.testing.assert_allclose(cloud.attributes["color"], [[1, 0.5, 0]] * 3, atol=1e-4)
    np.testing.assert_allclose(cloud.attributes["opacity"], [0.5, 1, 1], atol=1e-3)
    with pytest.raises(ShapeTokensError, match="opacity"):
        standard(tmp_path / "a.ply", [haze])


def test_two_dimensional_splats_are_discs(tmp_path):
    cloud = standard(tmp_path / "a.ply", [(0, 0, 0, 0, 0, 0, 5, -2, -9, HALF, 0, HALF, 0)], "scale_0 scale_1")
    np.testing.assert_allclose(cloud.normals, [[1, 0, 0]], atol=1e-6)


def test_the_compressed_layout(tmp_path):
    groups = ("x", "y", "z"), ("scale_x", "scale_y", "scale_z"), ("r", "g", "b")
    ranges = " ".join(f"{end}_{name}" for group in groups for end in ("min", "max") for name in group)
    chunks = [(x, 0, 0, x + 1, 2, 4, -6, -6, -6, -2, -2, -2, 0, 0.5, 0, 1, 1, 0.5) for x in (0, 10)]
    # At the far end of x and z, thin along z, with w the largest of a quarter turn about x.
    splat = 2047 << 21 | 2047, 1023 << 20 | 512 << 10 | 512, 2047 << 21 | 1023 << 11, 0xFF00FF80
    names = "packed_position packed_rotation packed_scale packed_color"
    cloud = ply(tmp_path / "a.ply", chunk=("float", ranges, chunks), vertex=("uint", names, [splat] * 257))
    np.testing.assert_allclose(cloud.points[255:], [[1, 0, 4], [11, 0, 4]])
    np.testing.assert_allclose(np.abs(cloud.normals[0]), [0, 1, 0], atol=0.01)
    np.testing.assert_allclose(
        [*cloud.attributes["color"][0], cloud.attributes["opacity"][0]], [1, 0.5, 0.5, 128 / 255]
    )


def ball_of_splats(path, furnished=False):
    """Its top is a few wide discs, as a plain surface is, and the rest many small ones."""
    rng = np.random.default_rng(0)
    normals = unit(rng.normal(size=(6000, 3)))
    normals = np.vstack([normals[normals[:, 2] < 0.7], normals[normals[:, 2] >= 0.7][:150]])
    width = np.log(np.where(normals[:, 2] < 0.7, 0.04, 0.1))
    turns = np.c_[1 + normals[:, 2], -normals[:, 1], normals[:, 0], 0 * width]
    rows = np.c_[normals, 0 * normals, 0 * width + 4, width, width, 0 * width - 6, turns]
    return standard(path, np.vstack([rows, np.c_[0.5 * rows[:, :3], rows[:, 3:]]]) if furnished else rows)


def test_an_object_of_splats_is_scanned_from_outside(tmp_path):
    matrix = 3 * np.roll(np.eye(3), 1, 0)
    scan = surface_of_splats(ball_of_splats(tmp_path / "a.ply").transformed(matrix))
    radii, heights = np.linalg.norm(scan.points, axis=1) / 3, (scan.points @ matrix)[:, 2] / 9
    assert np.median(np.abs(radii - 1)) < 0.01 and (heights > 0.7).mean() == pytest.approx(0.15, abs=0.03)
    assert ((scan.attributes["viewpoint"] * scan.points).sum(1) > 0).mean() > 0.9


def test_the_splats_of_a_place_keep_what_is_inside(tmp_path):
    room = ball_of_splats(tmp_path / "a.ply", furnished=True)
    assert surface_of_splats(room) is room
