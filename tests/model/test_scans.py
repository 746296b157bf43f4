"""The shipped scan model, on what scanners get wrong."""

import numpy as np
import point_cloud_utils as pcu
import pytest
import trimesh

from shape_tokens import Cloud, Mesh, Tokens
from shape_tokens.geometry.depth_frames import is_depth_frame
from shape_tokens.geometry.fields.envelopes import boundary_of
from shape_tokens.geometry.neighbours import nearest
from shape_tokens.geometry.sampling import sample_surface
from shape_tokens.geometry.scan_lines import across_lines
from shape_tokens.geometry.shapes import tilt
from shape_tokens.geometry.transforms import unit
from shape_tokens.model.scan.hierarchy import BLOCK, CELL, kd_order
from shape_tokens.model.scan.walls import onto_faces
from shape_tokens_training.scoring.metrics import score


def scores(model, mesh, source, tokens=0):
    return score(mesh, model.decode(model.encode(source, tokens=tokens), points=8000))


def scan(mesh, count, noise):
    points = trimesh.sample.sample_surface(trimesh.Trimesh(mesh.vertices, mesh.faces), count, seed=0)[0]
    return points + np.random.default_rng(0).normal(0, noise * mesh.bounds.diagonal, points.shape)


def boxes(*sizes_and_centres):
    parts = [trimesh.creation.box(size).apply_translation(centre) for size, centre in sizes_and_centres]
    return Mesh.join([Mesh(part.vertices, part.faces) for part in parts])


def cast(mesh, eye, rays, noise):
    depth = pcu.ray_mesh_intersection(mesh.vertices, mesh.faces, np.tile(eye, (len(rays), 1)), rays)[2]
    depth += np.random.default_rng(0).normal(0, noise, len(depth))
    return eye + rays[np.isfinite(depth)] * depth[np.isfinite(depth), None]


def panorama(lowest, highest, rows, columns):
    turn, rise = np.meshgrid(np.linspace(0, 6.28, columns), np.radians(np.linspace(lowest, highest, rows)))
    return np.c_[(np.cos(rise) * np.cos(turn)).ravel(), (np.cos(rise) * np.sin(turn)).ravel(), np.sin(rise).ravel()]


def share_facing(model, points, eye):
    cloud = model.decode(model.encode(points), points=4000)
    return (((eye - cloud.points) * cloud.normals).sum(1) > 0).mean()


def test_aligned_runs_of_the_order_are_boxes():
    points = np.random.default_rng(0).random((3000, 3), np.float32)
    order = kd_order(points)
    assert len(order) == 3 * BLOCK and set(order) == set(range(3000))
    cells = points[order].reshape(-1, CELL, 3)
    assert np.ptp(cells, axis=1).prod(1).sum() < 1  # or they would overlap


def test_a_noisy_scan_with_every_flaw_needs_no_settings(model, shapes):
    mesh, rng = shapes["torus"], np.random.default_rng(1)
    points = scan(mesh, 50_000, 0.003)
    points = points[rng.random(len(points)) < 0.1 ** (points[:, 0] / 2.7 + 0.5)]  # ten times as dense at one end
    strays = rng.uniform(-1.5, 1.5, (100, 3)), rng.normal(0, 5, (100, 3)), [[np.nan, 0, 0], [-4e6, -5e6, 0]]
    found = scores(model, mesh, np.vstack([points, points, *strays]))
    assert found["surface_error"] < 0.75 and found["normal_degrees"] < 6  # the points as they are score 2.4
    assert found["outward_percent"] > 99 and found["gap_ratio"] < 1.1


def test_a_scan_made_of_lines_gives_the_surface_between_them(model, shapes):
    points = sample_surface(shapes["torus"], 300_000).points
    points = points[points[:, 0] / 0.06 % 1 < 0.1]
    points[:, 0] -= points[:, 0] % 0.06 - 0.003
    found = scores(model, shapes["torus"], points + np.random.default_rng(0).normal(0, 0.003, points.shape), 4096)
    assert found["surface_error"] < 0.45 and found["normal_degrees"] < 5 and found["outward_percent"] > 99


def test_a_wire_is_not_taken_for_a_line_of_a_scan():
    angle = np.random.default_rng(0).uniform(0, 2 * np.pi, 20_000)
    wires = np.c_[np.cos(angle), np.sin(angle), 0.05 * (np.arange(len(angle)) % 3)]
    assert not across_lines(wires).any()


def test_the_rings_of_a_sweep_become_ground_that_faces_up(model):
    ground, eye = boxes(([60, 60, 1], [0, 0, -0.5]), ([4, 2, 3], [-7, 2, 1.5])), np.array([0, 0, 1.7])
    cloud = model.decode(model.encode(cast(ground, eye, panorama(-20, -3, 18, 600), 0.01)), points=20_000)
    assert (((eye - cloud.points) * cloud.normals).sum(1) > 0).mean() > 0.97
    between_rings = np.c_[np.linspace(6, 22, 50), np.zeros((50, 2))]
    assert nearest(between_rings, cloud.points)[0].max() < 0.6


@pytest.mark.parametrize("up", ["y", "z"])
@pytest.mark.parametrize("bend", [-0.3, 0, 0.1])
def test_scanned_ground_faces_the_sky(model, bend, up):
    u, v = np.random.default_rng(0).uniform(-1, 1, (2, 2000))
    ground = np.c_[u, v, bend * (u * u + v * v)] @ tilt("z", up).T
    assert (model.decode(model.encode(ground, up=up), points=1000).normals[:, "xyz".index(up)] > 0).mean() > 0.95


def test_one_view_of_an_object_faces_outwards_even_from_below(model, shapes):
    points = scan(shapes["ball"], 6000, 0)
    cloud = model.decode(model.encode(points[points[:, 2] < -0.3]), points=1000)
    assert ((cloud.points * cloud.normals).sum(1) > 0).mean() > 0.95


def test_more_points_average_more_noise_away(model, shapes):
    few, many = (scores(model, shapes["torus"], scan(shapes["torus"], n, 0.005)) for n in (2500, 20_000))
    assert many["surface_error"] < 0.7 * few["surface_error"]


def test_a_small_cloud_gets_few_tokens(model, shapes):
    tokens = model.encode(scan(shapes["torus"], 2048, 0))
    found = score(shapes["torus"], model.decode(tokens, points=20_000))
    assert len(tokens) < 512 and found["surface_error"] < 0.6 and found["gap_ratio"] < 1.5


def test_outliers_and_clumps_are_dropped_and_reported(model, shapes):
    mesh, rng = shapes["torus"], np.random.default_rng(2)
    strays = np.vstack([rng.uniform(-1.6, 1.6, (4000, 3)), rng.normal([0, 1, 1.5], 0.04, (150, 3))])
    points = np.vstack([scan(mesh, 16_000, 0.001), strays])
    tokens, dropped = model.encode(points), model.outliers(points).points
    assert Tokens.from_bytes(tokens.to_bytes()).outliers == pytest.approx(len(dropped) / len(points))
    assert len(dropped) > 0.9 * len(strays) and (nearest(dropped, strays)[0] < 1e-9).mean() > 0.97
    assert score(mesh, model.decode(tokens, points=8000))["stray_percent"] < 1


def test_a_mesh_has_no_outliers(model, shapes):
    assert len(model.outliers(shapes["box"])) == 0 and model.encode(shapes["box"], tokens=64).outliers == 0


def test_a_small_sparse_object_far_from_another_is_kept(model, shapes):
    small = scan(shapes["ball"], 300, 0.001) * 0.4 + [6, 0, 0]
    dropped = model.outliers(np.vstack([scan(shapes["torus"], 12_000, 0.001), small])).points
    assert (dropped[:, 0] > 5).sum() < 15


def test_the_fine_half_of_a_scan_is_not_blurred_for_the_rough_half(model, shapes):
    fine, rough = (scan(shapes["torus"], 20_000, noise) for noise in (0.0002, 0.005))
    points = model.decode(model.encode(np.where(fine[:, :1] > 0, rough, fine)), points=8000).points
    error = np.abs(np.hypot(np.hypot(*points[:, :2].T) - 1, points[:, 2]) - 0.35)
    assert error[points[:, 0] < -0.2].mean() < 0.3 * error[points[:, 0] > 0.2].mean()


def test_normals_that_contradict_the_points_are_ignored(model, shapes):
    points = scan(shapes["torus"], 8000, 0.0005)
    bare, misled = (scores(model, shapes["torus"], Cloud(points, n)) for n in (None, 0 * points + [0, 0, 1]))
    assert misled["surface_error"] < 1.2 * bare["surface_error"] and misled["outward_percent"] > 99


@pytest.mark.parametrize("highest", [20, 85], ids=["without its ceiling", "whole"])
def test_a_room_faces_inwards(model, highest):
    furniture = ([1.2, 0.7, 0.9], [1, 0.6, 0.45]), ([0.5, 0.5, 1.6], [-1.2, -0.7, 0.8])
    room, eye = boxes(([5, 4, 2.6], [0, 0, 1.3]), *furniture), np.array([-0.3, 0.2, 1.4])
    assert share_facing(model, cast(room, eye, panorama(-80, highest, 60, 140), 0.003), eye) > 0.95


def test_a_bare_depth_frame_faces_its_camera(model):
    u, v = np.meshgrid(np.linspace(-0.5, 0.5, 120), np.linspace(-0.4, 0.4, 90))
    rays = unit(np.c_[u.ravel(), v.ravel(), np.ones(u.size)])
    frame = cast(boxes(([5, 5, 0.1], [0, 0, 2]), ([0.3, 0.3, 0.3], [0.3, 0, 1.2])), np.zeros(3), rays, 0.003)
    assert share_facing(model, frame, np.zeros(3)) > 0.97


def test_flying_pixels_do_not_join_an_object_to_the_wall_behind_it(model):
    u, v = np.meshgrid(np.linspace(-0.3, 0.3, 130), np.linspace(-0.3, 0.3, 130))
    depth, rng = np.where(np.hypot(u, v) < 0.2, 1.0, 2.0), np.random.default_rng(0)
    depth = np.where(np.abs(np.gradient(depth)).max(0) > 0, rng.uniform(1, 2, u.shape), depth)
    frame = (np.dstack([u, v, 1 + 0 * u]) * (depth + rng.normal(0, 0.002, u.shape))[..., None]).reshape(-1, 3)
    assert (np.abs(model.decode(model.encode(frame), points=4000).points[:, 2] - 1.5) < 0.4).mean() < 0.01


def test_a_noisy_scan_of_close_ribs_is_not_taken_for_a_filled_volume():
    ribs = boxes(*(([0.02, 1, 0.3], [x, 0, 0]) for x in np.linspace(-0.45, 0.45, 12)))
    assert not boundary_of(Cloud(np.random.default_rng(0).permutation(scan(ribs, 70_000, 0.005)))).exact


def test_neither_a_height_grid_nor_a_sample_is_a_depth_frame(shapes):
    rng, (x, y) = np.random.default_rng(0), np.meshgrid(np.arange(100.0), np.arange(100.0))
    assert not is_depth_frame(rng.permutation(np.c_[x.ravel(), y.ravel(), rng.normal(300, 0.3, x.size)]))
    assert not is_depth_frame(scan(shapes["ball"], 5000, 0.001) + np.array([0, 0, 3]))


def test_noisy_ribs_keep_both_their_faces(model):
    ribs = boxes(*(([0.025, 0.8, 0.4], [x, 0, 0]) for x in (-0.3, -0.1, 0.1, 0.3)))
    points = scan(ribs, 16_000, 0.008)
    before = score(ribs, Cloud(points, np.ones_like(points)))["surface_error"]
    assert scores(model, ribs, points)["surface_error"] < 0.7 * before


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("noise", ["normal", "uniform", "triangular"])
def test_noise_on_one_sheet_is_not_taken_for_two_faces(noise, seed):
    rng, up = np.random.default_rng(seed), np.tile([0.0, 0, 1], (8000, 1))
    sheet = rng.random((8000, 3)) * [1, 1, 0]
    heights = getattr(rng, noise)(*{"normal": (0, 1), "uniform": (-1, 1), "triangular": (-1, 0, 1)}[noise], (8000, 1))
    assert not onto_faces(sheet + 0.01 * heights * up, sheet, up).any()


def test_a_table_in_a_scanned_room_keeps_its_legs(model):
    legs = [([0.05, 0.05, 0.72], [x, y, 0.36]) for x in (0.8, 1.6) for y in (0.7, 1.3)]
    room = boxes(([4, 4, 2.6], [0, 0, 1.3]), ([1, 0.8, 0.04], [1.2, 1, 0.74]), *legs)
    points = cast(room, np.array([-0.5, -0.5, 1.5]), panorama(-65, 10, 90, 500), 0.002)
    mesh = model.mesh(model.encode(points, tokens=1500), points=10_000)
    nearest_leg = np.c_[np.tile([0.8, 0.7], (20, 1)), np.linspace(0.15, 0.6, 20)]
    assert np.mean(nearest(nearest_leg, mesh.vertices)[0] < 0.06) > 0.9


def test_averaging_a_dense_noisy_scan_does_not_make_two_sheets_of_it(model, monkeypatch):
    monkeypatch.setattr("shape_tokens.options.AUTOMATIC_SCAN_POINTS", 12_000)
    monkeypatch.setattr("shape_tokens.model.scan.walls._two_peaked", lambda scores: True)  # as some samples are
    points = np.random.default_rng(0).random((40_000, 3))
    points[:, 2] = np.random.default_rng(1).normal(0, 0.005, len(points))
    assert np.abs(model.decode(model.encode(points), points=2000).points[:, 2]).mean() < 0.001
