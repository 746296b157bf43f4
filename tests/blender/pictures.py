"""Rendering, for processes with and without the add-on."""

import bpy
import numpy as np


def render(path):
    """The scene seen from -Y, as [64, 64, 4] pixels that are transparent where there is nothing."""
    scene = bpy.context.scene
    bpy.ops.object.camera_add(location=(0, -5, 0), rotation=(np.pi / 2, 0, 0))
    scene.camera = bpy.context.object
    bpy.ops.object.light_add(type="SUN", rotation=(np.pi / 2, 0, 0))
    scene.render.engine, scene.render.filepath, scene.render.film_transparent = "CYCLES", str(path), True
    scene.render.resolution_x = scene.render.resolution_y = 64
    scene.cycles.samples, scene.cycles.use_denoising = 4, False
    bpy.ops.render.render(write_still=True)
    return np.array(bpy.data.images.load(str(path)).pixels).reshape(64, 64, 4)
