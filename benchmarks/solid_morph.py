"""Score solid morphs between pairs of meshes: how much their swaps show, and whether they stay valid."""

import argparse
import time
from math import ceil, floor
from pathlib import Path

import numpy as np
import point_cloud_utils as pcu
from morph import read_pairs, standard
from PIL import Image
from scipy import ndimage

import shape_tokens
from shape_tokens import Stop
from shape_tokens.files.writers.animated_glb import Clip
from shape_tokens.geometry.meshing.intersections import intersecting
from shape_tokens.geometry.meshing.topology import twins
from shape_tokens.geometry.transforms import unit
from shape_tokens.morph.solid.clips import clips_of

FRAMES, PIXELS, BLUR, HALF_VIEW = 48, 200, 1.5, 2.0
CAMERA = np.array([[0.866, 0, -0.5], [-0.171, 0.94, -0.296], [0.47, 0.342, 0.814]])  # right, up, towards the viewer
LIGHTS = unit(np.array([[-0.45, 0.65, 0.6], [0.8, -0.2, 0.5], [-0.25, 0.35, 0.9]]))  # key, fill, and the highlight
COLUMNS = ("Pop", "Open edges", "Crossing at keys %", "Crossing between %", "Near the ends %", "Faces", "Time")


def render(clips: list[Clip], factor: float) -> np.ndarray:
    """Glossy clay, by ray casting."""
    clip = next(clip for clip in reversed(clips) if clip.times[0] <= factor)
    weights = np.array([np.interp(factor, clip.times, pose) for pose in np.eye(len(clip.times))])
    row, column = (np.indices((PIXELS, PIXELS)).reshape(2, -1) + 0.5) * 2 * HALF_VIEW / PIXELS - HALF_VIEW
    origins, rays = np.c_[column, -row, np.full(len(row), 9.0)], np.tile([0, 0, -1.0], (len(row), 1))
    vertices = np.tensordot(weights, clip.positions, 1) @ CAMERA.T
    face, place, depth = pcu.ray_mesh_intersection(vertices, np.ascontiguousarray(clip.faces), origins, rays)
    hit = np.isfinite(depth)
    normals = unit(np.einsum("p,nc,pnci->ni", weights, place[hit], clip.normals[:, face[hit]])) @ CAMERA.T
    key, fill, gloss = (normals * np.where(normals[:, 2:] < -0.3, -1, 1) @ LIGHTS.T).clip(0).T
    image = np.full(len(row), 0.15)
    image[hit] = 0.12 + 0.55 * key + 0.2 * fill + 0.3 * gloss**40
    return image.reshape(PIXELS, PIXELS).clip(0, 1)


def pop(images: np.ndarray) -> float:
    changes = np.abs(np.diff(ndimage.gaussian_filter(images, (0, BLUR, BLUR)), axis=0)).mean((1, 2))
    return float((2 * changes[1:-1] / (changes[:-2] + changes[2:])).max())


def crossing(clip: Clip, pose: float) -> float:
    faces, vertices = clip.faces.astype(np.int64), clip.positions[[floor(pose), ceil(pose)]].mean(0)
    return 100 * float(intersecting(vertices / (2 * HALF_VIEW), faces, np.ones(len(faces), bool)).mean())


def validity(clips: list[Clip]) -> list[float]:
    """Of the level sets; and how many more of a source's faces cross at its swap than in the source itself."""
    first, *levels, last = clips
    return [
        max(int((twins(clip.faces.astype(np.int64)) == -1).sum()) for clip in levels),
        max(crossing(clip, 1) for clip in levels),
        max(crossing(clip, pose) for clip in levels for pose in (0, 0.5, 1.5, 2)),
        max(crossing(first, 1) - crossing(first, 0), crossing(last, 0) - crossing(last, 1), 0),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path, help="as for morph.py; the shapes of a pair must be unlike")
    parser.add_argument("--pictures", type=Path, metavar="DIR", help="draw each pair's frames here")
    arguments = parser.parse_args()
    model, table, baseline = shape_tokens.load(), [], 0.0

    print("| Pair |", " | ".join(COLUMNS), f"|\n{'|---' * (len(COLUMNS) + 1)}|")
    for pair in read_pairs(arguments.pairs):
        name, meshes = " to ".join(path.stem for path, _ in pair), [standard(*end) for end in pair]
        stops = [Stop(model.encode(mesh, up="y", tokens=4096), source=mesh) for mesh in meshes]
        if not baseline:  # a point morph takes about as long for any pair
            started = time.process_time()
            model.morph(stops)
            baseline = time.process_time() - started
        started = time.process_time()
        keys = model.morph(stops, mesh=True)
        seconds, clips = time.process_time() - started, clips_of(keys, stops)
        images = np.stack([render(clips, factor) for factor in np.linspace(0, 1, FRAMES)])
        table.append([pop(images), *validity(clips), sum(len(key.faces) for key in keys), seconds / baseline])
        print(f"| {name} | {cells(table[-1])} |", flush=True)
        if arguments.pictures:
            arguments.pictures.mkdir(parents=True, exist_ok=True)
            sheet = np.block([list(row) for row in images.reshape(-1, 8, PIXELS, PIXELS)])
            Image.fromarray((255 * sheet).astype(np.uint8)).save(arguments.pictures / f"{name}.png")
    print(f"| Median | {cells(np.median(table, 0).tolist())} |\n\nThe point morph took {baseline:.1f} CPU seconds.")


def cells(scores: list[float]) -> str:
    return "{:.2f} | {:.0f} | {:.2f} | {:.2f} | {:.2f} | {:,.0f} | {:.1f}".format(*scores)


if __name__ == "__main__":
    main()
