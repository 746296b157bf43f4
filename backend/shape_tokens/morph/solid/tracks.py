"""The meshes of one leg at unit size: at which times they are made, how they move, and how long each shows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from itertools import count, pairwise, takewhile

import numpy as np

from ...geometry.fields.grid import Grid
from ...geometry.meshing.topology import twins
from ...geometry.neighbours import nearest
from ...geometry.transforms import Bounds, unit
from ...progress import Progress
from ..frames import lerp
from ..transition import Transition
from .field import Blend
from .level_set import level_set
from .pacing import visible_change
from .patches import Pose
from .swaps import merged, trimmed, wrapped, zipped

FIRST_TIMES, MORE_TIMES = (1 / 8, 7 / 8, 3 / 8, 5 / 8), 2  # of the level sets; more go where the surface changes most
# A swap whose meshes could not meet gets a level set in its place, while there is room and its span is not too short.
EXTRA_TIMES, MAX_FACES, SHORTEST_SPAN = 3, 360_000, 1 / 64
MISSED, POP = 0.03, 1e-6  # a vertex has missed the other mesh by more than this; and the mean squared miss that shows
DRIFT_CELL, DRIFT_REACH = 0.06, 0.6  # the grid on which the warps' motion is averaged, and over how many cells
EVEN_PACE = 0.05  # of the slider is dealt out evenly among the poses, and the rest by how much is seen to change
VIEW_POWER = 3  # of the mean over the views, so that a hole that only one of them sees still gets its time


@dataclass(eq=False)
class Track:
    """`poses` holds its vertices by their time in the leg."""

    faces: np.ndarray
    poses: dict[float, np.ndarray]

    def at(self, time: float) -> Pose:
        return Pose(self.poses[time], self.faces)

    def normals(self, time: float) -> np.ndarray:
        return unit(self.at(time).vector_areas())


def tracks_between(first: Track, last: Track, transition: Transition, progress: Progress) -> list[Track]:
    """The two sources, which have one pose each, with level sets between them."""
    steps = count()
    blend = Blend.of(transition, [_is_closed(first.faces), _is_closed(last.faces)])
    tracks = {0.0: first, 1.0: last}

    def report() -> None:
        progress(next(steps) / (2 * (len(FIRST_TIMES) + MORE_TIMES) + 3 * EXTRA_TIMES + 1))

    def add(time: float) -> None:
        report()
        vertices, faces = level_set(blend.field(time))
        tracks[time] = Track(faces, {time: vertices})
        if time in FIRST_TIMES[:2]:  # a source's small or plugged openings do not count
            blend.closed[time > 0.5] |= _is_closed(faces)

    @cache
    def at_swap(start: float, end: float) -> list[Pose]:
        return [_drifted(tracks[time].at(time), blend, time, (start + end) / 2) for time in (start, end)]

    @cache
    def change(span: tuple[float, float]) -> float:
        one, other = (pose.vertices for pose in at_swap(*span))
        ways = [(one, other)] * (span[0] > 0) + [(other, one)] * (span[1] < 1)  # a source may have buried faces
        return max(float(np.square(nearest(ours[::4], theirs)[0]).mean()) for ours, theirs in ways)

    @cache
    def met(span: tuple[float, float]) -> tuple[np.ndarray, ...]:
        report()
        return _met(at_swap(*span), span, blend.sheet)

    @cache
    def miss(span: tuple[float, float]) -> float:
        if span[0] == 0 or span[1] == 1 or span[1] - span[0] <= SHORTEST_SPAN:
            return 0
        poses = [pose._replace(vertices=vertices) for pose, vertices in zip(at_swap(*span), met(span), strict=True)]
        return max(_missed(*poses), _missed(*poses[::-1]))

    for time in FIRST_TIMES:
        add(time)
    for _ in range(MORE_TIMES):
        span = max(pairwise(sorted(tracks)), key=change)
        add(sum(span) / 2)
    for _ in range(EXTRA_TIMES):
        worst, faces = max(pairwise(sorted(tracks)), key=miss), sum(len(tracks[t].faces) for t in tracks if 0 < t < 1)
        if miss(worst) > POP and faces < MAX_FACES:
            add(sum(worst) / 2)
    for span in pairwise(sorted(tracks)):
        for time, vertices in zip(span, met(span), strict=True):
            tracks[time].poses[sum(span) / 2] = vertices
    ordered = [tracks[time] for time in sorted(tracks)]
    middle = len(ordered) // 2
    for source, *levels in ordered[:middle], ordered[middle:][::-1]:
        _wind_like(source, levels)
    return _paced(ordered)


def _wind_like(source: Track, levels: list[Track]) -> None:
    """A sheet's level sets may face either way. A normal map or a one-sided material would flip at the swap."""
    (swap,) = source.poses.keys() & levels[0].poses.keys()
    index = nearest(levels[0].poses[swap], source.poses[swap])[1][:, 0]
    if np.vdot(levels[0].normals(swap), source.normals(swap)[index]) < 0:
        for level in takewhile(lambda it: not _is_closed(it.faces), levels):
            level.faces = np.ascontiguousarray(level.faces[:, ::-1])


def _is_closed(faces: np.ndarray) -> bool:
    return bool((twins(faces) != -1).all())


def _missed(pose: Pose, other: Pose) -> float:
    """By area, so that a thread counts for nothing."""
    misses = (nearest(pose.vertices, other.vertices)[0][:, 0] - MISSED).clip(0)
    return float(np.average(misses**2, weights=np.linalg.norm(pose.vector_areas(), axis=1)))


def _met(poses: list[Pose], span: tuple[float, float], sheet: int | None) -> tuple[np.ndarray, ...]:
    """A source goes all the way to its level set, which is the smoother. But the solid of a sheet goes to the sheet."""
    if span[0] > 0 and span[1] < 1:
        return merged(*poses)
    side = int(span[0] > 0)
    source, level = poses[side], poses[1 - side]
    if side == sheet:
        met = source.vertices, wrapped(level, source)
    else:
        level = level._replace(vertices=trimmed(level, source))
        source = source._replace(vertices=wrapped(source, level))
        met = zipped(source) if _is_closed(level.faces) else source.vertices, level.vertices
    return met[:: 1 - 2 * side]


def _drifted(pose: Pose, blend: Blend, time: float, later: float) -> Pose:
    """Where the warps take it."""
    (positions, vector_areas, weights), moved = blend.samples_at(time), blend.samples_at(later)[0]
    grid, weights = Grid(*Bounds.of(positions), DRIFT_CELL), weights * np.linalg.norm(vector_areas, axis=1)
    motion = np.vstack([grid.average(positions, along, weights, DRIFT_REACH) for along in (moved - positions).T])
    return pose._replace(vertices=(pose.vertices + grid.sample(motion, pose.vertices)).astype("f4"))


def _paced(tracks: list[Track]) -> list[Track]:
    """With new times, which slow the morph down where a hole or a limb would otherwise form in a frame or two."""
    steps = [(track, *span) for track in tracks for span in pairwise(sorted(track.poses))]
    changes = np.array([visible_change(track.at(start), track.at(end)) for track, start, end in steps]) + 1e-9
    shares = np.linalg.norm(changes / changes.sum(0), VIEW_POWER, 1)
    times = [0.0, *(end for _, _, end in steps)]
    paced = np.r_[0, lerp(shares / shares.sum(), 1 / len(steps), EVEN_PACE).cumsum()]
    new = dict(zip(times, [*paced[:-1].tolist(), 1.0], strict=True))
    return [Track(it.faces, {new[time]: pose for time, pose in it.poses.items()}) for it in tracks]
