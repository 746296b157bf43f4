"""Draw close-ups of a machined plate and a knot from us and from Screened Poisson, coloured by error."""

import argparse
from pathlib import Path

import numpy as np
import trimesh
from baselines import poisson, random_sample

import shape_tokens
from shape_tokens import Cloud, Mesh
from shape_tokens.cli.demo_shape import demo_shape
from shape_tokens.geometry.comparison import compare
from shape_tokens.picture import draw

POINTS = 1_000_000
RED_ERROR = 0.0015  # of the diagonal


def finned_plate() -> Mesh:
    """Creases, thin walls, and slots that narrow from 3% of the diagonal to 0.5%."""
    places = np.cumsum([-0.45, 0.055, 0.045, 0.035, 0.027, 0.022])
    fins = [trimesh.creation.box([0.015, 0.6, 0.15]).apply_translation([x, 0, 0.1]) for x in places]
    boss = trimesh.creation.annulus(0.08, 0.13, 0.2, sections=48).apply_translation([0.05, 0, 0.125])
    whole = trimesh.Scene([trimesh.creation.box([1, 0.7, 0.05]), boss, *fins]).to_mesh()
    return Mesh(whole.vertices[:, [0, 2, 1]] * [1, 1, -1], whole.faces)


def closeup(cloud: Cloud, source: Mesh, centre: np.ndarray) -> Cloud:
    diagonal = np.linalg.norm(np.ptp(source.vertices, axis=0))
    cloud = compare(cloud.take(np.linalg.norm(cloud.points - centre, axis=1) < 0.24 * diagonal), source)
    heat = (cloud.attributes["error"][:, None] / (RED_ERROR * diagonal)).clip(0, 1)
    color = (1 - heat) * [0.85, 0.85, 0.85] + heat * [0.9, 0.1, 0.1]
    return Cloud((cloud.points - centre) / diagonal, cloud.normals, {"color": color})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", type=Path)
    picture, model, tiles = parser.parse_args().picture, shape_tokens.load(), []
    for mesh, centre in (finned_plate(), np.array([-0.18, 0.08, 0.15])), (demo_shape(), np.array([0, 1.6, 0.5])):
        clean = random_sample(mesh, 32_768)
        noise = np.random.default_rng(0).normal(0, 0.003 * np.linalg.norm(np.ptp(mesh.vertices, axis=0)), (32_768, 3))
        for cloud in clean, Cloud(clean.points + noise):
            results = model.decode(model.encode(cloud), points=POINTS), random_sample(poisson(cloud, 32), POINTS)
            tiles += [closeup(result, mesh, centre) for result in results]
    labels = [f"{method}, {kind}" for kind in ("clean", "noisy") for method in ("Shape Tokens", "Poisson")]
    draw(tiles, labels=labels * 2, columns=4, size=400, elevation=30).save(picture, quality=88)


if __name__ == "__main__":
    main()
