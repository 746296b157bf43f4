"""Large scans, with tiles of a few thousand points."""

import re
from dataclasses import replace

import laspy
import numpy as np
import pytest

from shape_tokens import Cancelled, Cloud, ShapeTokensError, Tokens
from shape_tokens.cli import backend, main
from shape_tokens.files import ply, read_shape, scanners, write_ply
from shape_tokens.geometry.meshing.intersections import intersecting
from shape_tokens.geometry.meshing.topology import pinched, twins
from shape_tokens.geometry.neighbours import nearest
from shape_tokens.model.anchored.tokens import turned_over
from shape_tokens.options import MAX_SURVEY_POINTS
from shape_tokens.progress import silent
from shape_tokens.protocol import pack, unpack
from shape_tokens.tiling import Survey, as_source, dispatch, meshing, survey
from shape_tokens.tiling.boxes import AXES, partition, route

CENTRE, COUNT = np.array([5e5, 49e5, 300]), 9000


@pytest.fixture(scope="module", autouse=True)
def small_tiles():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(survey, "UNTILED_POINTS", 5000)
        patch.setattr(survey, "TILE_POINTS", 3000)
        patch.setattr(ply, "CHUNK", 1000)
        patch.setattr(scanners, "CHUNK", 1000)
        yield


@pytest.fixture(scope="module")
def scan():
    """A unit sphere in map coordinates, from the bottom up. Its lower part is black."""
    points = np.random.default_rng(0).normal(size=(COUNT, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    points = points[points[:, 2].argsort()]
    return Cloud(CENTRE + points, None, {"color": np.repeat(points[:, 2:].clip(0), 3, 1).astype(np.float32)})


@pytest.fixture(scope="module")
def tokens(model, scan):
    heard = []
    tokens = model.encode(scan, progress=heard.append)
    assert np.diff(heard).min() > -1e-9 and heard[-1] == pytest.approx(1)
    return tokens


def write(path, scan):
    if path.name == "text.ply":
        table = np.c_[scan.points, (255 * scan.attributes["color"]).round()]
        header = "".join(f"property double {name}\n" for name in ("x", "y", "z", "red", "green", "blue"))
        np.savetxt(
            path, table, header=f"ply\nformat ascii 1.0\nelement vertex {COUNT}\n{header}end_header", comments=""
        )
    elif path.suffix == ".ply":
        write_ply(path, scan)
    else:
        data = laspy.create(point_format=2)
        data.header.offsets, data.header.scales = CENTRE, np.full(3, 1e-4)
        data.x, data.y, data.z = scan.points.T
        data.red, data.green, data.blue = (65_535 * scan.attributes["color"].T).astype(np.uint16)
        data.write(path)
    return path


def radii(shape):
    return np.linalg.norm(shape.positions - CENTRE, axis=1)


def outward(cloud):
    return (np.einsum("ij,ij->i", cloud.points - CENTRE, cloud.normals) > 0).mean()


@pytest.mark.parametrize("name", ["a.ply", "text.ply", "a.las", "a.laz"])
def test_tiles_hold_every_point_of_a_file_with_its_colour(scan, tmp_path, name):
    source = as_source(write(tmp_path / name, scan), up="y")
    tiling = source.tiling(silent)
    joined = Cloud.join([tiling.cloud(tile) for tile in range(3)])
    distance, index = (column[:, 0] for column in nearest(scan.points, joined.points))
    assert len(tiling.boxes) == 3 and COUNT < len(joined) < 1.3 * COUNT and joined.up == "y"
    assert distance.max() < 1e-4
    np.testing.assert_allclose(joined.attributes["color"][index], scan.attributes["color"], atol=0.003)


@pytest.mark.parametrize("name", ["a.ply", "text.ply", "a.las", "a.laz"])
def test_a_file_that_is_cut_short_is_refused(model, scan, tmp_path, name):
    path = write(tmp_path / name, scan)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ShapeTokensError, match=f"cannot read .*{name}"):
        model.encode(path)


def test_a_scan_over_the_limit_is_refused_by_its_header(model, scan, tmp_path):
    data = bytearray(write(tmp_path / "a.las", scan).read_bytes())
    data[107:111] = (MAX_SURVEY_POINTS + 1).to_bytes(4, "little")
    (tmp_path / "a.las").write_bytes(data)
    with pytest.raises(ShapeTokensError, match=f"may have {MAX_SURVEY_POINTS:,} points"):
        model.encode(tmp_path / "a.las")


def test_repeated_and_infinite_points_get_no_tiles_of_their_own(scan, tmp_path):
    write_ply(tmp_path / "a.ply", Cloud(np.vstack([scan.points, np.zeros((6000, 3)), np.full((9, 3), np.nan)])))
    tiling = as_source(tmp_path / "a.ply").tiling(silent)
    assert all((radii(tiling.cloud(tile)) < 2).sum() > 1000 for tile in range(len(tiling.boxes)))


@pytest.mark.parametrize("seed", range(5))
def test_boxes_share_any_points_equally_and_fill_space(seed):
    rng = np.random.default_rng(seed)
    points, count = rng.standard_t(2, (4000, 3)) * rng.permutation([1, 1, 0]), int(rng.integers(1, 12))
    boxes, _ = partition(points, count)
    assert all(abs(len(index) - 4000 / count) < 4 for _, index in route(points, boxes))
    assert sorted(np.concatenate([index for _, index in route(1e3 * rng.normal(size=(99, 3)), boxes)])) == [*range(99)]
    np.testing.assert_allclose(AXES @ AXES.T, np.eye(3), atol=1e-12)


def test_points_show_no_seam(model, tokens):
    cloud = model.decode(tokens, points=30_000)
    assert len(cloud) == 30_000 and len(tokens.tiles) == 3 and outward(cloud) == 1
    boxes = np.array([tile.box for tile in tokens.tiles])
    unit, reach = (cloud.points - tokens.origin) / tokens.scale, 0.02 / tokens.scale
    held = np.concatenate([index for _, index in route(unit, boxes + np.array([[-reach], [reach]]))])
    on_seam = np.bincount(held) > 1
    gaps, errors = nearest(cloud.points, cloud.points, 13)[0][:, -1], np.abs(radii(cloud) - 1)
    assert on_seam.sum() > 500 and gaps[on_seam].mean() == pytest.approx(gaps.mean(), rel=0.05)
    assert errors.mean() < 1e-3 and errors[on_seam].mean() < 1.5 * errors.mean()


def test_a_tile_that_faces_the_wrong_way_is_turned_over(model, tokens):
    first, *others = tokens.tiles
    wrong = replace(tokens, tiles=[replace(first, values=turned_over(first.values, slice(None))), *others])
    assert outward(model.decode(wrong, points=900)) < 0.7
    assert outward(model.decode(model.orient_tiles(wrong), points=900)) == 1


def test_blocks_are_zipped_into_one_closed_mesh(model, tokens, monkeypatch):
    monkeypatch.setattr(meshing, "BLOCK_SAMPLES", 6000)
    mesh = model.mesh(tokens, points=7000)
    twin = twins(mesh.faces)
    assert twin.min() >= 0 and not pinched(mesh.faces, twin, len(mesh.vertices)).any()
    assert len(mesh.vertices) - len(mesh.faces) / 2 == 2  # a sphere's Euler characteristic
    assert not intersecting(mesh.bounds.to_unit(mesh.vertices), mesh.faces, np.ones(len(mesh.faces), bool)).any()
    assert mesh.volume == pytest.approx(4 / 3 * np.pi, rel=0.005)


def test_the_attributes_come_from_the_tiles_and_agree_with_the_overview(model, tokens):
    tiled = model.decode(tokens, points=300, likelihood=True, uvw=True, normals="zero-shot")
    assert np.abs(np.einsum("ij,ij->i", tiled.points - CENTRE, tiled.normals)).mean() > 0.98
    coarse = model.decode(replace(tokens, tiles=()), points=300, likelihood=True)
    assert tiled.attributes["log_likelihood"].mean() == pytest.approx(coarse.attributes["log_likelihood"].mean(), abs=1)
    back = model.from_uvw(tokens, tiled.attributes["uvw"])
    assert np.median(np.linalg.norm(back - tiled.points, axis=1)) < 0.05


def test_each_outlier_is_reported_once(model, scan):
    strays = CENTRE + np.random.default_rng(1).uniform(-0.45, 0.45, (30, 3))
    dropped = model.outliers(np.vstack([scan.points, strays]))
    found = dropped.points[radii(dropped) < 0.9]
    assert 25 <= len(found) == len(np.unique(found.round(3), axis=0)) and len(dropped) < 0.02 * COUNT


def test_tiles_survive_a_file_and_a_message(tokens):
    for copy in Tokens.from_bytes(tokens.to_bytes()), unpack(pack(tokens=tokens))["tokens"]:
        assert copy.to_bytes() == tokens.to_bytes() and len(copy.tiles) == 3
    damaged = bytearray(tokens.to_bytes())
    damaged[-500] ^= 1
    with pytest.raises(ShapeTokensError, match="damaged"):
        Tokens.from_bytes(bytes(damaged))


def test_tiles_that_leave_a_gap_are_refused(model, tokens):
    with pytest.raises(ShapeTokensError, match="leave gaps"):
        model.log_likelihood(replace(tokens, tiles=tokens.tiles[1:]), CENTRE + np.vstack([np.eye(3), -np.eye(3)]))


def test_a_given_count_of_tokens_is_not_tiled_and_reading_can_be_cancelled(model, scan, tmp_path):
    def cancel(done):
        raise Cancelled

    source = as_source(write(tmp_path / "a.ply", scan))
    few = model.encode(source, tokens=32)
    assert len(few) == 32 and not few.tiles
    with pytest.raises(Cancelled):
        model.encode(source, progress=cancel)


def test_the_command_makes_as_many_points_as_the_tiles_show(model, scan, tokens, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(backend, "load", lambda *_: model)
    monkeypatch.setattr(model, "encode", lambda source, **_: tokens if isinstance(source, Survey) else None)
    monkeypatch.setitem(dispatch.USUAL_POINTS, dispatch.DecodeOptions, (1000, 110_000))
    assert main(["reconstruct", str(write(tmp_path / "a.laz", scan)), "-o", str(tmp_path / "b.ply")]) == 0
    result, line = read_shape(tmp_path / "b.ply"), capsys.readouterr().out
    assert len(result) == 110_000 and "in 3 tiles" in line and "missing" not in line
    assert np.abs(result.attributes["color"][:, 0] - (result.points - CENTRE)[:, 2].clip(0)).mean() < 0.01
    whole = model.measure(result, scan)
    assert float(re.findall(r"([\d.]+)%", line)[0]) / 100 == pytest.approx(whole.mean, rel=0.1)


def test_a_solid_of_tiles_is_closed(model, tokens):
    mesh = model.mesh(tokens, points=3000, solid=True)
    assert twins(mesh.faces).min() >= 0 and mesh.volume == pytest.approx(4 / 3 * np.pi, rel=0.01)
