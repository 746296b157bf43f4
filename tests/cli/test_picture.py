import numpy as np
import pytest
import trimesh

from shape_tokens import Cloud, Mesh
from shape_tokens.picture import draw


def ball(centre, color, count=3000):
    normals = trimesh.unitize(np.random.default_rng(0).normal(size=(count, 3)))
    return Cloud(normals + centre, normals, {"color": np.tile(np.float32(color), (count, 1))})


def joined(a, b):
    colors = np.vstack([a.attributes["color"], b.attributes["color"]])
    return Cloud(np.vstack([a.points, b.points]), np.vstack([a.normals, b.normals]), {"color": colors})


def strongest_channel(picture, x, y):
    return np.argmax(picture.getpixel((x, y)))


def test_the_nearer_surface_hides_the_farther():
    picture = draw([joined(ball([0, 0, 3], [0, 1, 0]), ball([0, 0, 0], [1, 0, 0]))], size=64, azimuth=0, elevation=0)
    assert (np.asarray(picture)[20:44, 20:44].argmax(-1) == 1).all()


@pytest.mark.parametrize(("up", "top"), [("y", [0, 3, 0]), ("z", [0, 0, 3])])
def test_up_is_up(up, top):
    picture = draw([joined(ball(top, [0, 1, 0]), ball([0, 0, 0], [1, 0, 0]))], size=64, up=up)
    assert [strongest_channel(picture, 32, y) for y in (16, 48)] == [1, 0]


def test_tiles_share_a_camera_and_take_meshes_and_bare_points():
    box = trimesh.creation.box()
    shapes = [Mesh(box.vertices * 2, box.faces), Mesh(box.vertices, box.faces), Cloud(np.zeros((1, 3)))]
    tiles = np.asarray(draw(shapes, size=96, columns=1)).reshape(3, 96, 96, 3)
    large, small, dot = (tiles != tiles[0, 0, 0]).any(-1).sum((1, 2))
    assert large / small == pytest.approx(4, rel=0.15) and 0 < dot < 10
