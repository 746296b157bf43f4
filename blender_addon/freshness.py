"""Whether the active object's tokens are stale, for the panel.

Finding out means reading the geometry, which is too slow for a redraw: a timer does it once the scene rests.
"""

import time

import bpy

from shape_tokens import ShapeTokensError

from .scene import changes, reading, record
from .tasks import counted

REST_SECONDS = 0.4
MAX_WATCHED_VERTICES = 200_000  # beyond this the check would be felt, so it waits for the next job

_verdict: tuple[int, str, str] | None = None  # the object's uid, the words and their icon
_changed: float | None = None  # when, if it was after the verdict


def describe(obj: bpy.types.Object) -> tuple[str, str]:
    """The latest words and icon for `obj`."""
    known = _verdict is not None and _verdict[0] == obj.session_uid
    if (_changed or not known) and not bpy.app.timers.is_registered(refresh):
        bpy.app.timers.register(refresh)
    return _verdict[1:] if _verdict and known else ("", "BLANK1")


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


def refresh() -> float | None:
    global _verdict, _changed
    if _changed and (unrested := _changed + REST_SECONDS - time.monotonic()) > 0:
        return unrested
    if obj := bpy.context.view_layer.objects.active:
        _verdict = (obj.session_uid, *judge(obj))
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
