"""The `morph` command's files: numbered frames, and an animated preview."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..errors import ShapeTokensError
from ..files import atomic_write, write_ply
from ..geometry.shapes import Cloud
from ..morph import Stop, frame_at
from ..morph.frames import lerp, locate
from ..progress import Progress

MAX_FRAMES = 10_000
PREVIEW = "preview.gif"
PREVIEW_FRAMES, PREVIEW_POINTS, PREVIEW_PIXELS = 16, 60_000, 320  # the frames are those of each leg
TILTS = {"y": 0.0, "z": -np.pi / 2}  # about x, which take each axis to +y


def up_axes(text: str, shapes: int) -> list[str]:
    axes = [axis.strip().lower() for axis in text.split(",")]
    if len(axes) not in (1, shapes) or not set(axes) <= TILTS.keys():
        raise ShapeTokensError(f"--up must be y or z, once for all {shapes} shapes or once for each, not {text!r:.40}")
    return axes * (shapes // len(axes))


def frame_files(folder: Path, count: int) -> list[Path]:
    if not 2 <= count <= MAX_FRAMES:
        raise ShapeTokensError(f"--frames must be from 2 to {MAX_FRAMES:,}, not {count}")
    if folder.is_file():
        raise ShapeTokensError(f"a morph's frames need a folder, and {folder} is a file")
    if stale := sorted(path for path in folder.glob("[0-9]" * 4 + ".ply") if int(path.stem) >= count):
        raise ShapeTokensError(f"{stale[0]} would look like a part of this morph: remove it, or choose another folder")
    return [folder / f"{index:04}.ply" for index in range(count)]


def upright(stop: Stop, axis: str) -> Stop:
    """Stood on +y, by a turn about its own middle."""
    transform, middle = np.eye(4), stop.tokens.origin
    transform[:3, :3] = _turn(TILTS[axis])
    transform[:3, 3] = middle - transform[:3, :3] @ middle
    return replace(stop, transform=transform)


def write_frames(keys: list[Cloud], stops: list[Stop], axes: list[str], files: list[Path], progress: Progress) -> None:
    """Each shape is tilted back into its own coordinates, so between different up axes the morph turns as it goes."""
    for file, factor in zip(files, np.linspace(0, 1, len(files)), strict=True):
        progress(factor)
        frame, (leg, part) = frame_at(keys, factor), locate(factor, len(stops) - 1)
        middle = lerp(stops[leg].tokens.origin, stops[leg + 1].tokens.origin, part)
        turn = _turn(lerp(TILTS[axes[leg]], TILTS[axes[leg + 1]], part))
        write_ply(file, replace(frame, points=middle + (frame.points - middle) @ turn, normals=frame.normals @ turn))


def write_preview(keys: list[Cloud], legs: int, file: Path, progress: Progress) -> None:
    """There and back, in one place and at one size."""
    from ..picture import draw

    keys = [_centred(key.take(slice(PREVIEW_POINTS))) for key in keys]
    images = []
    for factor in np.linspace(0, 1, legs * PREVIEW_FRAMES + 1):
        progress(factor)
        images.append(draw([frame_at(keys, factor)], size=PREVIEW_PIXELS, frame=keys))
    loop = [*range(len(images)), *range(len(images) - 2, 0, -1)]
    milliseconds = [70 if index % PREVIEW_FRAMES else 600 for index in loop]
    with atomic_write(file) as temporary:
        rest = [images[index] for index in loop[1:]]
        images[0].save(temporary, "GIF", save_all=True, append_images=rest, duration=milliseconds, loop=0)


def _turn(tilt: float) -> np.ndarray:
    return np.array([[1, 0, 0], [0, np.cos(tilt), -np.sin(tilt)], [0, np.sin(tilt), np.cos(tilt)]])


def _centred(cloud: Cloud) -> Cloud:
    points = cloud.points - cloud.points.mean(0)
    return replace(cloud, points=points / (points.std() or 1))
