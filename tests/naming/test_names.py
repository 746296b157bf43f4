from dataclasses import replace

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from shape_tokens import Cloud, Mesh, ShapeTokensError
from shape_tokens.geometry.sampling import sample_surface
from shape_tokens.naming.matches import phrase_matches, similar_matches

KINDS = ["chair", "table", "bottle", "tree", "car", "lamp", "sofa", "animal"]


@pytest.mark.parametrize("name", ["chair", "table", "bottle"])
def test_things_get_their_names(model, tokens, name):
    ranked = model.classify(tokens[name])
    assert len(ranked) == 5 and name in ranked[0].label
    assert [one.score for one in ranked] == sorted((one.score for one in ranked), reverse=True)
    among = model.classify(tokens[name], KINDS)
    assert among[0].label == name and len(among) == len(KINDS)
    assert sum(one.score for one in among) == pytest.approx(1)


@pytest.mark.parametrize(
    ("name", "mesh"),
    {
        "cube": trimesh.creation.box(),
        "sphere": trimesh.creation.uv_sphere(),
        "torus": trimesh.creation.torus(4, 1),
    }.items(),
)
def test_plain_forms_get_their_names(model, name, mesh):
    assert model.classify(model.encode(mesh, tokens=512))[0].label == name


def test_about_a_thousand_names_are_shipped(model, tokens):
    assert len({one.label for one in model.classify(tokens["chair"], top=5000)}) >= 1000


@pytest.mark.parametrize("count", [128, 512, 4096, 16_384])
def test_the_token_count_does_not_matter(model, thing, tokens, count):
    assert model.embed(model.encode(thing("chair"), tokens=count)) @ model.embed(tokens["chair"]) > 0.95


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.floats(0, 360), st.booleans(), st.floats(1e-3, 1e3), st.floats(-1e4, 1e4))
def test_facing_mirroring_size_and_place_do_not_matter(model, thing, tokens, degrees, mirror, size, shift):
    chair, turn = thing("chair"), Rotation.from_euler("z", degrees, degrees=True)
    moved = Mesh(turn.apply(chair.vertices * [1, -1 if mirror else 1, 1]) * size + shift, chair.faces)
    assert model.embed(model.encode(moved, tokens=1024)) @ model.embed(tokens["chair"]) > 0.97


def test_up_may_be_an_axis_or_any_direction(model, thing, tokens):
    chair, upright = thing("chair"), model.embed(tokens["chair"])
    on_y = model.encode(Mesh(chair.vertices[:, [1, 2, 0]], chair.faces), up="y", tokens=1024)
    assert model.embed(on_y) @ upright > 0.97 > model.embed(on_y, "z") @ upright
    turn = Rotation.from_rotvec([0.4, 2, -1])
    tilted = model.encode(Mesh(turn.apply(chair.vertices), chair.faces), tokens=1024)
    assert model.embed(tilted, 7 * turn.apply([0, 0, 1])) @ upright > 0.97
    hanging = model.encode(Mesh(-chair.vertices, chair.faces), tokens=1024)
    assert model.embed(hanging, np.array([0, 0, -1])) @ upright > 0.97


def test_a_noisy_scan_is_named(model, thing):
    points = sample_surface(thing("chair"), 8000).points + np.random.default_rng(0).normal(0, 0.004, (8000, 3))
    assert model.classify(model.encode(Cloud(points)), KINDS)[0].label == "chair"


@pytest.mark.parametrize("count", [1, 2, 7])
def test_even_a_few_tokens_give_a_unit_vector(model, thing, count):
    assert np.linalg.norm(model.embed(model.encode(thing("table"), tokens=count))) == pytest.approx(1, abs=1e-4)


def test_labels_come_back_as_written_and_count_once(model, tokens):
    ranked = model.classify(tokens["chair"], ["Coffee_Table", " A  CHAIR", "chair", "bottles"])
    assert ranked[0].label == " A  CHAIR" and {one.label for one in ranked[1:]} == {"Coffee_Table", "bottles"}
    assert not model.text_needs(
        ["office-chair", "the chairs", "Shelves", "knives", "batteries", "tomatoes", "women", "benches"]
    )["download"]


def test_a_phrase_or_an_example_picks_out_its_kind(model, thing):
    kinds = ["chair", "table", "bottle"] * 2
    scene = np.array([model.embed(model.encode(thing(kind, seed), tokens=512)) for seed, kind in enumerate(kinds)])
    for index, phrase in enumerate(model.embed_text(kinds[:3])):
        wanted = [kind == kinds[index] for kind in kinds]
        assert phrase_matches(scene @ phrase).tolist() == wanted == similar_matches(scene @ scene[index]).tolist()
    assert not phrase_matches(scene @ model.embed_text(["airplane"])[0]).any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"labels": "chair"}, "list of strings"),
        ({"labels": ["chair", " "]}, "empty"),
        ({"labels": ["x" * 1001]}, "1,000 characters"),
        ({"labels": ["chair"] * 10_001}, "10,000 phrases"),
        ({"up": "x"}, "y or z"),
        ({"up": np.zeros(3)}, "direction"),
        ({"up": np.array([0, np.nan, 1])}, "direction"),
        ({"top": -1}, "top must be"),
    ],
)
def test_bad_arguments_are_named(model, tokens, arguments, message):
    with pytest.raises(ShapeTokensError, match=message):
        model.classify(tokens["chair"], **arguments)


def test_another_models_tokens_are_refused(model, tokens):
    with pytest.raises(ShapeTokensError, match="belong to the model"):
        model.classify(replace(tokens["chair"], space="0" * 16))
    with pytest.raises(ShapeTokensError, match="encode the shape first"):
        model.classify("chair.obj")
