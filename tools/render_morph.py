"""Render the README's picture in Cycles: one Morph from Suzanne to the demo's knot, at five factors."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np

from shape_tokens.cli.demo_shape import demo_shape

FACTORS = (0, 0.25, 0.5, 0.75, 1)
SPACING = 2.9


def main(archive: Path, picture: Path) -> None:
    import bpy  # it reads BLENDER_USER_RESOURCES as it loads

    bpy.ops.extensions.package_install_files(filepath=str(archive), repo="user_default", enable_on_install=True)
    addon = sys.modules["bl_ext.user_default.shape_tokens"]
    bpy.ops.wm.read_homefile(use_empty=True)
    scene = bpy.context.scene

    bpy.ops.mesh.primitive_monkey_add()
    suzanne = bpy.context.object
    suzanne.modifiers.new("Smooth", "SUBSURF").levels = 2
    shape, data = demo_shape(), bpy.data.meshes.new("Knot")
    data.from_pydata((0.34 * shape.vertices[:, [0, 2, 1]] * [1, -1, 1]).tolist(), [], shape.faces.tolist())
    scene.collection.objects.link(knot := bpy.data.objects.new("Knot", data))
    for source, color in (suzanne, (0.9, 0.35, 0.08, 1)), (knot, (0.05, 0.4, 0.8, 1)):
        source.data.materials.append(material := bpy.data.materials.new(source.name))
        material.diffuse_color, source.hide_render = color, True
        source.select_set(True)
    bpy.context.view_layer.objects.active = knot
    bpy.ops.shape_tokens.morph(points=200_000)
    morph = bpy.context.object
    addon.preferences.close_backend()

    for place, factor in enumerate(FACTORS):
        scene.collection.objects.link(copy := morph.copy())
        copy.location.x, copy.rotation_euler.z = SPACING * (place - 2), 0.25
        addon.scene.nodes.set_input(copy.modifiers[0], "Factor", float(factor))
    morph.hide_render = True

    bpy.ops.object.camera_add(location=(0, -20, 3), rotation=(np.arctan2(20, 3), 0, 0))
    scene.camera = bpy.context.object
    scene.camera.data.type, scene.camera.data.ortho_scale = "ORTHO", SPACING * len(FACTORS)
    bpy.ops.object.light_add(type="SUN", rotation=(0.8, -0.5, 0))
    bpy.context.object.data.energy, bpy.context.object.data.angle = 4, 0.5
    scene.world = bpy.data.worlds.new("Sky")
    scene.world.color = (0.45, 0.45, 0.5)
    scene.view_settings.view_transform = "Standard"
    scene.render.engine, scene.render.filepath, scene.render.film_transparent = "CYCLES", str(picture), True
    scene.render.resolution_x, scene.render.resolution_y = 1500, 300
    scene.cycles.samples, scene.cycles.use_denoising = 48, False
    bpy.ops.render.render(write_still=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zip", type=Path, help="from tools/build_extension.py")
    parser.add_argument("picture", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as os.environ["BLENDER_USER_RESOURCES"]:
        main(arguments.zip, arguments.picture.resolve())
    os._exit(0)  # some versions of bpy hang while Python tears them down
