"""LAS, E57 and PCD files, at survey coordinates and with colours of any depth."""

import sys

import numpy as np
import pytest

from shape_tokens import ShapeTokensError
from shape_tokens.files import SHAPE_SUFFIXES, find_files, read_shape

laspy, pye57, pypcd4 = map(pytest.importorskip, ("laspy", "pye57", "pypcd4"))

RNG = np.random.default_rng(0)
SITE = np.array([512_000.0, 5_412_000, 300])
POINTS = SITE + RNG.normal(size=(2000, 3)).round(3)
COLORS = RNG.integers(0, 256, (2000, 3))
NORMALS = np.tile(np.float32([0, 0.6, 0.8]), (2000, 1))


def write_las(path, colors=COLORS * 257, point_format=7):
    header = laspy.LasHeader(point_format=point_format)
    header.offsets, header.scales = SITE, [0.001] * 3
    data = laspy.LasData(header)
    data.x, data.y, data.z = POINTS.T
    if colors is not None:
        data.red, data.green, data.blue = colors.T
    data.write(path)


def write_e57(path):
    """Two scans, the second from a station that faces the other way."""
    with pye57.E57(str(path), "w") as file:
        for half, turn, signs in (slice(1000), [1, 0, 0, 0], 1), (slice(1000, None), [0, 0, 0, 1], [-1, -1, 1]):
            local = np.ascontiguousarray(((POINTS[half] - SITE) * signs).T)
            names = "cartesianX", "cartesianY", "cartesianZ", "colorRed", "colorGreen", "colorBlue"
            columns = dict(zip(names, [*local, *np.ascontiguousarray(COLORS[half].T, np.uint8)], strict=True))
            file.write_scan_raw(columns, rotation=np.array(turn, float), translation=SITE)


def write_pcd(path):
    names, types = ("x", "y", "z", "normal_x", "normal_y", "normal_z", "rgb"), [np.float64] * 3 + [np.float32] * 3
    columns = [*POINTS.T, *NORMALS.T, (COLORS @ [1 << 16, 1 << 8, 1]).astype(np.uint32)]
    pypcd4.PointCloud.from_points(columns, names, [*types, np.uint32]).save(path, pypcd4.Encoding(path.stem))


WRITERS = {
    "a.las": write_las,
    "a.laz": write_las,
    "8-bit colours.LAS": lambda path: write_las(path, COLORS, 2),
    "größe.e57": write_e57,
    "ascii.pcd": write_pcd,
    "binary.pcd": write_pcd,
    "binary_compressed.pcd": write_pcd,
}


@pytest.mark.parametrize("name", WRITERS)
def test_points_and_colours_come_back(tmp_path, name):
    WRITERS[name](tmp_path / name)
    cloud = read_shape(tmp_path / name)
    np.testing.assert_allclose(cloud.points, POINTS, rtol=0, atol=1e-5)
    np.testing.assert_allclose(cloud.attributes["color"], COLORS / 255, atol=1e-6)
    if name.endswith(".pcd"):
        np.testing.assert_allclose(cloud.normals, NORMALS)


@pytest.mark.parametrize("point_format", [1, 3])
def test_a_scan_without_a_camera_has_no_colour(tmp_path, point_format):
    write_las(tmp_path / "a.las", None, point_format)
    assert read_shape(tmp_path / "a.las").attributes == {}


@pytest.mark.parametrize("share", [0.001, 0.5])
@pytest.mark.parametrize("name", WRITERS)
def test_a_truncated_file_is_named_and_kept(tmp_path, name, share):
    WRITERS[name](path := tmp_path / name)
    path.write_bytes(half := path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ShapeTokensError, match=f"{name}.*truncated"):
        read_shape(path)
    assert path.read_bytes() == half


def test_the_missing_extra_is_named(tmp_path, monkeypatch):
    write_las(tmp_path / "a.las")
    monkeypatch.setitem(sys.modules, "laspy", None)
    with pytest.raises(ShapeTokensError, match=r"shape-tokens\[scans\]"):
        read_shape(tmp_path / "a.las")


def test_a_text_file_is_read_only_when_it_is_named(tmp_path):
    np.savetxt(tmp_path / "scan.txt", POINTS)
    np.testing.assert_array_equal(read_shape(tmp_path / "scan.txt").points, POINTS)
    assert find_files(tmp_path, SHAPE_SUFFIXES) == []
