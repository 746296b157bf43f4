"""The library's key meshes as hidden objects, with what their materials read from both sources."""

from dataclasses import dataclass

import bpy
import numpy as np

from shape_tokens.geometry.colors import GREY, to_linear
from shape_tokens.geometry.transforms import unit
from shape_tokens.morph import KeyMesh
from shape_tokens.morph.key_meshes import Origins

from ..attributes import pull
from ..channels import Channel
from ..surfaces import TILT, Surface
from .cross_fades import NO_MATERIAL, OWN_COLORS, CrossFades
from .playback import COLOR, ORIGIN, POSE, POSE_NORMAL, Route
from .shader_copies import SHADED_NORMAL
from .shading_normals import ShadingNormals, sharp_edges
from .stitching import OPEN
from .storage import add_hidden, put, put_origins, rounded

SMOOTH_NORMAL, KEY_TILT = "key smooth #", "key tilt #"
CORNER_ORIGIN = "key face #", "key corner weights #"
# How many bits are kept of what lies between the sources. The sources' own poses and corners are kept whole.
POSITION_BITS, CHANNEL_BITS, COLOR_BITS, NORMAL_BITS, SMOOTH_BITS = 14, 12, 8, 12, 8


@dataclass
class Look:
    """How a stop is shaded."""

    surface: Surface | None  # in the morph's coordinates, if its source is a mesh
    names: dict[Channel, str]  # of the attributes that hold its channels. Equal ones share a name

    @staticmethod
    def of(surface: Surface | None, stop: int) -> "Look":
        names: dict[Channel, str] = {}
        channels = surface.channels if surface else {}
        for channel, values in channels.items():
            same = (names[it] for it in names if it != TILT and np.array_equal(channels[it], values))
            own = f"stop {stop} {channel.kind} {len(names)}"
            names[channel] = KEY_TILT.replace("#", str(stop)) if channel == TILT else next(same, own)
        return Look(surface, names)


def add_key(name: str, key: KeyMesh, looks: list[Look], route: Route, fades: CrossFades) -> bpy.types.Object:
    start, end = route.centres[key.leg : key.leg + 2]
    poses, size = (
        key.positions - (start + np.outer(key.fades, end - start))[:, None],
        np.ptp(key.positions[0], axis=0).max(),
    )
    poses[key.smooth] = rounded(poses[key.smooth], POSITION_BITS, size)
    obj = add_hidden(name, poses[0], key.faces)
    mesh, materials = obj.data, []
    if (border := np.bincount(edges_of(mesh).ravel()) % 2).any():
        put(mesh, OPEN, border, "EDGE")
    for number, pose in enumerate(poses[1:], 1):
        put(mesh, POSE.replace("#", str(number)), pose)
    for number, normals in enumerate(key.normals):
        put(mesh, SMOOTH_NORMAL.replace("#", str(number)), rounded(normals, SMOOTH_BITS))
    for side, origins in enumerate(key.origins):
        stop, colors = key.leg + side, np.tile(GREY, (poses.shape[1], 1)) if key.colors is None else key.colors[side]
        put(mesh, COLOR.replace("#", str(stop)), rounded(to_linear(colors), COLOR_BITS))
        if origins and (surface := looks[stop].surface):
            put_channels(mesh, key, origins, looks[stop])
            materials.append(surface.materials[origins.triangles])
            if route.rests[stop].mesh:
                put_origins(mesh, ORIGIN, stop, *vertex_origins(key, origins))
                if not key.smooth.all():
                    put_origins(mesh, CORNER_ORIGIN, stop, origins.triangles, origins.corner_weights)
        else:
            materials.append(np.full(len(key.faces), NO_MATERIAL if key.colors is None else OWN_COLORS))
    pairs, slots = np.unique(materials[0] * 2**32 + materials[1], return_index=True, return_inverse=True)[1:]
    for face in pairs:
        mesh.materials.append(fades.between(key.leg, int(materials[0][face]), int(materials[1][face])))
    put(mesh, "material_index", slots, "FACE")
    put_normals(mesh, key, poses, looks[key.leg : key.leg + 2])
    return obj


def edges_of(mesh: bpy.types.Mesh) -> np.ndarray:
    """[f, 3]: the edge that leaves each corner."""
    return pull(mesh.attributes[".corner_edge"].data, "value", 1, np.int32).reshape(-1, 3)


def has_own_pose(key: KeyMesh, side: int) -> bool:
    """Whether one of its poses is that stop's source itself."""
    return key.fades[-side] == side


def first_corners(key: KeyMesh) -> tuple[np.ndarray, np.ndarray]:
    """A face and a corner of it, for each vertex."""
    corners = np.zeros(key.positions.shape[1], int)
    corners[key.faces.ravel()] = np.arange(key.faces.size)
    return np.divmod(corners, 3)


def vertex_origins(key: KeyMesh, origins: Origins) -> tuple[np.ndarray, np.ndarray]:
    if origins.vertex_triangles is not None and origins.vertex_weights is not None:
        return origins.vertex_triangles, origins.vertex_weights
    face, corner = first_corners(key)
    return origins.triangles[face], origins.corner_weights[face, corner]


def put_channels(mesh: bpy.types.Mesh, key: KeyMesh, origins: Origins, look: Look) -> None:
    assert look.surface
    for name, channel in {name: channel for channel, name in look.names.items()}.items():
        values = look.surface.channels[channel]
        if channel == TILT:
            if not key.smooth.all():
                put(mesh, name, rounded(values[origins.triangles, 0], NORMAL_BITS), "FACE")
        elif origins.vertex_triangles is None:
            put(mesh, name, origins.carry(values, key.faces), "CORNER")
        elif channel.kind == "coordinates":  # they have no seams, so one for each vertex will do
            triangles, weights = vertex_origins(key, origins)
            found = (weights[:, None] @ values[triangles])[:, 0]
            put(mesh, name, rounded(found, CHANNEL_BITS, np.ptp(found, axis=0).max()))
        else:
            put(mesh, name, rounded(origins.carry(values, key.faces), CHANNEL_BITS, min(np.ptp(values), 1)), "CORNER")


def put_normals(mesh: bpy.types.Mesh, key: KeyMesh, poses: np.ndarray, looks: list[Look]) -> None:
    """The sources' own, for the poses that have their creases."""
    own = {}
    for side, (origins, look) in enumerate(zip(key.origins, looks, strict=True)):
        if origins and look.surface and has_own_pose(key, side):
            own[side] = unit(origins.corner_weights @ look.surface.normals[origins.triangles])
    creased = np.flatnonzero(~key.smooth).tolist() if own else []
    turning = {side: ShadingNormals.of(own[side], poses[-side], key.faces) for side in own if len(creased) > 1}
    for pose in creased:
        fade = key.fades[pose]
        turned = (it.posed(poses[pose], key.faces) * (1 - abs(fade - side)) for side, it in turning.items())
        normals = own[fade] if fade in own else unit(sum(turned, np.zeros(3)))
        put(mesh, POSE_NORMAL.replace("#", str(pose)), rounded(normals, NORMAL_BITS), "CORNER")
    if own:  # Cycles keeps one normal for each vertex, except across edges that are marked
        sharp = sharp_edges(np.concatenate(list(own.values()), 2), key.faces, edges_of(mesh))
        mesh.attributes.new("sharp_edge", "BOOLEAN", "EDGE").data.foreach_set("value", sharp)
    if SHADED_NORMAL and own:  # it also uses the mesh's own normals, beside the shaders'
        side = min(own)
        mesh.vertices.foreach_set("co", poses[-side].ravel())
        mesh.normals_split_custom_set(own[side].reshape(-1, 3))
        mesh.vertices.foreach_set("co", poses[0].ravel())
