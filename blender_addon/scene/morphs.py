"""A morph's object. It plays without the add-on, by the nodes that `morphing` builds, and remembers how it was made."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

import bpy
import numpy as np

from shape_tokens.geometry.shapes import Cloud
from shape_tokens.geometry.transforms import Bounds, affine, transform_normals, transform_points
from shape_tokens.morph import KeyMesh

from . import attributes, display, reading, writing
from .attributes import NORMAL
from .morphing.cross_fades import FACTOR, FROZEN_FACTOR
from .morphing.marks import Marks
from .morphing.originals import Original
from .morphing.playback import NAME, Route
from .morphing.points import point_morph
from .morphing.rest_meshes import add_rest
from .morphing.solids import solid_morph
from .morphing.together import Change, shared_motion
from .nodes import add_modifier, find_modifier, get_input, input_path

KEY = "shape_tokens_morph"
PART = "shape_tokens_morph_part"  # on the data that a morph was built with


@dataclass(frozen=True)
class Recipe:
    """The settings of a morph, which Update Morph uses again."""

    travel: bool
    encoding: dict[str, Any]
    options: dict[str, Any]
    origin: Sequence[float] = ()  # of its coordinates, in world space

    @property
    def is_solid(self) -> bool:
        return bool(self.options.get("mesh"))


def is_morph(obj: bpy.types.Object | None) -> bool:
    return obj is not None and KEY in obj and find_modifier(obj, NAME) is not None


def recipe_of(obj: bpy.types.Object) -> Recipe | None:
    """A morph of release 0.1.0 has none."""
    return Recipe(**obj[KEY]["recipe"].to_dict()) if "recipe" in obj[KEY] else None


def is_solid(obj: bpy.types.Object) -> bool:
    return (recipe := recipe_of(obj)) is not None and recipe.is_solid


def stops_of(obj: bpy.types.Object) -> list[tuple[bpy.types.ID | None, list[bpy.types.Object]]]:
    """What stood for each stop, if it is still in the scene, and those of its objects that are."""
    present = set(bpy.context.scene.objects) | set(bpy.context.scene.collection.children_recursive)
    stops = [(it.get("root"), it["members"].values()) for it in obj[KEY].get("stops", ())]
    return [(root if root in present else None, [it for it in members if it in present]) for root, members in stops]


def factor_of(obj: bpy.types.Object) -> float:
    animated = obj.evaluated_get(bpy.context.evaluated_depsgraph_get())
    return min(max(get_input(animated.modifiers[NAME], "Factor"), 0.0), 1.0)  # a driver can go beyond


def add_morph(
    name: str, frames: Sequence[Any], originals: list[Original], recipe: Recipe, offsets: np.ndarray
) -> bpy.types.Object:
    """`frames` are the library's, and `offsets` [stops, 3] took each stop from world space to their coordinates."""
    obj = writing.add_object(name, empty := bpy.data.meshes.new(name), affine(shift=np.array(recipe.origin)))
    build(obj, frames, originals, recipe, offsets)
    bpy.data.meshes.remove(empty)
    if not recipe.is_solid:
        display.show_as_points(obj, shown_poses(frames))
    return obj


def update_morph(
    obj: bpy.types.Object, frames: Sequence[Any], originals: list[Original], recipe: Recipe, offsets: np.ndarray
) -> None:
    """Only its mesh and its modifier's tree are replaced, so its keyframes, drivers and settings stay."""
    applied = Marks(*obj[KEY]["marks"].to_dict().values()).transform(obj.data)
    before = [stop.get("rest") for stop in obj[KEY]["stops"]]
    first_matrix = np.reshape(obj[KEY]["stops"][0].get("matrix", originals[0].matrix), (4, 4)).copy()
    build(obj, frames, originals, recipe, offsets)
    placed, made_at = np.array(obj.matrix_world, float), affine(shift=np.array(recipe.origin))
    motion, stops = placed @ applied @ np.linalg.inv(made_at), zip(before, obj[KEY]["stops"], originals, strict=True)
    if all(before):  # the new rest meshes hold the shared motion already
        changes = [Change(old.data, new["rest"].data, it.matrix) for old, new, it in stops]
        if not np.array_equal(shared := shared_motion(motion, changes, first_matrix), np.eye(4)):
            applied = np.linalg.pinv(placed) @ motion @ np.linalg.pinv(shared) @ made_at
    obj.data.transform(applied.T.tolist())
    if not recipe.is_solid:
        display.add_hidden_edge(obj.data, np.hstack(shown_poses(frames)))
    while unused := [data for data in all_data() if PART in data and not data.users]:
        bpy.data.batch_remove(unused)


def shown_poses(frames: Sequence[Cloud]) -> list[np.ndarray]:
    return [frames[0].points, frames[len(frames) // 2].points, frames[-1].points]


def build(
    obj: bpy.types.Object, frames: Sequence[Any], originals: list[Original], recipe: Recipe, offsets: np.ndarray
) -> None:
    points = points_at_stops(frames, len(originals))
    with gathering_parts(obj.name) as parts:
        rests = [
            add_rest(f"{obj.name} rest {stop}", original, points[stop] - offsets[stop])
            for stop, original in enumerate(originals)
        ]
        marks = Marks.of(Bounds.of(points[0]).diagonal or 1, 0 if recipe.is_solid else len(frames[0]))
        route = Route(rests, np.array([rest.centre for rest in rests]) + offsets, recipe.travel, marks)
        if recipe.is_solid:
            obj.data, tree = solid_morph(obj.name, frames, originals, route)
        else:
            obj.data, tree = point_morph(obj.name, frames, route)
    (find_modifier(obj, NAME) or add_modifier(obj, NAME, tree)).node_group = tree
    tree["parts"] = parts
    name_factor(obj)

    stops = []
    for original, rest in zip(originals, rests, strict=True):
        found = reading.find([original.root, *original.members])
        members = [found[uid] for uid in original.members if uid in found]
        objects = {"members": numbered(members), "rigs": numbered(rigs_of(members))}
        placed = {"rest": rest.holder, "matrix": rest.matrix.ravel().tolist()}
        stops.append({"root": found.get(original.root), **placed, **objects})
    kept = {name: value for name, value in obj[KEY].to_dict().items() if name == "range"} if KEY in obj else {}
    obj[KEY] = kept | {"recipe": asdict(recipe), "marks": marks._asdict(), "stops": stops}


def name_factor(obj: bpy.types.Object) -> None:
    """Tell the materials where the Factor is, for their volumes."""
    path = input_path(obj.modifiers[NAME], "Factor")
    for material in obj.data.materials:
        for node in material.node_tree.nodes:
            if node.type == "ATTRIBUTE" and node.attribute_name == FACTOR:
                node.attribute_name = path


def points_at_stops(frames: Sequence[Cloud | KeyMesh], count: int) -> list[np.ndarray]:
    if clouds := [it.points for it in frames if isinstance(it, Cloud)]:
        return clouds[:: (len(clouds) - 1) // (count - 1)]
    keys = [it for it in frames if isinstance(it, KeyMesh)]
    return [key.positions[0] for key in keys if key.fades[0] == 0] + [keys[-1].positions[-1]]


def rigs_of(members: list[bpy.types.Object]) -> list[bpy.types.Object]:
    """Their parents and armatures. A deleted source lives on in the morph's nodes, and would jump without these."""
    found = list(members)
    for obj in found:
        movers = {obj.parent, *(getattr(modifier, "object", None) for modifier in obj.modifiers)}
        found += movers - {None, *found}
    return found[len(members) :]


def numbered(objects: list[bpy.types.Object]) -> dict[str, bpy.types.Object]:
    return {str(number): obj for number, obj in enumerate(objects)}


def all_data() -> list[bpy.types.ID]:
    return [*bpy.data.objects, *bpy.data.meshes, *bpy.data.materials, *bpy.data.node_groups, *bpy.data.collections]


@contextmanager
def gathering_parts(name: str) -> Iterator[bpy.types.Collection]:
    """Marks what is made meanwhile. Objects get a collection, or appending the morph would put them in the scene."""
    before = {data.session_uid for data in all_data()}
    yield (collection := bpy.data.collections.new(f".{name}"))
    for data in (it for it in all_data() if it.session_uid not in before):
        data[PART] = True
        if isinstance(data, bpy.types.Object):
            collection.objects.link(data)


def freeze_solid(obj: bpy.types.Object, name: str) -> bpy.types.Object:
    """A plain mesh of what it shows, with the blended materials and the attributes that they read."""
    shown = obj.evaluated_get(depsgraph := bpy.context.evaluated_depsgraph_get())
    mesh = bpy.data.meshes.new_from_object(shown, preserve_all_data_layers=True, depsgraph=depsgraph)
    mesh.name = name
    for unwanted in {"velocity"} & {*mesh.attributes.keys()}:
        mesh.attributes.remove(mesh.attributes[unwanted])
    mesh.color_attributes.active_color_name = mesh.color_attributes.default_color_name = attributes.COLOR_LAYER
    mesh.validate(clean_customdata=False)
    mesh.pop(PART, None)
    frozen = writing.add_object(name, mesh, np.array(shown.matrix_world))
    frozen[FROZEN_FACTOR] = factor_of(obj)
    return frozen


def transform_key_frames(mesh: bpy.types.Mesh, matrix: np.ndarray) -> None:
    """Apply `matrix` to the key frames of a morph of release 0.1.0, whose nodes do not follow its vertices."""
    transforms = {"position": transform_points, NORMAL: transform_normals}
    for name in mesh.attributes.keys():  # noqa: SIM118  (iterating gives the attributes, which writing may move)
        if key := re.fullmatch(rf"key \d+ ({'|'.join(transforms)})", name):
            attributes.write(mesh, name, transforms[key[1]](attributes.read(mesh.attributes[name]), matrix))
