"""Score solid morphs in bpy: their ends against the originals in Cycles, flicker, scrubbing and size."""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter

os.environ["BLENDER_USER_RESOURCES"] = (HOME := tempfile.TemporaryDirectory()).name

import bpy  # it reads the variable as it loads
from mathutils import Vector

FRAMES, BLUR = 48, 1.5
END_PIXELS, END_SAMPLES, FLICKER_PIXELS, FLICKER_SAMPLES = 192, 8, 128, 4
COLUMNS = "Pair", "First end, dB", "Last end, dB", "Flicker", "Scrubbing, ms", "Building in Blender, s", "File, MB"
IMPORTERS = {".glb": "import_scene.gltf", ".obj": "wm.obj_import", ".stl": "wm.stl_import", ".ply": "wm.ply_import"}


def painted(obj: Any, **inputs: object) -> Any:
    obj.data.materials.append(material := bpy.data.materials.new(obj.name))
    material.use_nodes = True
    for name, value in inputs.items():
        material.node_tree.nodes["Principled BSDF"].inputs[name.replace("_", " ")].default_value = value
    return obj


def gold_and_glass() -> list[Any]:
    bpy.ops.mesh.primitive_monkey_add()
    gold = painted(bpy.context.object, Base_Color=(1, 0.7, 0.2, 1), Metallic=1, Roughness=0.2)
    gold.modifiers.new("Subdivision", "SUBSURF")
    bpy.ops.mesh.primitive_torus_add(rotation=(np.pi / 2, 0, 0), minor_radius=0.35)
    glass = painted(bpy.context.object, Base_Color=(1, 1, 1, 1), Transmission_Weight=1, Roughness=0.02)
    for obj in (gold, glass):
        obj.data.shade_smooth()
    return [gold, glass]


def text(words: str, texture: str) -> Any:
    bpy.ops.object.text_add(rotation=(np.pi / 2, 0, 0))
    obj = painted(bpy.context.object)
    obj.data.body, obj.data.extrude, obj.data.align_x, obj.data.align_y = words, 0.08, "CENTER", "CENTER"
    obj.scale, tree = (2.2,) * 3, obj.data.materials[0].node_tree
    tree.links.new(tree.nodes.new(texture).outputs["Color"], tree.nodes["Principled BSDF"].inputs["Base Color"])
    return obj


def imported(path: Path) -> Any:
    """Under an empty that centres it, at a diagonal of 3."""
    group, name = IMPORTERS[path.suffix].split(".")
    before = set(bpy.data.objects)
    getattr(getattr(bpy.ops, group), name)(filepath=str(path))
    objects = [obj for obj in bpy.data.objects if obj not in before]
    bpy.context.view_layer.update()
    meshes = [obj for obj in objects if obj.type == "MESH" and obj.visible_get()]
    corners = np.array([obj.matrix_world @ Vector(corner) for obj in meshes for corner in obj.bound_box])
    bpy.ops.object.empty_add()
    root, scale = bpy.context.object, 3 / np.linalg.norm(np.ptp(corners, axis=0))
    root.scale, root.location = (scale,) * 3, -scale * (corners.min(0) + corners.max(0)) / 2
    for obj in objects:
        obj.parent = obj.parent or root
    return root


def set_stage() -> None:
    scene, place = bpy.context.scene, Vector((3, -5, 2))
    bpy.ops.object.camera_add(location=place, rotation=place.to_track_quat("Z", "Y").to_euler())
    scene.camera, bpy.context.object.data.lens = bpy.context.object, 70
    bpy.ops.object.light_add(type="SUN", rotation=(0.8, 0.3, 0.2))
    bpy.context.object.data.energy, bpy.context.object.data.angle = 3, 0.3
    scene.world = bpy.data.worlds.new("Sky")
    scene.world.color, scene.view_settings.view_transform = (0.3, 0.3, 0.3), "Standard"
    scene.render.engine, scene.render.filepath = "CYCLES", str(Path(HOME.name, "picture.png"))
    scene.cycles.use_denoising = scene.cycles.use_adaptive_sampling = False
    scene.render.use_persistent_data = True


def picture(shown: Any, pixels: int, samples: int) -> np.ndarray:
    scene = bpy.context.scene
    for obj in (it for it in scene.objects if it.type != "LIGHT"):
        if obj.hide_render == (obj in (shown, *shown.children_recursive)):  # setting it makes Cycles start afresh
            obj.hide_render = not obj.hide_render
    scene.render.resolution_x, scene.render.resolution_y, scene.cycles.samples = pixels, pixels, samples
    bpy.ops.render.render(write_still=True)
    return np.reshape(bpy.data.images.load(scene.render.filepath).pixels[:], (pixels, pixels, 4))[..., :3]


def scores(sources: list[Any], set_input: Callable) -> list[float]:
    for obj in bpy.context.scene.objects:
        obj.select_set(obj in sources)
    bpy.context.view_layer.objects.active, start = sources[1], time.process_time()
    bpy.ops.shape_tokens.morph(mesh=True)
    morph, building = bpy.context.object, time.process_time() - start
    bpy.ops.wm.save_as_mainfile(filepath=str(saved := Path(HOME.name, "morph.blend")), compress=True, copy=True)

    def at(factor: float) -> Any:
        set_input(morph.modifiers[0], "Factor", float(factor))
        return morph

    start = time.process_time()
    for factor in np.linspace(0, 1, FRAMES):
        at(factor).evaluated_get(bpy.context.evaluated_depsgraph_get())
    scrubbing = 1000 * (time.process_time() - start) / FRAMES

    set_stage()
    ends = []
    for source, factor in zip(sources, (0.0001, 0.9999), strict=True):
        error = picture(source, END_PIXELS, END_SAMPLES) - picture(at(factor), END_PIXELS, END_SAMPLES)
        ends.append(-10 * np.log10(np.square(error).mean()))
    frames = np.array([picture(at(factor), FLICKER_PIXELS, FLICKER_SAMPLES) for factor in np.linspace(0, 1, FRAMES)])
    changes = np.abs(np.diff(gaussian_filter(frames, (0, BLUR, BLUR, 0)), axis=0)).mean((1, 2, 3))
    flicker = (2 * changes[1:-1] / (changes[:-2] + changes[2:])).max()
    return [*ends, flicker, scrubbing, building, saved.stat().st_size / 1e6]


def main(archive: str, pairs: list[list[Path]]) -> None:
    bpy.ops.extensions.package_install_files(filepath=archive, repo="user_default", enable_on_install=True)
    addon, table = sys.modules["bl_ext.user_default.shape_tokens"], [" | ".join(COLUMNS), "---|" * 6 + "---"]
    addon.preferences.preferences().kind, addon.preferences.preferences().python = "PYTHON", sys.executable
    cases: dict[str, Callable[[], list[Any]]] = {
        "gold Suzanne to a glass torus": gold_and_glass,
        '"AI" to "3D"': lambda: [text("AI", "ShaderNodeTexChecker"), text("3D", "ShaderNodeTexNoise")],
    }
    cases |= {f"{pair[0].stem} to {pair[1].stem}": partial(list, map(imported, pair)) for pair in pairs}
    for name, make in cases.items():
        bpy.ops.wm.read_homefile(use_empty=True)
        first, last, flicker, *costs = scores(make(), addon.scene.nodes.set_input)
        table.append(f"{name} | {first:.0f} | {last:.0f} | {flicker:.2f}" + "".join(f" | {it:.1f}" for it in costs))
        print(table[-1], file=sys.stderr, flush=True)
    addon.preferences.close_backend()
    print(*(f"| {row} |" for row in table), sep="\n", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zip", type=os.path.abspath, help="from tools/build_extension.py")
    parser.add_argument("--pair", type=Path, nargs=2, action="append", default=[], help="two more meshes to score")
    arguments = parser.parse_args()
    main(arguments.zip, arguments.pair)
    HOME.cleanup()
    os._exit(0)  # some versions of bpy hang while Python tears them down
