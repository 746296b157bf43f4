import json
import struct
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import trimesh
from scipy import ndimage
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from shape_tokens import Mesh, ShapeTokensError, Stop, frame_at
from shape_tokens.cli import animation, main
from shape_tokens.files import read_shape, write_ply, written_by_us
from shape_tokens.geometry.comparison import compare
from shape_tokens.geometry.fields.grid import Grid
from shape_tokens.geometry.meshing.intersections import intersecting
from shape_tokens.geometry.meshing.topology import half_edges, twins
from shape_tokens.geometry.shapes import Cloud, Paint
from shape_tokens.morph.solid import tracks
from shape_tokens.morph.solid.joints import joined
from shape_tokens.morph.solid.pacing import visible_change
from shape_tokens.morph.solid.patches import Pose
from shape_tokens.morph.solid.subdivision import subdivided, welded
from shape_tokens.morph.solid.swaps import merged, zipped

RED = np.array([[[255, 0, 0]]], np.uint8)


def painted(mesh):
    uv = mesh.vertices[mesh.faces][..., :2].astype("f4")
    return replace(mesh, paint=Paint(uv, np.zeros(len(uv), int), [RED]))


def square(side=2):
    corners = side / 2 * np.array([[-1.0, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]])
    return Mesh(corners, np.array([[0, 1, 2], [0, 2, 3]]))


def gap(one, other):
    """The mean distance between two meshes, whichever way is the longer, in diagonals."""
    ways = (compare(Cloud(a.vertices[::7]), b).attributes["error"].mean() for a, b in ((one, other), (other, one)))
    return max(ways) / one.bounds.diagonal


def crossing(mesh):
    return intersecting(mesh.vertices / mesh.bounds.diagonal, mesh.faces, np.ones(len(mesh.faces), bool)).mean()


@pytest.fixture(scope="module")
def stops(meshes, tokens):
    """A textured creature and a mirrored ring."""
    mirror = np.diag([-2.0, 2, 2, 1])
    mirror[:3, 3] = 5, 0, 1
    return [Stop(tokens[0], source=painted(meshes[0])), Stop(tokens[2], mirror, source=meshes[2])]


@pytest.fixture(scope="module")
def keys(model, stops):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tracks, "EXTRA_TIMES", 0)  # for speed
        return model.morph(stops, mesh=True)


def test_the_ends_are_the_sources(keys, stops):
    for factor, stop, key in (0, stops[0], keys[0]), (1, stops[1], keys[-1]):
        shown, source = frame_at(keys, factor), stop.source.transformed(stop.transform)
        assert shown.volume == pytest.approx(source.volume, rel=1e-5) and shown.volume > 0
        carried = key.origins[factor].carry(stop.to_morph(stop.source.vertices)[stop.source.faces], key.faces)
        np.testing.assert_allclose(carried, shown.vertices[shown.faces], atol=1e-5)


def test_it_stays_closed_and_uncrossed_while_a_hole_forms(keys):
    assert all((twins(key.faces.astype(int)) >= 0).all() for key in keys)
    genus = [1 - (key.positions.shape[1] - len(key.faces) // 2) // 2 for key in keys]
    assert (genus[0], genus[-1]) == (0, 1)
    for key in keys[2:5]:
        assert crossing(key.mesh_at(key.factors[1])) == 0 and crossing(key.mesh_at(key.factors[0])) < 0.005


def test_both_meshes_of_a_swap_lie_on_one_surface_in_the_same_colours(keys):
    assert (keys[0].factors[0], keys[-1].factors[-1]) == (0, 1)
    for one, other in pairwise(keys):
        assert (swap := one.factors[-1]) == other.factors[0] > one.factors[0]
        assert gap(one.mesh_at(swap), other.mesh_at(swap)) < 5e-4
    np.testing.assert_allclose(frame_at(keys, 0).attributes["color"].mean(0), [1, 0, 0], atol=1e-3)
    np.testing.assert_allclose(frame_at(keys, 0.5).attributes["color"].mean(0), [0.953, 0.453, 0.453], atol=1e-2)


def test_a_texture_does_not_jump_at_a_swap(keys, stops):
    for one, other in pairwise(keys[:4]):
        shown = []
        for key in one, other:
            places = np.empty((key.positions.shape[1], 3), "f4")
            places[key.faces] = key.origins[0].carry(stops[0].source.vertices[stops[0].source.faces], key.faces)
            shown.append(replace(key.mesh_at(one.factors[-1]), attributes={"color": places}))
        there = compare(Cloud(shown[0].vertices[::20]), shown[1]).attributes["color"]
        assert np.median(np.linalg.norm(there - shown[0].attributes["color"][::20], axis=1)) < 2e-3


def test_a_scan_flattens_into_a_sheet_without_tearing(model, meshes, tokens, monkeypatch):
    monkeypatch.setattr(tracks, "MORE_TIMES", 0)
    monkeypatch.setattr(tracks, "EXTRA_TIMES", 0)
    monkeypatch.setattr(tracks, "FIRST_TIMES", (1 / 8, 7 / 8, 1 / 2))
    scan = Cloud(meshes[1].vertices, attributes={"color": np.tile(np.float32([0, 0, 1]), (len(meshes[1].vertices), 1))})
    keys = model.morph(
        [Stop(tokens[1], source=scan), Stop(model.encode(square(), tokens=64), source=square())], mesh=True, points=5000
    )
    assert keys[0].origins[0] is None and gap(frame_at(keys, 0), meshes[1]) < 2e-3
    np.testing.assert_allclose(keys[2].colors[0].mean(0), [0, 0, 1], atol=1e-3)
    assert all((twins(key.faces.astype(int)) >= 0).all() for key in keys[1:-1])
    assert gap(*(key.mesh_at(keys[-1].factors[0]) for key in keys[-2:])) < 5e-3


def test_the_rims_of_two_sheets_meet():
    one, other = (subdivided(welded(square(side)), 0.04) for side in (1, 1.3))
    for vertices in merged(Pose(*one[:2]), Pose(*other[:2])):
        assert np.ptp(vertices[np.abs(vertices[:, 1]) < 0.2, 0]) == pytest.approx(1.15, abs=0.05)


def test_a_slit_is_drawn_shut():
    half = subdivided(welded(square(1)), 0.04)
    vertices = np.vstack([half.vertices + np.array([side * 0.53, 0, 0]) for side in (-1, 1)])
    shut = zipped(Pose(vertices, np.vstack([half.faces, half.faces + len(half.vertices)])))
    inner = (np.abs(vertices[:, 0]) < 0.031) & (np.abs(vertices[:, 1]) < 0.4)
    assert inner.any() and np.abs(shut[inner, 0]).max() < 1e-6
    np.testing.assert_array_equal(shut[np.abs(vertices[:, 0]) > 0.2], vertices[np.abs(vertices[:, 0]) > 0.2])


def test_level_sets_take_the_winding_of_their_sheet():
    sheet = subdivided(welded(square()), 0.5)
    source, level = (tracks.Track(faces, {0.1: sheet.vertices}) for faces in (sheet.faces, sheet.faces[:, ::-1]))
    tracks._wind_like(source, [level])
    np.testing.assert_allclose(level.normals(0.1), source.normals(0.1))


@pytest.mark.parametrize(("with_joint", "pieces"), [(True, 1), (False, 2)])
def test_two_pieces_are_joined_only_if_the_shape_joins_them(with_joint, pieces):
    grid, ends = Grid(np.full(3, -1.0), np.full(3, 1.0), 0.04), np.array([[-0.6, 0, 0], [0.6, 0, 0]])
    nodes = grid.positions(np.ones(grid.shape, bool))
    values = (8 * (cdist(nodes, ends).min(1) - 0.2)).clip(max=0.5).reshape(grid.shape).astype("f4")
    strip = np.c_[np.mgrid[-0.7:0.7:0.01, -0.05:0.05:0.01].reshape(2, -1).T, np.zeros(1400)]
    strip = strip[with_joint | (np.abs(strip[:, 0]) > 0.3)]
    inside = joined(values, grid, strip, strip) < 0
    assert ndimage.label(inside)[1] == pieces and inside.sum() < 1.5 * (values < 0).sum()


def test_only_what_is_seen_to_move_sets_the_pace():
    ball = trimesh.creation.icosphere(3)
    outer, faces = np.array(ball.vertices), np.vstack([ball.faces, ball.faces + len(ball.vertices)])

    def change(outside, inside):
        return visible_change(*(Pose(np.vstack(it), faces) for it in ((outer, outer / 2), (outside, inside)))).mean()

    small, large = (change(outer * scale, outer / 2) for scale in (1.1, 1.2))
    assert change(outer, outer / 4) == 0 and large / small == pytest.approx(2, rel=0.15)


def test_subdivision_keeps_a_split_mesh_closed_and_in_its_planes():
    box = trimesh.creation.box([2, 0.3, 1])
    soup = Mesh(box.triangles.reshape(-1, 3), np.arange(36).reshape(-1, 3))
    fine = subdivided(welded(soup), 0.2)
    start, end = half_edges(fine.faces)
    assert (twins(fine.faces) >= 0).all() and np.linalg.norm(
        fine.vertices[start] - fine.vertices[end], axis=1
    ).max() <= 0.2
    np.testing.assert_allclose(fine.origins().carry(box.triangles, fine.faces), fine.vertices[fine.faces], atol=1e-6)


def test_poses_of_one_mesh_keep_its_faces_through_a_sequence(model, meshes, tokens):
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_euler("z", 90, degrees=True).as_matrix()
    keys = model.morph(
        [Stop(tokens[0], matrix, source=meshes[0]) for matrix in (np.eye(4), turn, np.eye(4))], mesh=True
    )
    assert [(key.leg, len(key.faces)) for key in keys] == [(0, len(meshes[0].faces)), (1, len(meshes[0].faces))]
    np.testing.assert_allclose(frame_at(keys, 0.5).vertices, meshes[0].transformed(turn).vertices, atol=1e-6)
    assert frame_at(keys, 0.3).volume == pytest.approx(meshes[0].volume, rel=0.02)


def test_too_many_shapes_are_refused(model, tokens):
    with pytest.raises(ShapeTokensError, match="at most 16 shapes"):
        model.morph([tokens[0]] * 17, mesh=True)


def played(path, seconds):
    """What a glTF player shows: the triangles of every node that has a size, and their materials."""
    data = path.read_bytes()
    (size,) = struct.unpack("<I", data[12:16])
    tree, binary = json.loads(data[20 : 20 + size]), data[28 + size :]

    def read(index):
        accessor = tree["accessors"][index]
        view, kind = tree["bufferViews"][accessor["bufferView"]], {5126: "f4", 5125: "u4"}[accessor["componentType"]]
        return np.frombuffer(binary, kind, view["byteLength"] // 4, view["byteOffset"]).reshape(accessor["count"], -1)

    (action,), state, shown = tree["animations"], {}, []
    for channel in action["channels"]:
        sampler = action["samplers"][channel["sampler"]]
        times = read(sampler["input"])[:, 0]
        assert (np.diff(times) > 0).all()
        at = times[times <= seconds][-1] if sampler["interpolation"] == "STEP" else seconds
        columns = read(sampler["output"]).reshape(len(times), -1).T
        state[tuple(channel["target"].values())] = [np.interp(at, times, column) for column in columns]
    for number, node in enumerate(tree["nodes"][:-1]):
        for part in tree["meshes"][node["mesh"]]["primitives"] if state[number, "scale"][0] else []:
            moves = np.tensordot(state[number, "weights"], [read(it["POSITION"]) for it in part["targets"]], 1)
            corners = (read(part["attributes"]["POSITION"]) + moves)[read(part["indices"]).reshape(-1, 3)]
            shown.append((corners, tree["materials"][part["material"]]["pbrMetallicRoughness"]))
    return shown


def test_an_animated_glb_plays_the_morph_upright(keys, stops, tmp_path):
    animation.write_glb(keys, stops, tmp_path / "a.glb", 49)
    for factor in 0, 0.3, 0.52, 1:
        ((corners, material),), expected = played(tmp_path / "a.glb", 2 * factor), frame_at(keys, factor)
        np.testing.assert_allclose(corners, expected.vertices[expected.faces][..., [0, 2, 1]] * [1, 1, -1], atol=1e-4)
        assert ("baseColorTexture" in material) == (factor == 0)
    assert written_by_us(tmp_path / "a.glb")


def test_the_command_writes_frames_with_faces_or_one_glb(meshes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(animation, "PREVIEW_PIXELS", 32)
    monkeypatch.setattr(animation, "PREVIEW_POINTS", 2000)
    poses = [meshes[2], meshes[2].transformed(np.diag([1, 1.5, 1]))]
    for name, mesh in zip(("a.ply", "b.ply"), poses, strict=True):
        write_ply(name, mesh)
    for output in "out --mesh", "out.glb":
        assert main(f"morph a.ply b.ply --frames 3 --tokens 64 -o {output}".split()) == 0
    first, middle, last = (read_shape(file).volume for file in sorted(Path("out").glob("*.ply")))
    assert first < middle < last == pytest.approx(poses[1].volume, rel=1e-5) and Path("out/preview.gif").exists()
    assert len(played(Path("out.glb"), 1 / 24)[0][0]) == len(poses[0].faces)
