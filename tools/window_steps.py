"""What window_run.py does inside Blender. Each `yield` lets the window run for that many seconds."""

import json
import os
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import bmesh
import bpy
import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "tests" / "blender"))
import furniture

ARGUMENTS = json.loads(sys.argv[-1])
Steps = Iterator[float]


def view() -> dict[str, Any]:
    window = bpy.context.window_manager.windows[0]
    area = next(area for area in window.screen.areas if area.type == "VIEW_3D")
    return {"window": window, "area": area, "region": region_of(area, "WINDOW")}


def region_of(area: bpy.types.Area, kind: str) -> bpy.types.Region:
    return next(region for region in area.regions if region.type == kind)


def run(operator: Callable, **options: Any) -> None:
    with bpy.context.temp_override(**view()):
        operator(**options)


def xdotool(*words: object) -> None:
    subprocess.run(["xdotool", *map(str, words)], check=True)


def hover(region: bpy.types.Region, across: float, down: int) -> Steps:
    top = view()["window"].height - region.y - region.height
    for nudge in (2, 0):
        xdotool("mousemove", int(region.x + across * region.width) + nudge, top + down)
        yield 0.08


def click(name: str, across: float = 0.3, having: str = "") -> Steps:
    """Blender tells no button's place, so move down the sidebar and ask what lies under the pointer."""
    sidebar = region_of(view()["area"], "UI")
    for down in range(40, sidebar.height, 14):
        yield from hover(sidebar, across, down)
        with bpy.context.temp_override(**view() | {"region": sidebar}):
            if bpy.ops.ui.copy_python_command_button.poll():
                bpy.ops.ui.copy_python_command_button()
                if f"shape_tokens.{name}({having}" in bpy.context.window_manager.clipboard:
                    break
    else:
        raise AssertionError(f"the sidebar has no button for {name}")
    xdotool("click", 1)
    print(f"Clicked {name}", flush=True)


def press(keys: str) -> Steps:
    yield from hover(view()["region"], 0.3, 200)
    xdotool("key", keys)
    print(f"Pressed {keys}", flush=True)


def until(condition: Callable[[], object], seconds: float = 300) -> Steps:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"line {condition.__code__.co_firstlineno} never came true"
        yield 0.1


def screenshot(name: str) -> Steps:
    yield from hover(view()["region"], 0.3, 200)
    yield 1.5
    grab(name)


def grab(name: str) -> None:
    """From the X server, since Blender's own screenshots are black without a GPU."""
    with Path(ARGUMENTS["out"], f"blender-{name}.jpg").open("wb") as file:
        subprocess.run("xwd -root -silent | xwdtopnm -quiet | pnmtojpeg -quality 80", shell=True, stdout=file)


def select(*names: str) -> None:
    for obj in bpy.data.objects:
        obj.select_set(obj.name in names)
    bpy.context.view_layer.objects.active = bpy.data.objects[names[0]]
    run(bpy.ops.ed.undo_push)


def selected() -> set[int]:
    return {obj.session_uid for obj in bpy.context.view_layer.objects.selected}


def objects() -> bpy.types.BlendDataObjects:
    return bpy.data.objects  # an undo replaces bpy.data


def addon() -> Any:
    return sys.modules["bl_ext.user_default.shape_tokens"]


def job() -> Steps:
    """Wait for the one that a click began."""
    yield 0.5
    activity, said = addon().tasks.activity, ""
    while activity.task:
        if activity.step.text != said:
            print(said := activity.step.text, flush=True)
        yield 0.1


def look_at(place: tuple[float, ...], distance: float, rotation: tuple[float, ...]) -> None:
    camera = view()["area"].spaces.active.region_3d
    camera.view_location, camera.view_distance, camera.view_rotation = place, distance, rotation


def render(name: str) -> None:
    """What the 3D view looks at, in EEVEE."""
    scene, viewpoint = bpy.context.scene, view()["area"].spaces.active.region_3d.view_matrix.inverted()
    scene.camera = objects().new("Camera", bpy.data.cameras.new("Camera"))
    for obj in scene.camera, objects().new("Sun", bpy.data.lights.new("Sun", "SUN")):
        obj.matrix_world = viewpoint
        scene.collection.objects.link(obj)
    scene.render.filepath = str(Path(ARGUMENTS["out"], f"blender-{name}.png"))
    scene.render.resolution_percentage, scene.eevee.taa_render_samples = 40, 4  # there may be no GPU
    run(bpy.ops.render.render, write_still=True)


def install() -> Steps:
    run(bpy.ops.extensions.package_install_files, filepath=ARGUMENTS["zip"], repo="user_default")
    if ARGUMENTS["python"]:
        preferences = addon().preferences.preferences()
        preferences.kind, preferences.python = "PYTHON", ARGUMENTS["python"]

    bpy.data.batch_remove(objects())
    run(bpy.ops.mesh.primitive_cone_add, location=(5.2, 0, 0))
    run(bpy.ops.mesh.primitive_monkey_add)
    objects()["Suzanne"].modifiers.new("Subdivision", "SUBSURF").levels = 2
    select("Suzanne")
    space = view()["area"].spaces.active
    space.show_region_ui, space.show_region_toolbar, space.overlay.show_outline_selected = True, False, False
    look_at((3.9, 0, 0), 10.5, (0.77, 0.63, 0.06, 0.08))
    yield 1
    region_of(view()["area"], "UI").active_panel_category = "Shape Tokens"


def reconstruct() -> Steps:
    activity = addon().tasks.activity
    yield from click("encode", across=0.75)
    yield from until(lambda: "shape_tokens" in objects()["Suzanne"])
    yield from click("reconstruct")
    yield from until(lambda: "Suzanne Points" in objects())
    yield from press("ctrl+z")
    yield from until(lambda: "Suzanne Points" not in objects(), 20)
    assert "shape_tokens" in objects()["Suzanne"]

    bpy.context.scene.shape_tokens.points = 10_000_000
    yield from click("reconstruct")
    yield from until(lambda: activity.task and activity.step.done > 0.32)
    yield from screenshot("busy")
    yield from press("Escape")
    yield from until(lambda: not activity.task, 5)
    assert len(objects()) == 2

    bpy.context.scene.shape_tokens.points = 100_000
    run(bpy.ops.view3d.localview)
    select("Suzanne")
    yield from click("reconstruct")
    yield from until(lambda: "Suzanne Points" in objects())
    yield 1
    assert objects()["Suzanne Points"].visible_get(viewport=view()["area"].spaces.active)
    bpy.context.window_manager.operators[-1].properties.points = 200_000
    run(bpy.ops.ed.undo_redo)  # as the redo panel does
    assert len(objects()) == 3 and len(objects()["Suzanne Points"].data.vertices) == 200_000
    objects()["Suzanne"].hide_set(True)
    addon().scene.nodes.set_input(objects()["Suzanne Points"].modifiers[0], "Color by Normal", True)
    view()["area"].spaces.active.shading.type = "MATERIAL"
    yield 20
    yield from screenshot("reconstruct")
    view()["area"].spaces.active.shading.type = "SOLID"
    objects().remove(objects()["Suzanne Points"])
    objects()["Suzanne"].hide_set(False)
    run(bpy.ops.view3d.localview)


def solid() -> Steps:
    """From a coloured scan of Suzanne, in one press. The redo panel then makes points instead."""
    suzanne, settings = objects()["Suzanne"], bpy.context.scene.shape_tokens
    source = addon().scene.reading.read_sources([suzanne])[0].shape()
    scan = sys.modules["shape_tokens.geometry.sampling"].sample_surface(source, 60_000)
    stripes = np.sin(14 * scan.points[:, 2:] + 3 * np.sin(5 * scan.points[:, :1])) > 0
    scan.attributes["color"] = np.where(stripes, (0.9, 0.55, 0.2), (0.2, 0.45, 0.7)).astype(np.float32)
    hidden = [obj.name for obj in bpy.context.view_layer.objects if obj.visible_get()]
    for name in hidden:
        objects()[name].hide_set(True)
    with bpy.context.temp_override(**view()):
        addon().scene.writing.add_shape("Scan", scan, None, np.eye(4))
    settings.result, settings.faces = "SOLID", 5000
    select("Scan")
    yield from click("reconstruct")
    yield from until(lambda: "Scan Mesh" in objects())
    assert objects()["Scan Mesh"].data.uv_layers
    (mesh := bmesh.new()).from_mesh(objects()["Scan Mesh"].data)
    assert all(edge.is_contiguous for edge in mesh.edges) and mesh.calc_volume(signed=True) > 0  # so it can be printed
    objects()["Scan"].hide_set(True)
    look_at((0.7, 0, -0.1), 4.6, (0.77, 0.63, 0.06, 0.08))
    yield from screenshot("solid")
    bpy.context.window_manager.operators[-1].properties.result = settings.result = "POINTS"
    run(bpy.ops.ed.undo_redo)
    assert "Scan Mesh" not in objects()
    bpy.data.batch_remove([objects()["Scan"], objects()["Scan Points"]])
    for name in hidden:
        objects()[name].hide_set(False)


def morph() -> Steps:
    look_at((3.9, 0, 0), 10.5, (0.77, 0.63, 0.06, 0.08))
    objects()["Suzanne"].data.shade_smooth()
    for name, texture in (("Suzanne", "ShaderNodeTexChecker"), ("Cone", "ShaderNodeTexMagic")):
        objects()[name].data.materials.append(addon().scene.display.new_material(name, texture))
    select("Cone", "Suzanne")
    yield from click("morph")
    yield from until(lambda: "Suzanne to Cone" in objects())
    yield from click("animate")
    yield 1
    xdotool("key", "Return")
    yield from until(lambda: objects()["Suzanne to Cone"].animation_data, 30)
    bpy.context.scene.frame_set(125)
    view()["area"].spaces.active.shading.type = "MATERIAL"
    yield 20
    yield from screenshot("morph")
    view()["area"].spaces.active.shading.type = "SOLID"
    render("render")
    yield from click("freeze")
    yield from until(lambda: "Suzanne to Cone 50%" in objects())


def name_and_find() -> Steps:
    view()["area"].spaces.active.overlay.show_outline_selected = True
    bpy.data.batch_remove(objects())
    places = ((0, 0, 0), (-1.3, 0, 0), (0.1, 0.9, 0), (1.2, 0.3, 0), (0.8, -0.9, 0))
    with bpy.context.temp_override(**view()):
        things = [furniture.table(), furniture.chair(), furniture.chair(1), furniture.chair(2), furniture.bottle()]
    for thing, place, turn in zip(things, places, (0, 1.3, 0, -1, 0), strict=True):
        thing.location, thing.rotation_euler.z = place, turn
    look_at((0.55, 0, 0.3), 5.5, (0.81, 0.57, 0.08, 0.11))
    chairs = {thing.session_uid for thing in things[1:4]}
    select(things[1].name, *objects().keys())
    bpy.context.scene.shape_tokens.rename = True
    yield from click("identify")
    yield from job()
    assert bpy.context.view_layer.objects.active.name.rstrip(".0123456789").endswith("Chair")
    yield from press("ctrl+z")
    yield from until(lambda: "Cube.001" in objects(), 20)
    yield from press("ctrl+shift+z")
    yield from until(lambda: "Cube.001" not in objects(), 20)
    bpy.context.scene.shape_tokens.phrase = "chair"
    yield from click("find", across=0.7)
    yield from job()
    assert selected() == chairs
    yield from screenshot("naming")

    select(bpy.context.view_layer.objects.active.name)
    yield from click("select_similar", across=0.7)
    yield from job()
    assert selected() == chairs
    bpy.context.window_manager.operators[-1].properties.threshold = 1
    run(bpy.ops.ed.undo_redo)
    assert len(selected()) == 1


def find_free_text() -> Steps:
    """It follows name_and_find, which leaves a chair active."""
    if ARGUMENTS["python"]:  # nothing is ever installed into that
        return
    chairs = {obj.session_uid for obj in objects() if "Chair" in obj.name}
    bpy.context.preferences.system.use_online_access = True
    bpy.context.scene.shape_tokens.phrase = "a wooden chair with a back"
    yield from click("find", across=0.7)
    yield from job()
    select(bpy.context.view_layer.objects.active.name)
    yield from screenshot("consent")
    yield from click("find", having="download=True")
    yield from job()
    assert selected() == chairs


def open_another_file_in_mid_job() -> Steps:
    activity = addon().tasks.activity
    bpy.context.scene.shape_tokens.points = 10_000_000
    select(objects()[0].name)
    yield from click("reconstruct")
    yield from until(lambda: activity.task)
    run(bpy.ops.wm.read_homefile)
    yield from until(lambda: not activity.task, 5)
    assert (
        sorted(objects().keys()) == ["Camera", "Cube", "Light"] and addon().preferences.backend().state()[0] == "READY"
    )


def tick(script: Steps) -> float | None:
    try:
        return next(script)
    except StopIteration:
        Path(os.environ["BLENDER_USER_RESOURCES"], "passed").touch()
    except Exception:
        traceback.print_exc()
        grab("failure")
    run(bpy.ops.wm.quit_blender)
    return None


Path(ARGUMENTS["out"]).mkdir(parents=True, exist_ok=True)
bpy.context.preferences.view.show_splash = bpy.context.preferences.view.show_tooltips = False
parts = [reconstruct, solid, morph, name_and_find, find_free_text, open_another_file_in_mid_job]
script = chain(install(), *(part() for part in parts if part.__name__ in (ARGUMENTS["only"] or [part.__name__])))
bpy.app.timers.register(partial(tick, script), first_interval=2, persistent=True)
