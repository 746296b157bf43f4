"""The key meshes from one stop to the next: the two sources, and the level sets that take turns between them."""

from itertools import pairwise

import numpy as np

from ...geometry.colors import GREY
from ...geometry.meshing.topology import half_edges, neighbour_means
from ...geometry.neighbours import nearest
from ...geometry.shapes import Mesh
from ...geometry.transforms import unit
from ...progress import Progress, stages
from ..frames import lerp, nearer
from ..key_meshes import KeyMesh, Origins
from ..legs import SPANS, Match, MatchedLeg
from ..points import OrientedPoints
from .origins import Locator, SourceSurface, clamped, handed_on
from .subdivision import Subdivision, subdivided, welded
from .swaps import wrapped
from .tracks import Track, tracks_between

EDGE = 0.045  # the longest that a source keeps, at unit size
HEIGHT = 0.012  # above the surface, from where origins are sought
NEAR, FACING = 0.04, 0.3  # a source takes the normals of a level set that is this near, and at no lower a cosine

Traced = list[tuple[Track, list[Origins]]]  # in the morph's coordinates, with the origins on both sources


def key_meshes(leg: MatchedLeg, meshes: list[Mesh], number: int, count: int, progress: Progress) -> list[KeyMesh]:
    """Of leg `number` out of `count`, whose stops have these `meshes` in their own coordinates."""
    matching, moving = stages(progress, 1, 5)
    match = leg.match(matching)
    traced = _posed(leg, match, meshes, moving) if match.vertices else _matched(leg, match, meshes, moving)
    keys = []
    for track, origins in traced:
        times, faces = np.array(sorted(track.poses)), track.faces.astype(np.int32)
        smooth = (times > 0) & (times < 1) & (match.transition is not None)
        positions, normals = np.stack([track.poses[time] for time in times]), _normals(track, smooth)
        colors, up = _colors(meshes, origins, faces), nearer(leg.first.up, leg.second.up, times.mean())
        factors = (number + times) / count
        keys.append(KeyMesh(number, faces, factors, times, positions, normals, smooth, [*origins], colors, up))
    if match.transition:
        _share_normals(keys[0], -1, keys[1], 0, lerp(leg.first.size, leg.second.size, keys[0].fades[-1]))
        _share_normals(keys[-1], 0, keys[-2], -1, lerp(leg.first.size, leg.second.size, keys[-1].fades[0]))
    return keys


def _posed(leg: MatchedLeg, match: Match, meshes: list[Mesh], progress: Progress) -> Traced:
    """One mesh, vertex to vertex. It is neither subdivided nor welded, since touching vertices may part."""
    assert match.vertices
    mesh, end = _facing_out(welded(meshes[0]), leg.first.linear), leg.second
    corners = np.take_along_axis(meshes[0].faces[mesh.parents], mesh.weights.argmax(2), 1)
    used, faces = np.unique(corners, return_inverse=True)
    track = Track(faces.reshape(-1, 3), {})
    for key in range(SPANS + 1):
        progress(key / SPANS)
        track.poses[key / SPANS] = match.vertices(key / SPANS)[used]
    last = welded(meshes[1])
    last = last._replace(vertices=end.stop.to_morph(last.vertices) - end.centre)
    return [(track, [mesh.origins(), SourceSurface(last).origins_of_faces(track.poses[1][track.faces] - end.centre)])]


def _matched(leg: MatchedLeg, match: Match, meshes: list[Mesh], progress: Progress) -> Traced:
    moving, *tracing = stages(progress, 8, 1, 1)
    sources = []
    for end, mesh in zip((leg.first, leg.second), map(welded, meshes), strict=True):
        mesh = mesh._replace(vertices=(end.stop.to_morph(mesh.vertices) - end.centre) / end.size)
        sources.append(SourceSurface(subdivided(_facing_out(mesh, end.linear), EDGE)))
    one, other = (source.mesh for source in sources)
    aligned = match.alignment.undo(OrientedPoints(other.vertices, other.vertices)).positions
    ends = Track(one.faces, {0: one.vertices}), Track(other.faces, {1: aligned})
    tracks = tracks_between(*ends, match.transition, moving) if match.transition else _as_copies(*ends)
    origins = _trace(tracks, sources[0], tracing[0]), _trace(tracks[::-1], sources[1], tracing[1])[::-1]

    for track in tracks:
        for time, pose in track.poses.items():
            track.poses[time] = leg.place(OrientedPoints(pose, pose), match.alignment, time).points
    tracks[-1].poses[1] = leg.second.centre + leg.second.size * other.vertices  # exactly, as the first is
    return [(track, pair) for track, *pair in zip(tracks, *origins, strict=True)]


def _facing_out(mesh: Subdivision, linear: np.ndarray) -> Subdivision:
    corners = slice(None, None, -1 if np.linalg.det(linear) < 0 else 1)
    return mesh._replace(faces=mesh.faces[:, corners], weights=mesh.weights[:, corners])


def _as_copies(first: Track, last: Track) -> list[Track]:
    """The alignment does nearly all the moving. Each source shows for half of the way."""
    onto_last = wrapped(first.at(0), last.at(1))
    for side, (track, met) in enumerate([(first, onto_last), (last, last.poses[1])]):
        times = [key / SPANS + side / 2 for key in range(SPANS // 2 + 1)]
        track.poses = {time: lerp(met, track.poses[side], abs(2 * time - 1)) for time in times}
    return [first, last]


def _trace(tracks: list[Track], source: SourceSurface, progress: Progress) -> list[Origins]:
    """The origins on `source`, which is the first of `tracks`."""
    origins, places = [source.mesh.origins()], source.locator.corners
    for giver, track in pairwise(tracks):
        progress(len(origins) / len(tracks))
        (swap,) = giver.poses.keys() & track.poses.keys()
        vertices, locator = track.poses[swap], Locator(giver.poses[swap], giver.faces)
        handed = handed_on(places, locator, vertices, vertices + HEIGHT * track.normals(swap))
        found, places = source.origins(handed, track.faces)
        origins.append(found)
    return origins


def _normals(track: Track, smooth: np.ndarray) -> np.ndarray:
    normals = np.stack([track.normals(time) for time in sorted(track.poses)])
    means = neighbour_means(*half_edges(track.faces), normals.shape[1])
    for pose in np.flatnonzero(smooth):
        normals[pose] = unit(normals[pose] + 2 * (means @ normals[pose]))  # or a mirror would show the grid
    return normals


def _share_normals(source: KeyMesh, pose: int, level: KeyMesh, level_pose: int, size: float) -> None:
    """At their swap, where a source's uneven faces would shade the same surface differently.

    The source takes the level set's normals, and the level set then takes what those faces make of them.
    """
    distance, index = nearest(source.positions[pose], level.positions[level_pose], 3)
    own, theirs = source.normals[pose], level.normals[level_pose][index]
    facing = np.einsum("ni,nki->nk", own, theirs)
    weights = np.sign(facing) * (np.abs(facing) > FACING) * (NEAR - distance / size).clip(0) / (distance / size + 1e-3)
    own[:] = unit(np.einsum("nk,nki->ni", weights, theirs) + 0.1 * own)

    centre, own = source.positions[pose].mean(0), level.normals[level_pose]
    locator = Locator((source.positions[pose] - centre) / size, source.faces)
    places = ((level.positions[level_pose] - centre) / size + HEIGHT / 3 * own).astype("f4")
    face = locator.find(places)
    theirs = np.einsum(
        "nc,nci->ni", clamped(locator.weights(face, places), 0), source.normals[pose][source.faces[face]]
    )
    agreement = np.interp(np.einsum("ni,ni->n", own, unit(theirs)), (FACING, 2 * FACING), (0, 1))
    own[:] = unit(lerp(own, unit(theirs), agreement[:, None]))


def _colors(meshes: list[Mesh], origins: list[Origins], faces: np.ndarray) -> np.ndarray | None:
    if not any(mesh.paint or "color" in mesh.attributes for mesh in meshes):
        return None
    face, corner = np.divmod(np.unique(faces, return_index=True)[1], 3)
    colors = np.empty((2, len(face), 3), np.float32)
    for side, (mesh, found) in enumerate(zip(meshes, origins, strict=True)):
        weights = clamped(found.corner_weights[face, corner], 0)
        colors[side] = mesh.attributes_at(found.triangles[face], weights).get("color", GREY)
    return colors
