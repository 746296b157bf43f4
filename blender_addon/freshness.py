"""Whether the active object's tokens and names are stale, for the panel.

Finding out means reading the geometry, which is too slow for a redraw: a timer does it once the scene rests.
"""

import time
from typing import NamedTuple

import bpy

from shape_tokens.errors import ShapeTokensError
from shape_tokens.wording import counted

from .scene import changes, looks, names, reading, record

REST_SECONDS = 0.4
MAX_WATCHED_VERTICES = 200_000  # beyond this the check would be felt, so it waits for the next job


class Verdict(NamedTuple):
    uid: int | None = None
    words: str = ""  # about the tokens
    icon: str = "BLANK1"
    stale_names: bool = False


_verdict = Verdict()
_changed: float | None = None  # when, if it was after the verdict


def describe(obj: bpy.types.Object) -> Verdict:
    """The latest verdict on `obj`."""
    known = _verdict.uid == obj.session_uid
    if (_changed or not known) and not bpy.app.timers.is_registered(refresh):
        bpy.app.timers.register(refresh)
    return _verdict if known else Verdict()


def judge(obj: bpy.types.Object) -> tuple[str, str]:
    if not (stored := record.load(obj)):
        return "No tokens", "BLANK1"
    tokens = counted(len(stored.tokens), "token")
    if stored.fingerprint.vertex_count > MAX_WATCHED_VERTICES:
        return f"{tokens}, checked on use", "QUESTION"
    try:
        fresh = stored.describes(reading.read_sources([obj])[0].shape())
    except ShapeTokensError:
        fresh = False
    return (tokens, "CHECKMARK") if fresh else (f"{tokens}, stale", "ERROR")


def has_stale_names(obj: bpy.types.Object) -> bool:
    """Only meshes are watched, since nothing tells how heavy another object is before it is read."""
    if obj.type != "MESH" or not obj.visible_get() or not names.load(obj):
        return False
    light = len(obj.evaluated_get(bpy.context.evaluated_depsgraph_get()).data.vertices) <= MAX_WATCHED_VERTICES
    return light and not names.fit(obj, str(*looks.of(reading.read_sources([obj]))))


def refresh() -> float | None:
    global _verdict, _changed
    if _changed and (unrested := _changed + REST_SECONDS - time.monotonic()) > 0:
        return unrested
    if obj := bpy.context.view_layer.objects.active:
        _verdict = Verdict(obj.session_uid, *judge(obj), has_stale_names(obj))
    _changed = None
    redraw()
    return None


def redraw() -> None:
    """Repaint the places that show the add-on's state, but not the scene."""
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            for region in area.regions:
                if (area.type, region.type) in (("VIEW_3D", "UI"), ("PREFERENCES", "WINDOW")):
                    region.tag_redraw()


def forget() -> None:
    global _changed
    _changed = time.monotonic()


def stop() -> None:
    if bpy.app.timers.is_registered(refresh):
        bpy.app.timers.unregister(refresh)


changes.listeners.append(forget)
