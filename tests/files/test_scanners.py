"""LAS, E57, PCD and PTX files, at survey coordinates and with colours of any depth."""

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


def towards(scanner, points):
    return (scanner - points) / np.linalg.norm(scanner - points, axis=1, keepdims=True)


def write_scan(path, fields, **pose):
    """One scan, with its pose's numbers in the order given."""
    lib = pye57.libe57
    with pye57.E57(str(path), "w") as file:
        image = file.image_file

        def structure(children):
            node = lib.StructureNode(image)
            for name, child in children.items():
                node.set(name, structure(child) if isinstance(child, dict) else child)
            return node

        prototype = structure({name: lib.FloatNode(image, 0.0) for name in fields})
        points = lib.CompressedVectorNode(image, prototype, lib.VectorNode(image, True))
        numbers = {part: {name: lib.FloatNode(image, float(pose[part][name])) for name in pose[part]} for part in pose}
        file.data3d.append(structure({"pose": numbers, "points": points}))
        arrays, buffers = [np.array(values, float) for values in fields.values()], lib.VectorSourceDestBuffer()
        for name, array in zip(fields, arrays, strict=True):
            buffers.append(lib.SourceDestBuffer(image, name, array, len(array), True, True))
        writer = points.writer(buffers)
        writer.write(len(arrays[0]))
        writer.close()
    return read_shape(path)


LOCAL = {"cartesianX": [1, 0, 0], "cartesianY": [0, 2, 0], "cartesianZ": [0, 0, 3]}


def test_an_e57_pose_is_read_by_name_and_is_the_viewpoint(tmp_path):
    quarter_about_z = {"x": 0, "y": 0, "z": 0.5**0.5, "w": 0.5**0.5}
    cloud = write_scan(tmp_path / "a.e57", LOCAL, translation={"z": 30, "y": 20, "x": 10}, rotation=quarter_about_z)
    np.testing.assert_allclose(cloud.points, [[10, 21, 30], [8, 20, 30], [10, 20, 33]])
    np.testing.assert_allclose(cloud.attributes["viewpoint"], towards([10, 20, 30], cloud.points), atol=1e-6)


@pytest.mark.parametrize("pose", [{}, {"translation": {"x": 512_000, "y": 5_412_000, "z": 0}}])
def test_a_merged_e57_cloud_has_no_viewpoint(tmp_path, pose):
    assert write_scan(tmp_path / "a.e57", LOCAL, **pose).attributes == {}


def test_a_spherical_e57_scan_with_lost_points_and_colours(tmp_path):
    fields = {"sphericalRange": [2, 3, 4, 9], "sphericalAzimuth": [0, 0, np.pi / 2, 0], "sphericalElevation": [0] * 4}
    fields |= {"colorRed": [65_535, 0, 0, 0], "colorGreen": [0, 0, 65_535, 0], "colorBlue": [0] * 4}
    cloud = write_scan(
        tmp_path / "a.e57", fields | {"isColorInvalid": [0, 1, 0, 0], "sphericalInvalidState": [0, 0, 0, 2]}
    )
    np.testing.assert_allclose(cloud.points, [[2, 0, 0], [3, 0, 0], [0, 4, 0]], atol=1e-9)
    np.testing.assert_allclose(cloud.attributes["color"], [[1, 0, 0], [1, 0, 0], [0, 1, 0]])
    np.testing.assert_allclose(cloud.attributes["viewpoint"], towards(0, cloud.points), atol=1e-6)


@pytest.mark.parametrize(
    ("height", "viewpoint", "scanner"), [(1, "0 0 0", None), (2, "0 0 0", [0, 0, 0]), (1, "1 2 3", [1, 2, 3])]
)
def test_a_pcd_viewpoint_counts_only_where_it_is_meant(tmp_path, height, viewpoint, scanner):
    header = f"VERSION 0.7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\nWIDTH {4 // height}\nHEIGHT {height}\n"
    rows = "0 0 2\n1 0 2\nnan nan nan\n1 1 2\n"
    (tmp_path / "a.pcd").write_text(f"{header}VIEWPOINT {viewpoint} 1 0 0 0\nPOINTS 4\nDATA ascii\n{rows}")
    cloud = read_shape(tmp_path / "a.pcd")
    if scanner is None:
        assert cloud.attributes == {}
    else:
        np.testing.assert_allclose(cloud.attributes["viewpoint"], towards(scanner, cloud.points), atol=1e-6)


def test_las_in_degrees_becomes_metres(tmp_path):
    data = laspy.LasData(laspy.LasHeader(point_format=1))
    data.header.scales = [1e-7, 1e-7, 0.01]
    data.x, data.y, data.z = np.array([[7, 7, 7.001], [45, 45.001, 45], [400, 410, 420]])
    data.write(tmp_path / "a.las")
    np.testing.assert_allclose(np.ptp(read_shape(tmp_path / "a.las").points, axis=0), [78.847, 111.132, 20], rtol=1e-4)


def test_ptx_scans_stand_where_their_poses_place_them_and_face_their_scanners(tmp_path):
    axes = "0 0 0\n1 0 0\n0 1 0\n0 0 1\n"
    first = f"2\n2\n{axes}1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n"
    first += "2 0 0 .5 255 0 0\n0 0 0 .5\n2 1 0 .5 0 0 0\n0 0 3 .5 0 255 0\n"  # a lost ray, and a point without colour
    second = f"1\n2\n{axes}0 1 0 0\n-1 0 0 0\n0 0 1 0\n512000.25 20 30 1\n1 0 0 .5 0 0 255\n0 2 0 .5 0 0 255\n"
    (tmp_path / "a.ptx").write_text(f"{first}\n{second}")
    cloud, station = read_shape(tmp_path / "a.ptx"), np.array([512_000.25, 20, 30])
    scanners = np.outer([0, 0, 0, 1, 1], station)
    np.testing.assert_array_equal(cloud.points - scanners, [[2, 0, 0], [2, 1, 0], [0, 0, 3], [0, 1, 0], [-2, 0, 0]])
    np.testing.assert_array_equal(cloud.attributes["color"], np.eye(3)[[0, 0, 1, 2, 2]])
    np.testing.assert_allclose(cloud.attributes["viewpoint"], towards(scanners, cloud.points), atol=1e-6)

    for damaged in (first + second[:-18], first + second[:30], first.replace("2\n2", "-2\n5"), "Ptex\n"):
        (tmp_path / "a.ptx").write_text(damaged)
        with pytest.raises(ShapeTokensError, match="truncated or damaged"):
            read_shape(tmp_path / "a.ptx")
