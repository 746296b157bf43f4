import numpy as np
import pytest
import scipy.spatial
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st

from shape_tokens import Cloud, Mesh, ShapeTokensError
from shape_tokens.geometry import neighbours
from shape_tokens.geometry.comparison import compare
from shape_tokens.geometry.sampling import sample_surface
from shape_tokens.geometry.shapes import Paint

SQUARE = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], float), np.array([[0, 1, 2], [0, 2, 3]])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 2**31 - 1))
def test_each_face_gets_its_share_of_the_points(seed):
    flat = np.random.default_rng(seed).normal(size=(12, 3, 2))
    corners = np.dstack([flat, np.arange(12)[:, None].repeat(3, 1)])  # a face's height names it
    cloud = sample_surface(Mesh(corners.reshape(-1, 3), np.arange(36).reshape(-1, 3)), 5000, seed)
    face, area = cloud.points[:, 2].round().astype(int), trimesh.triangles.area(corners)
    assert np.abs(np.bincount(face, minlength=12) - 5000 * area / area.sum()).max() <= 2
    assert trimesh.triangles.points_to_barycentric(corners[face], cloud.points).min() > -1e-6
    np.testing.assert_allclose(cloud.normals, trimesh.triangles.normals(corners)[0][face], atol=1e-6)


def test_any_prefix_is_even_within_the_faces():
    points = sample_surface(Mesh(*SQUARE), 64_000).points[:16_000]
    counts = np.histogram2d(points[:, 0], points[:, 1], 4, [[0, 1], [0, 1]])[0]
    assert np.abs(counts - 1000).max() < 120


def test_the_seed_decides_the_sample():
    first, again, other = (sample_surface(Mesh(*SQUARE), 100, seed).points for seed in (1, 1, 2))
    assert (first == again).all() and not np.allclose(first, other)


def test_broken_faces_get_no_points():
    vertices = np.vstack([SQUARE[0], [[np.nan, 0, 0], [np.inf, 0, 5]]])
    points = sample_surface(Mesh(vertices, np.vstack([[[0, 1, 4]], SQUARE[1], [[0, 0, 1], [1, 2, 5]]])), 500).points
    assert ((points >= 0) & (points <= [1, 1, 0])).all()
    with pytest.raises(ShapeTokensError, match="no surface"):
        sample_surface(Mesh(vertices, np.array([[0, 0, 1]])), 10)


def test_compare_measures_the_distance_and_reads_the_texture():
    image = np.array([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [255, 255, 255]]], np.uint8)
    paint = Paint(SQUARE[0][SQUARE[1]][..., :2].astype(np.float32), np.zeros(2, int), [image])
    far = 5e6
    points = np.array([[0.2, 0.8, 0.01], [0.8, 0.8, -0.02], [0.2, 0.2, 0], [0.8, 0.2, 0.5]])
    found = compare(Cloud(points + far), Mesh(SQUARE[0] + far, SQUARE[1], paint=paint)).attributes
    np.testing.assert_allclose(found["error"], [0.01, 0.02, 0, 0.5], atol=1e-6)
    np.testing.assert_allclose(found["color"], image.reshape(4, 3) / 255)


def test_compare_with_a_cloud_ignores_the_gaps_between_its_points():
    source = sample_surface(Mesh(*SQUARE, {"color": SQUARE[0].astype(np.float32)}), 4000)
    found = compare(Cloud(np.array([[0.5, 0.25, 0.001]])), source).attributes
    np.testing.assert_allclose(found["error"], [0.001], atol=1e-7)
    np.testing.assert_allclose(found["color"], [[0.5, 0.25, 0]], atol=0.03)


def test_scipys_tree_finds_the_same_neighbours_as_pykdtree(monkeypatch):
    points = np.random.default_rng(0).random((500, 3), np.float32)
    usual = neighbours.nearest(points[:50] + 0.01, points, 4)
    monkeypatch.setattr(neighbours, "KDTree", scipy.spatial.KDTree)  # as on macOS
    for found, wanted in zip(neighbours.nearest(points[:50] + 0.01, points, 4), usual, strict=True):
        assert found.dtype == wanted.dtype and np.allclose(found, wanted)
