import os

import numpy as np
import pytest
import trimesh
from hypothesis import example, given, settings
from hypothesis import strategies as st

from shape_tokens import Cloud, Mesh, ShapeTokensError
from shape_tokens.files import atomic_write, read_shape, write_ply

POINTS = np.random.default_rng(0).random((50, 3), np.float32)


def test_another_reader_sees_points_normals_and_colours(tmp_path):
    write_ply(tmp_path / "a.ply", Cloud(POINTS, -POINTS, {"color": POINTS, "error": POINTS[:, 0]}))
    stored = trimesh.load(tmp_path / "a.ply").metadata["_ply_raw"]["vertex"]["data"]
    assert stored.dtype.names == ("x", "y", "z", "nx", "ny", "nz", "red", "green", "blue", "error")
    assert stored["x"].dtype == np.float32
    np.testing.assert_array_equal([stored["z"], -stored["ny"], stored["error"]], POINTS.T[::-1])
    np.testing.assert_array_equal(stored["green"], (POINTS[:, 1] * 255).round())
    cloud = read_shape(tmp_path / "a.ply")
    np.testing.assert_array_equal(cloud.normals, -POINTS)
    np.testing.assert_allclose(cloud.attributes["color"], POINTS, atol=0.002)


def test_a_nearly_black_cloud_stays_dark(tmp_path):
    write_ply(tmp_path / "a.ply", Cloud(POINTS, None, {"color": np.full((50, 3), 1 / 255)}))
    np.testing.assert_allclose(read_shape(tmp_path / "a.ply").attributes["color"], 1 / 255)


def test_meshes_keep_their_faces(tmp_path):
    box = trimesh.creation.box()
    write_ply(tmp_path / "a.ply", Mesh(box.vertices, box.faces))
    for mesh in (read_shape(tmp_path / "a.ply"), trimesh.load(tmp_path / "a.ply", process=False)):
        np.testing.assert_array_equal(mesh.vertices[mesh.faces], box.triangles)


def test_survey_coordinates_keep_their_detail(tmp_path):
    points = POINTS + np.array([5e6, 4e5, 100])
    write_ply(tmp_path / "a.ply", Cloud(points))
    np.testing.assert_array_equal(read_shape(tmp_path / "a.ply").points, points)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.dictionaries(st.text(min_size=1), st.booleans(), max_size=4))
@example({"x": False, "X": False, "red": False, "normal": True, "a": True, "a_x": False, "end_header": False})
def test_attributes_return_whatever_their_names(tmp_path_factory, is_vector):
    attributes = {name: POINTS + i if is_vector[name] else POINTS[:, 0] + i for i, name in enumerate(is_vector)}
    path = tmp_path_factory.getbasetemp() / "named.ply"
    write_ply(path, Cloud(POINTS, None, attributes))
    cloud = read_shape(path)
    np.testing.assert_equal((cloud.points, cloud.normals, cloud.attributes), (POINTS, None, attributes))


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "a.ply"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_a_path_that_cannot_be_written_says_so(tmp_path):
    (tmp_path / "file").touch()
    for path in (tmp_path, tmp_path / "file" / "a.ply"):
        with pytest.raises(ShapeTokensError, match="cannot write"):
            write_ply(path, Cloud(POINTS))


@pytest.mark.skipif(os.name == "nt", reason="POSIX links and permissions")
def test_replacing_keeps_links_and_permissions(tmp_path):
    (tmp_path / "real.ply").touch(0o600)
    (tmp_path / "link.ply").symlink_to("real.ply")
    write_ply(tmp_path / "link.ply", Cloud(POINTS))
    assert len(read_shape(tmp_path / "real.ply")) == 50
    assert (tmp_path / "real.ply").stat().st_mode & 0o777 == 0o600
