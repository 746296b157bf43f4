"""Writes a solid morph as it plays, in world space and with its colours, through Blender's own exporters."""

from collections.abc import Iterator
from pathlib import Path

import bpy

from shape_tokens.errors import ShapeTokensError

from ..attributes import COLOR_LAYER
from ..baking import temporary_data
from ..display import new_material
from ..nodes import GeometryGraph, add_modifier, input_path
from .keyframes import curve_at, is_driven
from .playback import NAME
from .takes import add_take, takes_of

GLTF, FBX, ALEMBIC, USD = (".glb", ".gltf"), (".fbx",), (".abc",), (".usdc", ".usd", ".usda", ".usdz")
SUFFIXES = (*GLTF, *FBX, *ALEMBIC, *USD)
FBX_STEP = 1 / 8  # frames. Its readers interpolate the keys that switch the meshes, so those must lie close together


def export(morph: bpy.types.Object, path: Path, frames: tuple[int, int]) -> None:
    """All the work is done on copies, in a scene of its own."""
    if (suffix := path.suffix.lower()) not in SUFFIXES:
        raise ShapeTokensError(f"the file's name must end in one of {', '.join(SUFFIXES)}")
    if not path.parent.is_dir():
        raise ShapeTokensError(f"there is no folder {path.parent}")
    window, own = bpy.context.window, bpy.context.scene
    with temporary_data() as made:
        made.append(scene := bpy.data.scenes.new(morph.name))
        scene.render.fps, scene.render.fps_base = own.render.fps, own.render.fps_base
        scene.unit_settings.scale_length = own.unit_settings.scale_length
        scene.frame_start, scene.frame_end = frames
        scene.collection.objects.link(shown := add_shown(playing(morph, frames, made), suffix, made))
        try:
            with bpy.context.temp_override(scene=scene, view_layer=scene.view_layers[0]):
                if suffix in (*GLTF, *FBX):
                    for number, take in enumerate(list(takes_of(evaluated(shown, scene), made))):
                        add_take(f"{morph.name} {number + 1}", take, scene, made)
                    scene.collection.objects.unlink(shown)
                scene.frame_set(scene.frame_start)
                write(path, scene)
        except (RuntimeError, AttributeError) as error:  # the second, if that exporter's add-on is turned off
            raise ShapeTokensError(f"cannot write {path.name}: {str(error).strip().splitlines()[-1]}") from error
        finally:
            if window:  # the glTF exporter switches it
                window.scene = own


def playing(morph: bpy.types.Object, frames: tuple[int, int], made: list) -> bpy.types.Object:
    """The morph or, if nothing animates its Factor, a copy in which that runs from the first frame to the last."""
    path, animation = input_path(morph.modifiers[NAME], "Factor"), morph.animation_data
    if curve_at(morph, path) or is_driven(morph, path) or (animation and animation.nla_tracks):
        return morph
    made.append(copy := morph.copy())
    copy.driver_add(path).driver.expression = f"(frame - {frames[0]}) / {frames[1] - frames[0] or 1}"
    return copy


def add_shown(morph: bpy.types.Object, suffix: str, made: list) -> bpy.types.Object:
    """An object with the morph's geometry, and one material that shows its colours, as that format wants them."""
    name = f"{morph.name} Mesh"
    layer = ("displayColor", "POINT", "FLOAT_COLOR") if suffix in USD else (COLOR_LAYER, "CORNER", "BYTE_COLOR")
    reader = ("ShaderNodeAttribute", "attribute_name") if suffix in USD else ("ShaderNodeVertexColor", "layer_name")
    graph, material = GeometryGraph(name), new_material(name, reader[0], **{reader[1]: layer[0]})
    shape = graph.object(morph, "RELATIVE")["Geometry"].store("morph_color", graph.named(COLOR_LAYER, "FLOAT_COLOR"))
    shape = shape.without(COLOR_LAYER).store(layer[0], graph.named("morph_color", "FLOAT_COLOR"), *layer[1:])
    shape = shape.without("stop *").without("morph_*").without("velocity")
    for blended in morph.data.materials:
        shape = graph("GeometryNodeReplaceMaterial", {0: shape, "Old": blended, "New": material})
    mesh = bpy.data.meshes.new(name)
    mesh.materials.append(material)
    made += [obj := bpy.data.objects.new(name, mesh), mesh, material, graph.tree]
    add_modifier(obj, NAME, graph.finish(graph("GeometryNodeSetMaterial", {0: shape, "Material": material})))
    return obj


def evaluated(obj: bpy.types.Object, scene: bpy.types.Scene) -> Iterator[tuple[int, bpy.types.Object]]:
    for frame in range(scene.frame_start, scene.frame_end + 1):
        scene.frame_set(frame)
        yield frame, obj.evaluated_get(bpy.context.evaluated_depsgraph_get())


def write(path: Path, scene: bpy.types.Scene) -> None:
    suffix, target = path.suffix.lower(), {"filepath": str(path)}
    if suffix in GLTF:
        animation = {"export_animation_mode": "ACTIVE_ACTIONS", "export_force_sampling": False}
        layout = "GLB" if suffix == ".glb" else "GLTF_SEPARATE"
        done = bpy.ops.export_scene.gltf(**target, **animation, export_format=layout, use_active_scene=True)
    elif suffix in FBX:
        one_action = {"bake_anim_use_all_actions": False, "bake_anim_use_nla_strips": False}
        done = bpy.ops.export_scene.fbx(**target, **one_action, bake_anim_step=FBX_STEP, use_mesh_modifiers=False)
    elif suffix in ALEMBIC:
        frames = {"start": scene.frame_start, "end": scene.frame_end}
        done = bpy.ops.wm.alembic_export(**target, **frames, vcolors=True, as_background_job=False)
    else:
        with_material = bpy.app.version >= (4, 5)  # an older exporter's would be grey, and hide the colours
        done = bpy.ops.wm.usd_export(**target, export_animation=True, export_materials=with_material)
    if done != {"FINISHED"} or not path.is_file():
        raise RuntimeError("the exporter failed")
