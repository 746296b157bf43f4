"""A global checkpoint fresh from the trainer works in every interface.

SHAPE_TOKENS_TEST_SLOW=1 trains it at the report's full size.
"""

import os
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import trimesh

import shape_tokens
from shape_tokens import Mesh, cli
from shape_tokens.client import Client
from shape_tokens.files import read_shape
from shape_tokens_training.commands.train import main

BOX = trimesh.creation.box().apply_translation([100, 0, 0])
IN_BLENDER = """
import os, sys
import numpy as np
import harness
from checks import add, reconstruct, world_normals, world_points

harness.prefer(**harness.DEFAULTS | {"checkpoint": sys.argv[1]})
add("cube", size=1, location=(100, 0, 0))
cloud = reconstruct(points=300)
np.save(sys.argv[2], [world_points(cloud), world_normals(cloud)])
harness.pytest_unconfigure(type("Passed", (), {"exit_status": 0}))
"""


@pytest.fixture(scope="module")
def checkpoint(pc15k, tmp_path_factory):
    run = tmp_path_factory.mktemp("chair")
    smaller = [] if os.environ.get("SHAPE_TOKENS_TEST_SLOW") else ["--network.width=32", "--batch-size=4"]
    assert main(["--preset=shapenet-chair", f"--data={pc15k}", f"--out={run}", "--max-steps=2", *smaller]) == 0
    return run / "best.safetensors"


def assert_around_the_box(points, normals):
    """Two steps teach no shape, but the cloud must be whole and in the right place."""
    assert points.shape == (300, 3) and np.linalg.norm(points.mean(0) - [100, 0, 0]) < 1 and points.std(0).min() > 0.02
    np.testing.assert_allclose(np.linalg.norm(normals, axis=1), 1, atol=1e-3)


def test_the_command_line(checkpoint, tmp_path):
    BOX.export(tmp_path / "box.obj")
    model = f"--model={checkpoint}"
    assert cli.main(["encode", str(tmp_path / "box.obj"), "-o", str(tmp_path / "box.tokens"), model]) == 0
    assert (
        cli.main(["decode", str(tmp_path / "box.tokens"), "-o", str(tmp_path / "box.ply"), "--points=300", model]) == 0
    )
    cloud = read_shape(tmp_path / "box.ply")
    assert_around_the_box(cloud.points, cloud.normals)


def test_the_server(checkpoint, tmp_path):
    file, mesh = tmp_path / "connection.json", Mesh(BOX.vertices, BOX.faces)
    command = [sys.executable, "-m", "shape_tokens", "serve", "--connection-file", file, "--model", checkpoint]
    with subprocess.Popen(command) as server:
        try:
            while not file.exists():
                assert server.poll() is None
                time.sleep(0.02)
            with Client(file) as client:
                tokens = client.encode(mesh)
                cloud = client.decode(tokens, points=300)
        finally:
            server.kill()
    assert tokens.values.shape == (32, 64) and tokens.space == shape_tokens.load(checkpoint).space
    assert_around_the_box(cloud.points, cloud.normals)


@pytest.mark.skipif(not find_spec("bpy"), reason="needs Blender as a module: pip install bpy")
def test_blender(checkpoint, tmp_path):
    command = [sys.executable, "-c", IN_BLENDER, checkpoint, tmp_path / "cloud.npy"]
    run = subprocess.run(command, cwd=Path(__file__).parents[1] / "blender", capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    points, normals = np.load(tmp_path / "cloud.npy")
    assert_around_the_box(points, normals)
    assert np.mean(np.abs(np.abs(points - [100, 0, 0]).max(1) - 0.5) < 0.01) < 0.5  # so not the shipped model's work
