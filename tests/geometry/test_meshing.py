"""The mesher's parts, on shapes whose answers are known. No model is needed."""

import numpy as np
import pytest
import trimesh

from shape_tokens import Cloud, Mesh
from shape_tokens.geometry.fields.envelopes import boundary_of, closing
from shape_tokens.geometry.fields.samples import SampledField
from shape_tokens.geometry.fields.winding import WindingNumber
from shape_tokens.geometry.meshing.contouring import contour
from shape_tokens.geometry.meshing.extraction import _without_specks
from shape_tokens.geometry.meshing.intersections import intersecting
from shape_tokens.geometry.meshing.simplification import simplified
from shape_tokens.geometry.transforms import unit

BALL = trimesh.creation.icosphere(3, 0.3)


def faulty(vertices, faces):
    return intersecting(np.array(vertices, float), np.array(faces), np.ones(len(faces), bool))


def test_the_winding_number_is_one_inside_a_ball_and_zero_outside():
    winding = WindingNumber(BALL.triangles_center, BALL.face_normals * BALL.area_faces[:, None], BALL.area_faces)
    directions = unit(np.random.default_rng(0).normal(size=(50, 3)))
    np.testing.assert_allclose(winding(0.2 * directions), 1, atol=0.08)
    np.testing.assert_allclose(winding(0.45 * directions), 0, atol=0.05)


def test_any_field_has_a_closed_contour_that_does_not_cross_itself(defects):
    rng = np.random.default_rng(0)
    found = defects(Mesh(*contour(rng.random((300, 3)), rng.choice([-1, 1], 300) * rng.uniform(0.02, 0.1, 300))))
    assert found["open"] == found["non_manifold"] == found["crossings"] == 0


@pytest.mark.parametrize(
    ("seed", "joint", "bodies"),
    [(0, None, 2), (1, None, 2), (4, None, 2), (0, (-0.05, 0.05, 0.05), 1), (0, (0.48, 0.5, 0.5), 1)],
    ids=["apart", "apart again", "apart once more", "post", "spine"],
)
def test_plates_across_a_narrow_gap_are_one_body_only_if_something_joins_them(seed, joint, bodies):
    parts = [trimesh.creation.box([1, 1, 0.1]).apply_translation([0, 0, z]) for z in (-0.06, 0.06)]
    if joint:
        left, right, depth = joint
        parts.append(trimesh.creation.box(bounds=[[left, -depth, -0.01], [right, depth, 0.01]]))
    source = trimesh.util.concatenate(parts)
    points, face = trimesh.sample.sample_surface(source, 16_000, seed=seed)
    normals = source.face_normals[face]
    seen = np.full(len(points), True)
    if joint:  # the faces that are pressed together are no surface
        low, high = parts[-1].bounds
        seen = ~((low - 1e-6 < points) & (points < high + 1e-6)).all(1) | (normals[:, 2] == 0)
    field = SampledField(points[seen].astype("f4"), normals[seen].astype("f4"), closed=False)
    made = trimesh.Trimesh(*contour(*field.nodes(), field.pierced, field.welds), process=False)
    assert made.is_volume and made.body_count == bodies


@pytest.mark.parametrize("height", [0.005, 0.02, 0.06])
@pytest.mark.parametrize("cap", [False, True])
def test_every_crossing_of_a_crumpled_surface_is_found(crossings, height, cap):
    faces = np.array(BALL.faces[BALL.triangles_center[:, 2] > 0] if cap else BALL.faces)
    rough = BALL.vertices[:, :1] > 0.1
    vertices = BALL.vertices + rough * np.random.default_rng(0).normal(0, height, BALL.vertices.shape)
    found, true = faulty(vertices, faces), crossings(Mesh(vertices, faces))
    assert true.any() == (height > 0.01) and found[true].all() and found.sum() <= 1.1 * true.sum()


def test_smooth_sheets_that_face_the_same_way_are_found_to_cross():
    pair = trimesh.util.concatenate(BALL, BALL.copy().apply_translation([0.02, 0.003, 0.001]))
    assert 50 < faulty(pair.vertices, pair.faces).sum() < len(pair.faces) / 4


def test_simplifying_keeps_a_boxs_creases_and_every_part(defects):
    box = trimesh.creation.box([0.5, 0.4, 0.3]).subdivide().subdivide().subdivide().subdivide()
    both = trimesh.util.concatenate(box, trimesh.creation.icosphere(1, 0.001).apply_translation([0.4, 0, 0]))
    light = simplified(Mesh(both.vertices, both.faces), 200)
    assert len(light.faces) <= 200 and light.volume == pytest.approx(box.volume, rel=1e-4)
    assert defects(light) == {"pieces": 2, "open": 0, "non_manifold": 0, "crossings": 0, "folds": 0}


def test_points_that_fill_a_volume_are_replaced_by_its_surface():
    points = np.random.default_rng(0).uniform(-1, 1, (40_000, 3))
    surface = boundary_of(Cloud(points[np.linalg.norm(points, axis=1) < 1]))
    assert np.abs(np.linalg.norm(surface.points, axis=1) - 1).mean() < 0.03
    assert (surface.normals * unit(surface.points)).sum(1).min() > 0.8


@pytest.mark.parametrize(("noise", "outliers"), [(0, 0), (0.1, 0), (0.003, 30_000)])
def test_a_noisy_surface_is_not_taken_for_a_volume(noise, outliers):
    rng = np.random.default_rng(0)
    shell = unit(rng.normal(size=(20_000, 3))) + rng.normal(0, noise, (20_000, 3))
    cloud = Cloud(rng.permutation(np.vstack([shell, rng.uniform(-1.2, 1.2, (outliers, 3))])))
    assert boundary_of(cloud) is cloud


def test_a_line_encloses_nothing():
    assert closing(np.linspace([0, 0, 0], [0.6, 0.6, 0.5], 300)) is None


@pytest.mark.parametrize(("width", "pieces"), [(0.002, 1), (0.08, 2)], ids=["slit", "cavity"])
def test_a_slit_inside_a_solid_is_an_accident_and_a_cavity_is_not(width, pieces):
    hollow = trimesh.creation.box([0.08, 0.08, width]).subdivide()
    hollow.invert()
    both = trimesh.util.concatenate([BALL, hollow])
    faces = _without_specks(both.vertices, both.faces, trimesh.sample.sample_surface(both, 20_000, seed=0)[0], 24)
    assert len(faces) == len(BALL.faces) + (pieces - 1) * len(hollow.faces)
