"""What window_run.py does inside Blender. Each `yield` lets the window run for that many seconds."""

import json
import os
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import bpy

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


def click(name: str, across: float = 0.3) -> Steps:
    """Blender tells no button's place, so move down the sidebar and ask what lies under the pointer."""
    sidebar = region_of(view()["area"], "UI")
    for down in range(40, sidebar.height, 14):
        yield from hover(sidebar, across, down)
        with bpy.context.temp_override(**view() | {"region": sidebar}):
            if bpy.ops.ui.copy_python_command_button.poll():
                bpy.ops.ui.copy_python_command_button()
                if f"shape_tokens.{name}(" in bpy.context.window_manager.clipboard:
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


def steps() -> Steps:
    objects = lambda: bpy.data.objects  # noqa: E731  (an undo replaces bpy.data)
    run(bpy.ops.extensions.package_install_files, filepath=ARGUMENTS["zip"], repo="user_default")
    addon = sys.modules["bl_ext.user_default.shape_tokens"]
    backend, activity = addon.preferences.backend, addon.tasks.activity
    if ARGUMENTS["torch_index"]:
        addon.preferences.preferences().torch_index = ARGUMENTS["torch_index"]
    sys.executable = ARGUMENTS["python"] or sys.executable

    bpy.data.batch_remove(objects())
    run(bpy.ops.mesh.primitive_cone_add, location=(5.2, 0, 0))
    run(bpy.ops.mesh.primitive_monkey_add)
    objects()["Suzanne"].modifiers.new("Subdivision", "SUBSURF").levels = 2
    select("Suzanne")
    space = view()["area"].spaces.active
    space.show_region_ui, space.show_region_toolbar, space.overlay.show_outline_selected = True, False, False
    space.region_3d.view_location, space.region_3d.view_distance = (3.9, 0, 0), 10.5
    space.region_3d.view_rotation = (0.77, 0.63, 0.06, 0.08)
    yield 1
    region_of(view()["area"], "UI").active_panel_category = "Shape Tokens"
    assert backend().state()[0] == "MISSING"
    bpy.context.preferences.system.use_online_access = True
    yield from screenshot("install")

    yield from click("install_backend")
    yield from until(lambda: activity.task)
    yield from until(lambda: not activity.task, 3600)
    assert backend().state()[0] == "READY", backend().state()

    yield from click("encode")
    yield from until(lambda: "shape_tokens" in objects()["Suzanne"])
    yield from click("reconstruct", across=0.7)
    yield from until(lambda: "Suzanne Points" in objects())
    yield from press("ctrl+z")
    yield from until(lambda: "Suzanne Points" not in objects(), 20)
    assert "shape_tokens" in objects()["Suzanne"]

    bpy.context.scene.shape_tokens.points = 10_000_000
    yield from click("reconstruct", across=0.7)
    yield from until(lambda: activity.task and activity.step.done > 0.32)
    yield from screenshot("busy")
    yield from press("Escape")
    yield from until(lambda: not activity.task, 5)
    assert len(objects()) == 2

    bpy.context.scene.shape_tokens.points = 100_000
    run(bpy.ops.view3d.localview)
    select("Suzanne")
    yield from click("reconstruct", across=0.7)
    yield from until(lambda: "Suzanne Points" in objects())
    yield 1
    assert objects()["Suzanne Points"].visible_get(viewport=view()["area"].spaces.active)
    bpy.context.window_manager.operators[-1].properties.points = 200_000
    run(bpy.ops.ed.undo_redo)  # as the redo panel does
    assert len(objects()) == 3 and len(objects()["Suzanne Points"].data.vertices) == 200_000
    objects()["Suzanne"].hide_set(True)
    addon.scene.nodes.set_input(objects()["Suzanne Points"].modifiers[0], "Color by Normal", True)
    view()["area"].spaces.active.shading.type = "MATERIAL"
    yield 20
    yield from screenshot("reconstruct")

    view()["area"].spaces.active.shading.type = "SOLID"
    objects().remove(objects()["Suzanne Points"])
    objects()["Suzanne"].hide_set(False)
    run(bpy.ops.view3d.localview)
    select("Cone", "Suzanne")
    yield from click("morph")
    yield from until(lambda: "Suzanne to Cone" in objects())
    morph, display = objects()["Suzanne to Cone"].modifiers
    addon.scene.nodes.set_input(morph, "Factor", 0.5)
    addon.scene.nodes.set_input(display, "Color by Normal", True)
    view()["area"].spaces.active.shading.type = "MATERIAL"
    yield 20
    yield from screenshot("morph")

    view()["area"].spaces.active.shading.type = "SOLID"
    bpy.context.scene.shape_tokens.points = 10_000_000
    select("Cone")
    yield from click("reconstruct", across=0.7)
    yield from until(lambda: activity.task)
    run(bpy.ops.wm.read_homefile)
    yield from until(lambda: not activity.task, 5)
    assert sorted(objects().keys()) == ["Camera", "Cube", "Light"] and backend().state()[0] == "READY"


def tick(script: Steps = steps()) -> float | None:  # noqa: B008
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
bpy.app.timers.register(tick, first_interval=2, persistent=True)
