"""A morph's stops and their order, landmarks, the preview, and Add as Shape Key."""

from types import SimpleNamespace

import bpy
import numpy as np
import pytest
from checks import add, assert_covers, exported_triangles, ops, select, values, world_points
from harness import addon

from shape_tokens import Cloud


def stops():
    return [root.name for root in addon.scene.stops.sequence(bpy.context)]


def click(*objects):
    """Add them to the selection at once, and make the last one active."""
    for obj in objects:
        obj.select_set(True)
    bpy.context.view_layer.objects.active = objects[-1]
    bpy.context.view_layer.update()


def deselect():
    bpy.ops.object.select_all(action="DESELECT")
    bpy.context.view_layer.update()


def row(*kinds):
    objects = [add(kind, location=(4 * index, 0, 0)) for index, kind in enumerate(kinds)]
    deselect()
    return objects


def test_stops_follow_the_clicks_until_the_arrows_change_them():
    cone, cube, torus = row("cone", "cube", "torus")
    for obj in (torus, cube, cone):
        click(obj)
    assert stops() == ["Torus", "Cube", "Cone"]
    ops.move_earlier(index=1)
    assert stops() == ["Cube", "Torus", "Cone"]
    deselect()
    for obj in (cone, torus, cube):
        click(obj)
    assert stops() == ["Cone", "Torus", "Cube"]


def test_a_parent_with_its_children_is_one_stop():
    body, wheel, hidden, suzanne = row("cube", "cylinder", "cone", "monkey")
    wheel.parent = hidden.parent = body
    hidden.hide_set(True)
    for selection in ((body, suzanne), (body, wheel, suzanne)):
        click(*selection)
        assert stops() == ["Cube", "Suzanne"]
    assert addon.scene.stops.members([body, suzanne]) == [[body, wheel], [suzanne]]
    select(wheel, body)
    assert stops() == ["Cube", "Cylinder"] and addon.scene.stops.members([body, wheel]) == [[body], [wheel]]

    bpy.ops.object.empty_add()
    wheel.parent = body.parent = bpy.context.object
    select(suzanne, body, wheel)
    assert stops() == ["Empty", "Suzanne"]


def test_a_stop_has_the_children_of_a_child_that_is_in_no_scene():
    body, wheel, suzanne = row("cube", "cylinder", "monkey")
    wheel.parent = bpy.data.objects.new("Orphan", None)
    wheel.parent.parent = body
    assert addon.scene.stops.members([body, suzanne]) == [[body, wheel], [suzanne]]


def test_a_collection_is_one_stop_unless_its_objects_are_clicked_one_by_one():
    *parts, suzanne = row("cube", "cone", "monkey")
    truck = bpy.data.collections.new("Truck")
    bpy.context.scene.collection.children.link(truck)
    for part in parts:
        truck.objects.link(part)
        click(part)
    assert stops() == ["Cube", "Cone"]
    click(suzanne)
    assert stops() == ["Cube", "Cone", "Suzanne"]
    deselect()
    click(*parts)
    triangles = exported_triangles()
    click(suzanne)
    assert stops() == ["Truck", "Suzanne"]
    addon.scene.previews.show(["Old"], [Cloud(np.eye(3))])
    assert ops.morph(tokens=256, points=4000, mesh=False) == {"FINISHED"}
    assert_covers(world_points(bpy.context.object), triangles)
    assert not addon.scene.previews.shown()


def test_a_click_puts_a_landmark_on_the_nearest_stop_under_it():
    cube, sphere, unselected = row("cube", "uv_sphere", "cone")
    cube.scale.y, unselected.location = -2, (0, -5, 0)
    bpy.ops.object.select_all(action="DESELECT")
    select(cube, sphere)
    for origin, direction in (((0.3, -9, 0), (0, 2, 0)), ((0, 0.5, 9), (0, 0, -1)), ((9, 0, 0), (-1, 0, 0))):
        ops.add_landmarks(origin=origin, direction=direction)
    bpy.context.view_layer.update()
    expected = [[(0.3, -2, 0), (0, 0.5, 1)], [(5, 0, 0), (np.nan,) * 3]]
    assert np.allclose(addon.scene.landmarks.read([cube, sphere]), expected, atol=1e-5, equal_nan=True)
    with pytest.raises(RuntimeError, match="hits none"):
        ops.add_landmarks(origin=(9, 0, 0), direction=(1, 0, 0))


def test_the_mouse_places_landmarks_until_it_clicks_on_the_sidebar():
    """bpy runs no modal operators, so a stand-in window, with a real view, sends the events."""
    (view,) = (area.spaces.active.region_3d for area in bpy.data.screens["Layout"].areas if area.type == "VIEW_3D")
    sphere = select(add("uv_sphere", location=view.view_location), add("cube", location=(0, 0, 50)))
    regions = [
        SimpleNamespace(type=kind, x=x, y=0, width=400 - x, height=400, data=view)
        for kind, x in (("WINDOW", 0), ("UI", 300))
    ]
    screen = SimpleNamespace(areas=[SimpleNamespace(type="VIEW_3D", regions=regions)])
    context = SimpleNamespace(screen=screen, scene=bpy.context.scene, view_layer=bpy.context.view_layer)
    operator = SimpleNamespace(placed=[], finish=lambda context: {"FINISHED"})

    def press(key, x=200):
        event = SimpleNamespace(type=key, value="PRESS", alt=False, mouse_x=x, mouse_y=200)
        return addon.operators.matching.AddLandmarks.modal(operator, context, event)

    assert [press(key) for key in ("LEFTMOUSE", "LEFTMOUSE", "BACK_SPACE")] == [{"RUNNING_MODAL"}] * 3
    assert press("MIDDLEMOUSE") == {"PASS_THROUGH"} and press("LEFTMOUSE", 350) == {"FINISHED", "PASS_THROUGH"}
    (landmark,), towards_eye = sphere.children, view.view_matrix.inverted().col[2].xyz
    assert landmark.name == "Landmark 1" and (landmark.location - sphere.location - towards_eye).length < 0.02


def test_the_preview_gives_like_places_like_colors():
    first, second = add(), add(location=(4, 0, 0), rotation=(0, 0, 3))
    second.modifiers.new("Smooth", "SUBSURF").levels = 1
    select(second, first)
    assert bpy.context.scene.shape_tokens.morph_turn
    assert ops.preview_matching(tokens=256, turn=True) == {"FINISHED"}
    assert stops() == [first.name, second.name]
    colors = []
    for obj, shown in zip((first, second), addon.scene.previews.shown(), strict=True):
        places = [obj.matrix_world @ obj.data.vertices[index].co for index in range(0, 500, 25)]
        colors.append(values(shown, "Color")[np.linalg.norm(world_points(shown)[:, None] - places, axis=2).argmin(0)])
    assert np.abs(colors[0] - colors[1]).mean() < 0.05 and colors[0][:, :3].std(0).min() > 0.15
    ops.clear_preview()
    assert len(bpy.data.objects) == 2 and len(bpy.data.meshes) == 2


def test_a_shape_key_wraps_the_mesh_and_keeps_its_topology():
    sphere, cube = add("uv_sphere", rotation=(0.3, 0, 1)), add("cube", location=(5, 0, 0))
    sphere.scale.x = 0.8
    sphere.modifiers.new("Smooth", "SUBSURF")
    basis = np.array([it.co for it in sphere.data.vertices])
    select(cube)
    triangles = exported_triangles()
    select(sphere, cube)
    assert ops.add_shape_key(tokens=256, travel=True) == {"FINISHED"}
    sphere.modifiers.clear()
    keys = sphere.data.shape_keys.key_blocks
    assert keys.keys() == ["Basis", "Cube"] and np.array_equal([it.co for it in keys[0].data], basis)
    assert np.allclose(np.abs(world_points(sphere) - triangles.mean((0, 1))).max(1), 1, atol=1e-4)

    cube.data.vertices[0].co.z -= 1  # a copy of the cube's mesh is then met vertex by vertex
    plain = add("cube", location=(-5, 0, 0))
    select(plain, cube)
    ops.add_shape_key(tokens=256)
    assert np.allclose(world_points(cube) - world_points(plain), (10, 0, 0), atol=1e-4)
