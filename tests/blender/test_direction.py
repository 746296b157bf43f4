"""What both kinds of morph share: following their sources, the modifier's inputs, and Animate."""

import bpy
import numpy as np
import pytest
from checks import ops, select
from harness import addon
from mathutils import Matrix
from shots import KINDS, MOVED, at, column_of, direct, distances, open_shot

NEAR = {"Solid": 1e-4, "Points": 0.01}  # the mean distance of an end from its source


@pytest.fixture(params=KINDS)
def shot(request):
    return open_shot(request.param)


def lies_on(points, source, morph):
    return distances(points, source).mean() < NEAR[morph.name]


def test_it_follows_an_armature_a_shape_key_and_transforms(shot):
    morph, *sources = shot
    still = [at(morph, factor) for factor in (0, 0.5, 1)]
    bpy.context.scene.frame_set(MOVED)
    for factor, source in enumerate(sources):
        assert lies_on(at(morph, factor), source, morph) and distances(still[2 * factor], source).max() > 0.1
    # The block has turned by 115 degrees, and a blend of positions would shrink to nearly half.
    assert at(morph, 0.5).std(0)[:2].sum() > 0.9 * still[1].std(0)[:2].sum()
    assert np.allclose(at(morph, 0.5, Follow_Sources=False), still[1], atol=1e-5)


def test_applying_a_sources_transform_changes_nothing(shot):
    morph, _, block = shot
    before = at(morph, 0.5)
    block.animation_data_clear()
    select(block)
    bpy.ops.object.transform_apply()
    assert np.allclose(at(morph), before, atol=1e-4)


def test_moved_together_with_its_sources_it_moves_once(shot):
    morph, column, block = shot
    bpy.context.scene.frame_set(MOVED)
    before = at(morph, 0.4)
    bpy.ops.object.empty_add(location=(3, -1, 2), rotation=(0.3, 0, 3))
    (group := bpy.context.object).scale = (2, 2, 3)
    for obj in morph, column.parent, block:
        obj.parent = group
    bpy.context.view_layer.update()
    matrix = np.array(group.matrix_world)
    assert np.allclose(at(morph), before @ matrix[:3, :3].T + matrix[:3, 3], atol=1e-3)


@pytest.mark.parametrize(("applied", "nudge"), [(False, 0.3), (True, 0)])
def test_update_leaves_a_morph_with_the_sources_that_it_was_moved_with(applied, nudge):
    morph, column, block = open_shot("Points")
    column.parent, column.location = None, column.parent.location
    column.modifiers.clear()
    block.animation_data_clear()
    for obj in morph, column, block:
        obj.matrix_world = Matrix.Translation((3, 1, 0)) @ Matrix.Rotation(1, 4, "Z") @ obj.matrix_basis
    if applied:
        select(morph, column, block)
        bpy.ops.object.transform_apply()
    bpy.context.view_layer.update()
    assert lies_on(at(morph, 1), block, morph)
    morph.location.z += nudge
    assert lies_on(at(morph, 1) - (0, 0, nudge), block, morph)
    ops.update_morph()
    assert all(lies_on(at(morph, factor) - (0, 0, nudge), it, morph) for factor, it in enumerate((column, block)))


def test_deleting_the_sources_changes_nothing(shot):
    morph, column, block = shot
    before = at(morph, 0.3)
    select(column, column.parent, block)
    bpy.ops.object.delete()
    assert np.allclose(at(morph), before, atol=1e-5)
    select(morph)
    with pytest.raises(RuntimeError, match="no longer in the scene"):
        ops.update_morph()


def test_a_duplicate_has_its_own_factor_and_place(shot):
    morph, *_ = shot
    start, end = at(morph, 0), at(morph, 1)
    bpy.ops.object.duplicate()
    copy = bpy.context.object
    copy.location, copy.scale = -2 * copy.location, (-2, -2, -2)
    bpy.ops.object.transform_apply()
    assert np.allclose(at(copy, 0), -2 * start, atol=1e-4) and np.allclose(at(morph), end)
    if morph.name == "Solid":
        mesh = copy.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
        assert sum(face.area * face.normal.dot(face.center) for face in list(mesh.polygons)[::10]) > 0


def test_ease_and_hold_retime_it(shot):
    morph, *_ = shot
    start, quarter, eased = (at(morph, factor) for factor in (0, 0.25, 0.15625))
    assert np.allclose(at(morph, 0.25, Ease=1), eased, atol=1e-5)
    assert np.allclose(at(morph, 0.2, Ease=0, Hold=0.5), start) and np.allclose(at(morph, 0.375), quarter, atol=1e-5)


def test_the_material_has_a_timing_of_its_own(shot):
    morph, *_ = shot
    colors = []
    for start, end in ((0, 1), (0.6, 1), (0, 0.4)):
        colors.append(column_of(direct(morph, Factor=0.5, Material_Start=start, Material_End=end), "Color"))
    even, late, early = colors
    assert np.allclose(even, (early + late) / 2, atol=1e-5) and early[:, 0].max() < 0.02 < late[:, 0].mean()


def test_turbulence_vanishes_at_the_ends(shot):
    morph, *_ = shot
    calm = [at(morph, factor) for factor in (0, 0.5, 1)]
    moves = [np.abs(at(morph, factor, Turbulence=1) - it).mean() for factor, it in zip((0, 0.5, 1), calm, strict=True)]
    assert moves[0] == moves[2] == 0 and moves[1] > 0.03


@pytest.mark.parametrize("from_above", [False, True])
def test_a_sweep_changes_one_side_first(shot, from_above):
    morph, column, block = shot
    if from_above:
        bpy.ops.object.empty_add(location=(-1, 0, 9))
        direct(morph, Sweep_From=bpy.context.object)
    points = at(morph, 0.5, Sweep=1)
    heights, half_way = points[:, 2] * (-1 if from_above else 1), np.array([1, 0, 0])
    assert distances(points[heights > 0.6] - half_way, column).mean() < 0.01
    assert distances(points[heights < -0.55] + half_way, block).mean() < 0.01
    assert lies_on(at(morph, 0), column, morph) and lies_on(at(morph, 1), block, morph)


def test_animate_cuts_from_the_originals_and_back(shot):
    morph, column, block = shot
    ops.animate(frame_start=2, frame_end=30)
    ops.animate(frame_start=10, frame_end=20)
    for frame, seen, factor in ((5, column, 0), (10, morph, 0), (12, morph, 0.2), (20, morph, 1), (21, block, 1)):
        bpy.context.scene.frame_set(frame)
        assert [obj for obj in shot if not obj.hide_render] == [obj for obj in shot if obj.visible_get()] == [seen]
        assert seen != morph or addon.scene.morphs.factor_of(morph) == pytest.approx(factor)
    bpy.context.scene.frame_set(10)
    points = at(morph)
    bpy.context.scene.frame_set(9)
    assert distances(points, column).max() < 0.05  # it follows the hidden column, which is bent by now
    ops.animate(frame_start=30, frame_end=40, cut=False)
    assert all(obj.visible_get() and not obj.hide_render for obj in shot)
    with pytest.raises(RuntimeError, match="must come after"):
        ops.animate(frame_start=5, frame_end=5)


def test_update_keeps_a_point_morphs_driver_and_display():
    morph, column, block = open_shot("Points")
    bpy.data.objects.remove(column.parent)
    block.data, block.scale = column.data.copy(), (1, 1, 1)
    morph.driver_add(addon.scene.nodes.input_path(morph.modifiers[0], "Factor")).driver.expression = "frame"
    addon.scene.nodes.set_input(morph.modifiers[1], "Point Size", 0.25)
    morph.parent, morph.matrix_parent_inverse = block, block.matrix_basis.inverted()
    ops.update_morph()
    assert lies_on(at(morph), block, morph) and addon.scene.nodes.get_input(morph.modifiers[1], "Point Size") == 0.25
    with pytest.raises(RuntimeError, match="driver moves the Factor"):
        ops.animate()
