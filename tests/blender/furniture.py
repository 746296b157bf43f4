"""Everyday things, modelled from primitives. Each stands on the floor and has the default name of its first part."""

import bpy


def primitive(kind, **settings):
    getattr(bpy.ops.mesh, f"primitive_{kind}_add")(**settings)
    return bpy.context.object


def box(location, size):
    part = primitive("cube", size=1, location=location)
    part.scale = size
    return part


def joined(parts):
    for part in parts:
        part.select_set(True)
    bpy.context.view_layer.objects.active = parts[0]
    bpy.ops.object.join()
    bpy.ops.object.transform_apply()
    return bpy.context.object


def legs(width, depth, height):
    return [box((x * width, y * depth, height / 2), (0.045, 0.045, height)) for x in (-0.5, 0.5) for y in (-0.5, 0.5)]


def chair_parts(slats=3):
    seat = box((0, 0, 0.45), (0.46, 0.46, 0.04))
    posts = [box((x, 0.2, 0.7), (0.045, 0.045, 0.5)) for x in (-0.2, 0.2)]
    back = [box((0, 0.2, 0.91 - 0.36 * index / slats), (0.4, 0.025, 0.24 / slats)) for index in range(slats)]
    return [seat, *legs(0.4, 0.4, 0.44), *posts, *back]


def chair(slats=3):
    return joined(chair_parts(slats))


def table():
    return joined([box((0, 0, 0.74), (1.4, 0.8, 0.04)), *legs(1.25, 0.65, 0.73)])


def bottle():
    body = primitive("cylinder", radius=0.15, depth=0.55, location=(0, 0, 0.275))
    shoulder = primitive("cone", radius1=0.15, radius2=0.05, depth=0.15, location=(0, 0, 0.625))
    return joined([body, shoulder, primitive("cylinder", radius=0.05, depth=0.25, location=(0, 0, 0.825))])
