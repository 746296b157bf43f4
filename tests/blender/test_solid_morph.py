"""The solid morph: its ends, its materials, its life as plain data, Freeze and Export Morph."""

from pathlib import Path

import bpy
import numpy as np
import pytest
from checks import add, add_mesh, ops, select
from harness import addon, another_blender
from pictures import render
from shots import MOVED, at, column_of, direct, distances, morph, open_edges, open_shot, saved_shot, shader_of, shown

IMPORTERS = {
    ".glb": bpy.ops.import_scene.gltf,
    ".fbx": lambda filepath: bpy.ops.import_scene.fbx(filepath=filepath, anim_offset=0),
    ".abc": bpy.ops.wm.alembic_import,
    ".usdc": bpy.ops.wm.usd_import,
}


@pytest.fixture
def picture(tmp_path):
    """Of one object alone."""

    def picture(obj):
        for other in list(bpy.context.scene.objects):
            other.hide_render = other != obj
        return render(tmp_path / "picture.png")

    return picture


def decibels(first, second):
    """The peak signal-to-noise ratio."""
    assert first[..., 3].mean() > 0.05
    return -10 * np.log10(np.square(first[..., :3] * first[..., 3:] - second[..., :3] * second[..., 3:]).mean() + 1e-12)


@pytest.mark.parametrize(("frame", "least"), [(1, 40), (MOVED, 30)])
def test_the_ends_render_as_the_originals(picture, frame, least):
    """Once a source bends, its own coordinates slide over it, where the morph's stay."""
    solid, *sources = open_shot("Solid")
    bpy.context.scene.frame_set(frame)
    for factor, source in zip((0.0001, 0.9999), sources, strict=True):
        assert decibels(picture(source), picture(direct(solid, Factor=factor))) > least


def test_the_users_materials_are_untouched():
    _, column, block = open_shot("Solid")
    assert [len(it.node_tree.nodes) for it in (*column.data.materials, *block.data.materials)] == [3, 4, 8]
    assert len(bpy.data.node_groups["Noise"].nodes) == 2


def test_the_surface_is_closed_with_and_without_a_sweep():
    solid, *_ = open_shot("Solid")
    for sweep, factors in ((0, np.linspace(0, 1, 12)), (1, (0.3, 0.6)), (0.2, (0.45,))):
        for factor in factors:
            mesh = shown(direct(solid, Factor=float(factor), Sweep=sweep, Sweep_Axis=(1, 0.3, 1)))
            assert len(mesh.polygons) > 1000 and not open_edges(mesh)


def test_freeze_gives_a_valid_mesh_that_renders_the_same(picture):
    solid, *_ = open_shot("Solid")
    points = at(solid, 0.4, Turbulence=0.3)
    ops.freeze()
    frozen = bpy.context.object
    assert not frozen.modifiers and not frozen.data.validate() and not open_edges(frozen.data)
    assert np.allclose(at(frozen), points, atol=1e-6) and decibels(picture(solid), picture(frozen)) > 60


def test_a_velocity_stands_in_for_motion_blur_at_a_swap():
    solid, column, _ = open_shot("Solid")
    column.parent.location.y += 1  # so it travels another way than when it was made
    direct(solid, Duration=48)
    counts = [len(at(solid, factor)) for factor in np.arange(24) / 48]
    swap = np.flatnonzero(np.diff(counts))[1]
    factor = next(it / 48 for it in (swap, swap + 1) if "velocity" in shown(direct(solid, Factor=it / 48)).attributes)
    before, velocity = at(solid, factor), column_of(solid, "velocity")
    actual = (at(solid, factor + 1e-4) - before) / 1e-4 * bpy.context.scene.render.fps / 48
    assert np.abs(velocity - actual).mean() < 0.3 * np.abs(actual).mean()


def test_it_plays_without_the_add_on_or_its_sources_when_appended(tmp_path):
    solid, *_ = open_shot("Solid")
    expected = [at(solid, factor) for factor in (0, 0.5, 1)]
    script = f"""
        import os, numpy as np
        sys.path.append({str(Path(__file__).parent)!r})
        from pictures import render
        bpy.ops.wm.read_homefile(use_empty=True)
        bpy.ops.wm.append(directory={saved_shot()!r} + "/Object", filename="Solid")
        assert "shape_tokens" not in sys.modules
        bpy.data.batch_remove([bpy.data.objects[name] for name in ("Column", "Block", "Armature")])
        (solid,) = (it for it in bpy.context.scene.objects if it.visible_get())
        modifier = solid.modifiers["Shape Tokens Morph"]
        socket = modifier.node_group.interface.items_tree["Factor"].identifier
        for number, factor in enumerate((0.0, 0.5, 1.0)):
            if hasattr(modifier, "properties"):
                getattr(modifier.properties.inputs, socket).value = factor
            else:
                modifier[socket] = factor
            solid.update_tag()
            mesh = solid.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
            points = np.array([solid.matrix_world @ it.co for it in mesh.vertices])
            np.savez({str(tmp_path)!r} + f"/{{number}}", points=points, picture=render({str(tmp_path / "a.png")!r}))
        os._exit(0)
    """
    with another_blender(script, tmp_path / "farm", with_add_on=False) as farm:
        farm.communicate()
    played = [np.load(tmp_path / f"{number}.npz") for number in range(3)]
    assert all(np.allclose(it["points"], points, atol=1e-5) for it, points in zip(played, expected, strict=True))
    colors = [it["picture"][it["picture"][..., 3] > 0.9].mean(0) for it in played]
    first, middle, last = (blue / red for red, _, blue, _ in colors)
    assert first < middle < last > 2 * first


@pytest.mark.parametrize("suffix", IMPORTERS)
def test_an_export_plays_with_faces_and_colors(suffix, tmp_path):
    solid, *_ = open_shot("Solid")
    solid.location.y += 2
    expected = {}
    for frame in (1, 3, 4):
        bpy.context.scene.frame_set(frame)
        expected[frame] = at(solid, (frame - 1) / 3), column_of(solid, "Color").mean(0)
    counts = len(bpy.data.objects), len(bpy.data.meshes), len(bpy.data.scenes), len(bpy.data.actions)
    ops.export_morph(filepath=(path := str(tmp_path / f"morph{suffix}")), frame_start=1, frame_end=4)
    assert counts == (len(bpy.data.objects), len(bpy.data.meshes), len(bpy.data.scenes), len(bpy.data.actions))

    bpy.ops.wm.read_homefile(use_empty=True)
    IMPORTERS[suffix](filepath=path)
    for frame, (points, color) in expected.items():
        bpy.context.scene.frame_set(frame)
        (obj,) = (it for it in bpy.context.scene.objects if it.type == "MESH" and it.scale.length > 1e-4)
        assert np.allclose(np.percentile(at(obj), [0, 100], 0), np.percentile(points, [0, 100], 0), atol=2e-3)
        (layer,) = shown(obj).color_attributes.keys()
        assert len(shown(obj).polygons) > 1000 and np.allclose(column_of(obj, layer).mean(0), color, atol=0.03)
    if suffix == ".glb" or (suffix == ".usdc" and bpy.app.version >= (4, 5)):  # the others' materials cannot read them
        assert obj.active_material.node_tree.nodes["Principled BSDF"].inputs["Base Color"].is_linked


@pytest.mark.parametrize("suffix", [".abc", ".usdc"])
def test_blenders_own_exporters_take_it_as_it_is(suffix, tmp_path):
    solid, *_ = open_shot("Solid")
    scene, path, expected = bpy.context.scene, str(tmp_path / f"morph{suffix}"), {}
    scene.frame_end = 3
    ops.animate(cut=False)
    for frame in (1, 2, 3):
        scene.frame_set(frame)
        expected[frame] = at(solid), len(shown(solid).polygons)
    if suffix == ".abc":
        bpy.ops.wm.alembic_export(filepath=path, selected=True, as_background_job=False)
    else:
        bpy.ops.wm.usd_export(filepath=path, selected_objects_only=True, export_animation=True)

    bpy.ops.wm.read_homefile(use_empty=True)
    IMPORTERS[suffix](filepath=path)
    (obj,) = (it for it in bpy.context.scene.objects if it.type == "MESH")
    for frame, (points, faces) in expected.items():
        bpy.context.scene.frame_set(frame)
        assert len(shown(obj).polygons) == faces and np.allclose(at(obj), points, atol=1e-4)


def test_a_scan_and_a_token_file_are_meshed(tmp_path):
    add("cube", size=1)
    ops.encode(tokens=256)
    ops.export_tokens(filepath=(path := str(tmp_path / "cube.tokens")))
    bpy.ops.object.delete()
    ops.import_tokens(filepath=path)
    (tokens := bpy.context.object).location.x += 3
    points = np.random.default_rng(0).normal(size=(5000, 3))
    scan = add_mesh(points / np.linalg.norm(points, axis=1, keepdims=True))
    scan.data.attributes.new("Color", "FLOAT_COLOR", "POINT").data.foreach_set("color", [1, 0, 0, 1] * len(points))
    solid = morph(scan, tokens, mesh=True)
    assert np.abs(np.linalg.norm(at(solid, 0), axis=1) - 1).mean() < 0.01
    assert np.allclose(column_of(solid, "Color").mean(0), (1, 0, 0, 1), atol=0.02)
    for factor in (0, 0.5, 1):
        assert len((mesh := shown(direct(solid, Factor=factor))).polygons) > 1000 and not open_edges(mesh)
    tokens.location.z += 1
    assert np.abs(np.abs(at(solid, 1) - (3, 0, 1)).max(1) - 0.5).mean() < 0.01


def test_an_export_keeps_the_motion_within_a_key_mesh(tmp_path):
    solid, *_ = open_shot("Solid")
    expected = []
    for frame in range(1, 6):
        bpy.context.scene.frame_set(frame * 2)
        expected.append(at(solid, 0).max(0))
    solid.driver_add(addon.scene.nodes.input_path(solid.modifiers[0], "Factor")).driver.expression = "0"
    ops.export_morph(filepath=(path := str(tmp_path / "bend.glb")), frame_start=1, frame_end=10)
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.import_scene.gltf(filepath=path)
    (obj,) = bpy.context.scene.objects
    assert 2 < len(obj.data.shape_keys.key_blocks) < 10
    for frame, corner in enumerate(expected, 1):
        bpy.context.scene.frame_set(frame * 2)
        assert np.allclose(at(obj).max(0), corner, atol=3e-3)


def test_what_cannot_be_exported_is_refused(tmp_path):
    open_shot("Solid")
    for name, problem in (("a.stl", "must end in"), ("gone/a.glb", "no folder")):
        with pytest.raises(RuntimeError, match=problem):
            ops.export_morph(filepath=str(tmp_path / name))
    open_shot("Points")
    with pytest.raises(RuntimeError, match="has no faces"):
        ops.export_morph(filepath=str(tmp_path / "a.glb"))


def test_poses_of_one_mesh_render_as_they_do_and_update(picture):
    """Three stops, one without a material, which are subdivided further when they render."""
    poses = [add("cube", size=1.5, location=(x, 0, 0)) for x in (-1, 0, 1)]
    for number, obj in enumerate(poses):
        obj.data.vertices[0].co.z -= 0.3 * number
        obj.modifiers.new("Subdivision", "SUBSURF")
    shader_of(poses[0], Transmission_Weight=1)
    poses[1].data.materials.append(bpy.data.materials.new("Plain"))
    solid = morph(*poses, mesh=True)
    assert [obj.modifiers[0].levels for obj in poses] == [1, 1, 1]
    for obj in poses:
        obj.rotation_euler.y = 0.5
    for factor, source in zip((0, 0.5, 1), poses, strict=True):
        assert decibels(picture(source), picture(direct(solid, Factor=factor))) > 40

    select(solid)
    ops.animate(frame_start=1, frame_end=5)
    direct(solid, Ease=0.5)
    bpy.context.scene.frame_set(5)
    counts = len(bpy.data.objects), len(bpy.data.meshes), len(bpy.data.materials), len(bpy.data.node_groups)
    for obj in poses:
        obj.modifiers[0].render_levels = obj.modifiers[0].levels = 3
    faces = len(shown(solid).polygons)
    ops.update_morph()
    assert counts[2:] == (len(bpy.data.materials), len(bpy.data.node_groups)) and len(bpy.data.objects) <= counts[0]
    assert len(shown(solid).polygons) == 4 * faces and all(obj.hide_viewport for obj in poses)
    points = at(solid)
    bpy.context.scene.frame_set(6)
    assert distances(points, poses[2]).max() < 1e-4 and addon.scene.nodes.get_input(solid.modifiers[0], "Ease") == 0.5
