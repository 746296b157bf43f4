"""A .blend saved by each release still gives the same shapes. Those files are never made again."""

import bpy
import numpy as np
import pytest
from checks import assert_covers, exported_triangles, is_stale, ops, select, stored_tokens, world_points
from harness import ROOT, addon


@pytest.fixture(autouse=True, params=sorted(ROOT.glob("tests/released/*/scene.blend")), ids=lambda it: it.parent.name)
def objects(request, empty_scene):
    bpy.ops.wm.open_mainfile(filepath=str(request.param))
    return bpy.data.objects


def test_the_tokens_are_fresh_and_give_the_same_shape(objects):
    seat, saved = objects["Seat"], objects["Seat Points"]
    tokens = stored_tokens(seat)
    assert not is_stale(seat) and not is_stale(saved) and addon.scene.record.load(seat).tokens.up == "y"
    for source in (seat, saved):
        select(source)
        ops.reconstruct(points=len(saved.data.vertices))
        assert stored_tokens(bpy.context.object) == tokens
        points = world_points(bpy.context.object)
        select(seat)
        assert_covers(points, exported_triangles())
        assert_covers(world_points(saved), exported_triangles())


def test_the_morph_plays_and_freezes(objects):
    morph = objects["Ball to Block"]
    for factor, end in enumerate(("Ball", "Block")):
        addon.scene.nodes.set_input(morph.modifiers[0], "Factor", float(factor))
        select(objects[end])
        triangles = exported_triangles()
        assert np.allclose(np.ptp(world_points(morph), axis=0), objects[end].dimensions, atol=0.1)
        select(morph)
        ops.freeze(tokens=256, points=2000)
        assert_covers(world_points(bpy.context.object), triangles, tolerance=0.01)


def test_the_names_are_there(objects):
    labels = addon.scene.names.load(objects["Seat"])
    assert len(labels) == 5 and labels[0].label.endswith("chair")
    assert not addon.freshness.has_stale_names(objects["Seat"])
