"""Score morphs between pairs of meshes beside pairing by index and a signed-distance blend, and print tables."""

import argparse
import shlex
import time
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import numpy as np
import point_cloud_utils as pcu
from PIL import Image
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from skimage.measure import marching_cubes

import shape_tokens
from shape_tokens import Cloud, Mesh, frame_at
from shape_tokens.files import SHAPE_SUFFIXES, read_shape
from shape_tokens.geometry.comparison import compare
from shape_tokens.geometry.neighbours import nearest
from shape_tokens.geometry.sampling import sample_surface
from shape_tokens.geometry.shapes import tilt
from shape_tokens.picture import draw

POINTS, SCORED, CELLS = 100_000, 14_000, 80
FACTORS = np.linspace(0, 1, 9)
OURS, BETWEEN, INDEX, DISTANCE = "Shape Tokens", "… half way between key frames", "Pairing by index", "Signed distance"
COLUMNS = ("Fuzz", "Debris %", "Wander", "Jump", "End error", "Time")

Scores = dict[str, float]


def read_pairs(path: Path) -> list[list[tuple[Path, str]]]:
    """Each file with its up axis, which is empty for its own."""
    if path.is_dir():
        files = sorted(file for file in path.iterdir() if file.suffix.lower() in SHAPE_SUFFIXES)
        return [[(first, ""), (second, "")] for first, second in pairwise(files)]
    lines = [[*shlex.split(line), ","] for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
    return [[(path.parent / line[end], line[2].split(",")[end]) for end in (0, 1)] for line in lines]


def standard(path: Path, up: str) -> Mesh:
    """Upright, centred and of unit size, which the two other methods need."""
    if not isinstance(mesh := read_shape(path), Mesh):
        raise SystemExit(f"{path} has no faces to score against")
    points = sample_surface(mesh, POINTS).points
    vertices = (mesh.vertices - points.mean(0)) / points.var(0).sum() ** 0.5
    return Mesh(vertices @ tilt(up or mesh.up, "y").T, mesh.faces)


def by_index(meshes: list[Mesh]) -> list[Cloud]:
    ends = [sample_surface(mesh, POINTS, seed) for seed, mesh in enumerate(meshes)]
    return [frame_at(ends, factor) for factor in FACTORS]


def by_distance(meshes: list[Mesh]) -> list[Cloud]:
    """The zero level of a blend of signed distances. Each frame is sampled afresh, as it has no lasting points."""
    corners = np.vstack([mesh.vertices for mesh in meshes])
    cell = np.ptp(corners, axis=0).prod() ** (1 / 3) / CELLS
    low, shape = corners.min(0) - 2 * cell, (np.ptp(corners, axis=0) / cell).astype(int) + 5
    grid = low + cell * np.ascontiguousarray(np.indices(shape).reshape(3, -1).T)
    first, second = (
        pcu.closest_points_on_mesh(grid, mesh.vertices, mesh.faces)[0]
        * np.where(pcu.triangle_soup_fast_winding_number(mesh.vertices, mesh.faces, grid) > 0.5, -1, 1)
        for mesh in meshes
    )
    blends = (((1 - factor) * first + factor * second).reshape(shape) for factor in FACTORS)
    surfaces = (marching_cubes(blend, max(0, blend.min() + cell / 2))[:2] for blend in blends)
    return [sample_surface(Mesh(low + cell * vertices, faces), POINTS) for vertices, faces in surfaces]


def flatness_lost(points: np.ndarray) -> float:
    """The mean share of a 24-point neighbourhood's spread that lies across its plane."""
    around = points[nearest(points[:4000], points, 24)[1]]
    axes = np.linalg.svd(around - around.mean(1, keepdims=True), compute_uv=False)
    return float(np.mean(axes[:, 2] / np.linalg.norm(axes, axis=1)))


def loose_share(points: np.ndarray) -> float:
    """Points are linked within the typical reach of 12 neighbours. This is what the largest group leaves out."""
    one, other = KDTree(points).query_pairs(np.median(nearest(points, points, 13)[0][:, 12]), output_type="ndarray").T
    groups = connected_components(coo_array((np.ones_like(one), (one, other)), (len(points), len(points))), False)[1]
    return 1 - np.bincount(groups).max() / len(groups)


def score(frames: list[Cloud], moving: bool = True) -> Scores:
    """Without regard to position and size. The first and last frames are what the others are held against."""
    clouds = [frame.points[:SCORED] - frame.points[:SCORED].mean(0) for frame in frames]
    clouds = [points / points.std() for points in clouds]
    (first, *fuzz, last), (start, *loose, end) = map(flatness_lost, clouds), map(loose_share, clouds)
    scores = {"Fuzz": max(fuzz) / max(first, last, 0.05), "Debris %": 100 * max(max(loose) - max(start, end), 0)}
    *steps, straight = (np.linalg.norm(b - a, axis=1).mean() for a, b in pairwise([*clouds, clouds[0]]))
    return scores | ({"Wander": sum(steps) / straight, "Jump": max(steps) / np.mean(steps)} if moving else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path, help="a folder, whose meshes each go to the next, or lines of: A B [y,z]")
    parser.add_argument("--model", help="a checkpoint, if not the shipped one")
    parser.add_argument("--no-baselines", action="store_true")
    parser.add_argument("--pictures", type=Path, metavar="DIR", help="draw each pair here, a method to a row")
    arguments = parser.parse_args()
    model = shape_tokens.load(arguments.model)
    table: dict[str, list[Scores]] = defaultdict(list, {OURS: [], BETWEEN: []})
    rule = "|---" * (len(COLUMNS) + 1) + "|"

    print("| Pair |", " | ".join(COLUMNS), f"|\n{rule}")
    for pair in read_pairs(arguments.pairs):
        name, meshes = " to ".join(path.stem for path, _ in pair), [standard(*end) for end in pair]
        times = [time.process_time()]
        tokens = [model.encode(mesh) for mesh in meshes]
        times.append(time.process_time())
        plain = [model.decode(one, points=POINTS) for one in tokens]
        times.append(time.process_time())
        keys = model.morph(tokens, points=POINTS)
        encoding, decoding, morphing = np.diff([*times, time.process_time()])

        methods = {OURS: [frame_at(keys, factor) for factor in FACTORS]}
        if not arguments.no_baselines:
            methods |= {INDEX: by_index(meshes), DISTANCE: by_distance(meshes)}
        references = list(map(error, plain, meshes))
        for method, frames in methods.items():
            worst = max(error(frames[end], meshes[end]) / references[end] for end in (0, -1))
            table[method].append(score(frames, moving=method != DISTANCE) | {"End error": worst})
        table[OURS][-1]["Time"] = 2 * (encoding + morphing) / (encoding + decoding)
        halves = (np.arange(len(keys) - 1) + 0.5) / (len(keys) - 1)
        table[BETWEEN].append(score([frame_at(keys, factor) for factor in (0, *halves, 1)], moving=False))
        print(f"| {name} |", " | ".join(f"{table[OURS][-1][column]:.2f}" for column in COLUMNS), "|", flush=True)
        if arguments.pictures:
            arguments.pictures.mkdir(parents=True, exist_ok=True)
            rows = [draw(frames[::2], size=256, frame=methods[OURS]) for frames in methods.values()]
            Image.fromarray(np.vstack([np.asarray(row) for row in rows])).save(arguments.pictures / f"{name}.png")

    print("\n| Median (worst) |", " | ".join(COLUMNS), f"|\n{rule}")
    for method, scores in table.items():
        columns = [[one[column] for one in scores if column in one] for column in COLUMNS]
        print(f"| {method} |", " | ".join(f"{np.median(c):.2f} ({max(c):.2f})" if c else "" for c in columns), "|")


def error(cloud: Cloud, mesh: Mesh) -> float:
    return float(compare(cloud, mesh).attributes["error"].mean())


if __name__ == "__main__":
    main()
