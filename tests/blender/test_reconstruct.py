"""The main job, and working with its results."""

import re
import sys

import bpy
import numpy as np
import pytest
from checks import (
    add,
    assert_covers,
    exported_triangles,
    is_stale,
    ops,
    paused_job,
    reconstruct,
    select,
    stored_tokens,
    values,
    world_normals,
    world_points,
)
from harness import HOME, ROOT, addon
from pictures import render


def test_suzanne_comes_back_through_a_real_backend():
    suzanne = add(location=(1, 2, 3), rotation=(0.3, 0.4, 0.5))
    triangles = exported_triangles()
    assert ops.encode(tokens=1024) == {"FINISHED"}
    tokens = stored_tokens(suzanne)
    assert ops.reconstruct(points=5000) == {"FINISHED"}

    cloud = bpy.context.object
    assert cloud != suzanne and len(cloud.data.vertices) == 5000
    true_normals = assert_covers(world_points(cloud), triangles, tolerance=0.001)
    assert np.mean((world_normals(cloud) * true_normals).sum(1) > 0.7) > 0.9
    assert stored_tokens(suzanne) == tokens == stored_tokens(cloud)
    assert addon.preferences.backend().child.running
    assert "torch" not in sys.modules
    assert sys.modules["shape_tokens"].__file__.startswith(str(HOME))


def test_the_cloud_renders_like_its_source_and_in_the_colors_of_its_normals(tmp_path):
    sphere = add("uv_sphere")
    silhouette = render(tmp_path / "mesh.png")[..., 3] > 0.5
    select(sphere)
    cloud = reconstruct(points=10_000)
    sphere.hide_render = True
    plain = render(tmp_path / "plain.png")
    assert np.mean((plain[..., 3] > 0.5) == silhouette) > 0.95
    assert np.ptp(plain[silhouette, :3].mean(0)) < 0.02

    addon.scene.nodes.set_input(cloud.modifiers[0], "Color by Normal", True)
    red, green, _ = render(tmp_path / "colored.png")[28:36, 28:36, :3].mean((0, 1))
    assert green < 0.7 * red  # these points face -Y


def test_the_viewports_diamonds_hide_the_far_side():
    add("plane")
    cloud = reconstruct(points=10_000)
    radius = addon.scene.nodes.get_input(cloud.modifiers[0], "Point Size") / 2
    rays = np.random.default_rng(0).uniform(-0.9, 0.9, (1000, 1, 2))
    misses = np.abs(rays - world_points(cloud)[:, :2]).sum(2).min(1)
    assert np.mean(misses > radius) < 0.005 and radius < 1.5 * misses.max()


def test_point_size_and_normal_lines():
    add()
    cloud = reconstruct()
    addon.scene.nodes.set_input(cloud.modifiers[0], "Point Size", 0.2)
    addon.scene.nodes.set_input(cloud.modifiers[0], "Normal Length", 0.5)
    instances = bpy.context.evaluated_depsgraph_get().object_instances
    radii = [it.object.data.points[0].radius for it in instances if it.object.type == "POINTCLOUD"]
    assert radii == [pytest.approx(0.1)]

    points, normals = values(cloud, "position"), values(cloud, "normal")
    graph = addon.scene.nodes.GeometryGraph("Lines")
    cloud.modifiers.new("", "NODES").node_group = graph.finish(graph("GeometryNodeCurveToMesh", {0: graph.geometry}))
    lines = values(cloud, "position").reshape(-1, 2, 3)
    assert np.allclose(lines, np.stack([points, points + normals / 2], 1), atol=1e-5)


def test_many_objects_each_by_itself_or_as_one():
    objects = [add(location=(3 * i, 0, 0)) for i in range(3)]
    select(*objects)
    triangles = exported_triangles()
    reconstruct()
    clouds = bpy.context.selected_objects
    assert len(clouds) == 3
    assert_covers(np.concatenate([world_points(cloud) for cloud in clouds]), triangles)

    select(*objects)
    whole = reconstruct(combine=True, tokens=768)
    assert bpy.context.selected_objects == [whole]
    assert_covers(world_points(whole), triangles)

    select(*objects)
    ops.encode(combine=True, tokens=768)
    assert bpy.context.object.type == "EMPTY"
    assert_covers(world_points(reconstruct()), triangles)


def test_each_action_is_one_undo_step():
    add()
    bpy.ops.ed.undo_push()
    ops.encode("EXEC_DEFAULT", True, tokens=64)
    ops.reconstruct("EXEC_DEFAULT", True, points=100)
    bpy.ops.ed.undo()
    (suzanne,) = bpy.data.objects
    assert "shape_tokens" in suzanne
    bpy.ops.ed.undo()
    assert "shape_tokens" not in bpy.data.objects[0]
    bpy.ops.ed.redo()
    bpy.ops.ed.redo()
    assert len(bpy.data.objects) == 2


def test_tokens_follow_their_object_until_it_is_edited():
    suzanne = add()
    ops.encode(tokens=256)
    tokens = stored_tokens(suzanne)
    suzanne.location, suzanne.rotation_euler, suzanne.scale = (100, -3, 7), (1, 2, 3), (2.5,) * 3
    assert not is_stale(suzanne)
    triangles = exported_triangles()
    assert_covers(world_points(reconstruct()), triangles)
    assert stored_tokens(suzanne) == tokens

    suzanne.data.vertices[100].co.z += 0.002
    assert is_stale(suzanne)
    select(suzanne)
    reconstruct()
    assert stored_tokens(suzanne) != tokens and not is_stale(suzanne)


@pytest.mark.parametrize(
    "edit",
    [
        lambda obj: obj.modifiers.new("", "SMOOTH"),
        lambda obj: obj.data.flip_normals(),
        lambda obj: setattr(obj, "scale", (1, 1, 1.01)),
    ],
)
def test_edits_that_make_tokens_stale(edit):
    suzanne = add()
    ops.encode(tokens=16)
    edit(suzanne)
    assert is_stale(suzanne)


def test_asking_for_another_token_count_encodes_again():
    suzanne = add()
    reconstruct(tokens=64)
    select(suzanne)
    reconstruct(tokens=128)
    assert addon.freshness.judge(suzanne)[0] == "128 tokens"


def test_a_result_decodes_again_from_its_own_tokens():
    add()
    first = reconstruct(points=50)
    assert not is_stale(first)
    assert stored_tokens(reconstruct(tokens=4096)) == stored_tokens(first)


def test_disabled_buttons_say_why():
    with pytest.raises(RuntimeError, match="Select a mesh"):
        ops.reconstruct()
    add()
    with pytest.raises(RuntimeError, match="has no tokens"):
        ops.export_tokens(filepath="unused")
    addon.tasks.activity.begin(paused_job(bpy.context.object))
    try:
        with pytest.raises(RuntimeError, match="busy"):
            ops.encode()
    finally:
        ops.cancel()
    assert ops.encode.poll()


def test_the_manuals_script_runs():
    add()
    names = {"bpy": bpy}
    exec(re.findall(r"```python\n(.*?)```", (ROOT / "docs/blender.md").read_text("utf-8"), re.DOTALL)[0], names)
    assert len(names["cloud"].data.vertices) == 50_000


def test_every_button_and_setting_has_a_tooltip():
    for name in dir(ops):
        assert getattr(ops, name).get_rna_type().description
    settings = bpy.context.scene.shape_tokens
    assert all(settings.bl_rna.properties[name].description for name in type(settings).__annotations__)
