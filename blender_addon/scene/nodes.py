"""Node trees written as expressions, and the modifiers that run them."""

from typing import Any

import bpy
from bpy.types import NodeSocket as Socket


class Graph:
    def __init__(self, tree: bpy.types.NodeTree) -> None:
        self.tree = tree

    def node(self, kind: str, inputs: dict[str | int, Any] | None = None, **settings: Any) -> bpy.types.Node:
        """Add a node. An input, by name or number, takes a value, a socket or a list of sockets."""
        node = self.tree.nodes.new(kind)
        for name, value in settings.items():
            setattr(node, name, value)
        sockets = [socket for socket in node.inputs if socket.enabled]
        for key, value in (inputs or {}).items():
            socket = sockets[key] if isinstance(key, int) else next(it for it in sockets if it.name == key)
            for item in value if isinstance(value, list) else [value]:
                if isinstance(item, Socket):
                    self.tree.links.new(item, socket)
                else:
                    socket.default_value = item
        return node

    def __call__(self, kind: str, inputs: dict[str | int, Any] | None = None, **settings: Any) -> Socket:
        """Add a node and return its first output."""
        return next(socket for socket in self.node(kind, inputs, **settings).outputs if socket.enabled)

    def arrange(self) -> None:
        """Lay the nodes out in columns, for those who open the tree."""
        depth = dict.fromkeys(self.tree.nodes, 0)
        for link in reversed(self.tree.links):
            depth[link.from_node] = max(depth[link.from_node], depth[link.to_node] + 1)
        rows: dict[int, int] = {}
        for node, column in depth.items():
            rows[column] = rows.get(column, 0) + 1
            node.location = (-220 * column, -240 * rows[column])


class GeometryGraph(Graph):
    def __init__(self, name: str) -> None:
        super().__init__(bpy.data.node_groups.new(name, "GeometryNodeTree"))
        self.tree.is_modifier = True
        self.inputs = self.node("NodeGroupInput")
        self.geometry = self.input("Geometry", "Geometry")

    def input(self, name: str, kind: str, **settings: Any) -> Socket:
        item = self.tree.interface.new_socket(name, in_out="INPUT", socket_type=f"NodeSocket{kind}")
        for setting, value in settings.items():
            setattr(item, setting, value)
        return self.inputs.outputs[name]

    def finish(self, geometry: Socket) -> bpy.types.NodeTree:
        self.tree.interface.new_socket("Geometry", in_out="OUTPUT", socket_type="NodeSocketGeometry")
        self.node("NodeGroupOutput", {0: geometry})
        self.arrange()
        return self.tree

    def math(self, operation: str, *operands: Any) -> Socket:
        return self("ShaderNodeMath", dict(enumerate(operands)), operation=operation)

    def vector_math(self, operation: str, *operands: Any) -> Socket:
        return self("ShaderNodeVectorMath", dict(enumerate(operands)), operation=operation)

    def switch(self, kind: str, condition: Any, otherwise: Any, then: Any) -> Socket:
        return self("GeometryNodeSwitch", {0: condition, 1: otherwise, 2: then}, input_type=kind)

    def attribute(self, name: str | Socket, kind: str) -> bpy.types.Node:
        return self.node("GeometryNodeInputNamedAttribute", {"Name": name}, data_type=kind)

    def store(self, geometry: Socket, name: str, kind: str, value: Socket) -> Socket:
        return self("GeometryNodeStoreNamedAttribute", {0: geometry, "Name": name, "Value": value}, data_type=kind)


def add_modifier(obj: bpy.types.Object, name: str, tree: bpy.types.NodeTree) -> bpy.types.NodesModifier:
    modifier = obj.modifiers.new(name, "NODES")
    modifier.node_group = tree
    return modifier


def find_modifier(obj: bpy.types.Object | None, name: str) -> bpy.types.NodesModifier | None:
    modifier = obj.modifiers.get(name) if obj else None
    return modifier if getattr(modifier, "node_group", None) else None


def modifier_inputs(modifier: bpy.types.NodesModifier) -> dict[str, tuple[bpy.types.bpy_struct, str]]:
    """For each input's name, what holds its value and the path to that. Blender 5.2 moved them."""
    items = [it for it in modifier.node_group.interface.items_tree if hasattr(it, "default_value")]
    if hasattr(modifier, "properties"):
        return {it.name: (getattr(modifier.properties.inputs, it.identifier), "value") for it in items}
    return {it.name: (modifier, f'["{it.identifier}"]') for it in items}


def get_input(modifier: bpy.types.NodesModifier, name: str) -> Any:
    holder, path = modifier_inputs(modifier)[name]
    return holder.path_resolve(path)


def set_input(modifier: bpy.types.NodesModifier, name: str, value: Any) -> None:
    holder, path = modifier_inputs(modifier)[name]
    if holder is modifier:
        holder[path[2:-2]] = value
    else:
        holder.value = value
    modifier.id_data.update_tag()
