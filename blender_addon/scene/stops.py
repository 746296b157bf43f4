"""The stops of a morph, and their order. A stop is an object with its children, or a collection."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

import bpy
import numpy as np

from . import clicks, reading
from .reading import Source

Root: TypeAlias = bpy.types.Object | bpy.types.Collection  # what stands for a stop
Members = list[bpy.types.Object]


def sequence(context: bpy.types.Context) -> list[Root]:
    """The selected stops: as they were clicked, or as the user ordered them, or by name with the active one last."""
    stops, active = _selected(context), context.view_layer.objects.active
    roots = sorted(stops, key=lambda root: (root == active or active in stops[root], root.name))
    times = {root: max(map(clicks.time_of, _objects(root, stops[root]))) for root in roots}
    clicked, order = sorted(roots, key=times.__getitem__), context.scene.shape_tokens.order.keys()
    one_by_one = len(set(times.values()) - {0}) == len(roots) and clicked[-1:] == roots[-1:]
    if one_by_one and not clicks.are_overruled():
        return clicked
    if sorted(order) == sorted(root.name for root in roots):
        return sorted(roots, key=lambda root: order.index(root.name))
    return roots


def members(roots: Sequence[Root]) -> list[Members]:
    """The objects whose shapes make up each stop. One that is in several stops goes to the smallest."""
    children, taken = _children(), set[bpy.types.Object]()
    found = {root: _shapes(root, children) for root in roots}
    for root in sorted(found, key=lambda root: len(found[root])):
        found[root] = [obj for obj in found[root] if obj not in taken]
        taken.update(found[root])
    return [found[root] for root in roots]


def read_stops(roots: Sequence[Root], **what: bool) -> list[Source]:
    """A source for each stop, read as `read_sources` does. That of several objects has no `uid`, and no tokens."""
    groups = members(roots)
    objects = [obj for group in groups for obj in group]
    sources, stops = dict(zip(objects, reading.read_sources(objects, **what), strict=True)), []
    for root, group in zip(roots, groups, strict=True):
        parts = [sources[obj] for obj in group] or [Source(None, root.name, np.eye(4))]
        stops.append(parts[0] if len(parts) == 1 else replace(reading.as_one(parts), name=root.name))
    return stops


def _selected(context: bpy.types.Context) -> dict[Root, Members]:
    """Objects are grouped under the largest parents and collections that leave at least two stops."""
    layer = context.view_layer
    selected = set(layer.objects.selected)
    tops = [obj for obj in layer.objects.selected if selected.isdisjoint(_ancestors(obj))]
    children = _children() if len(tops) > 1 else {}
    stops = {root: shapes for obj in tops if (shapes := _shapes(root := reading.surface_owner(obj, layer), children))}
    if len(stops) < 2:  # a parent may morph into its own child
        return {obj: [obj] for obj in reading.selected_sources(context)}

    owners = {obj: root for root, shapes in stops.items() for obj in shapes}
    parents = dict.fromkeys(parent for obj in tops for parent in _ancestors(obj))
    collections = (it for it in context.scene.collection.children_recursive if not selected.isdisjoint(it.all_objects))
    holders = {root: _shapes(root, children) for root in (*parents, *collections)} if len(stops) > 2 else {}
    for holder, shapes in sorted(holders.items(), key=lambda item: -len(item[1])):
        inside = {owners.get(obj) for obj in shapes}
        if not 2 <= len(inside) < len(stops) or not inside <= stops.keys():
            continue
        # Objects that were clicked one by one are meant as stops, whatever collection they happen to be in.
        if isinstance(holder, bpy.types.Object) or len({clicks.time_of(root) for root in inside}) == 1:
            stops[holder] = [obj for root in inside for obj in stops.pop(root)]
    return stops


def _objects(root: Root, shapes: Members) -> Members:
    return [root, *shapes] if isinstance(root, bpy.types.Object) else shapes


def _shapes(root: Root, children: dict[bpy.types.Object, Members]) -> Members:
    """The root if it has a shape, and every visible shape below it."""
    family = [root] if isinstance(root, bpy.types.Object) else list(root.all_objects)
    for obj in family:
        family += children.get(obj, [])
    return reading.sources_among((obj for obj in family if obj == root or obj.visible_get()), bpy.context.view_layer)


def _children() -> dict[bpy.types.Object, Members]:
    """`Object.children` searches the whole file each time."""
    children: dict[bpy.types.Object, Members] = {}
    for obj in bpy.data.objects:  # one that links two generations may be outside the view layer, as glTF's orphans are
        children.setdefault(obj.parent, []).append(obj)
    return children


def _ancestors(obj: bpy.types.Object) -> Iterator[bpy.types.Object]:
    while obj := obj.parent:
        yield obj
