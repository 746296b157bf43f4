"""The package as a user installs it: outside the checkout, with its weights, and with no download."""

import os
import site
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import numpy as np
import pytest

from shape_tokens.files import read_shape

ROOT = Path(__file__).resolve().parents[1]


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def test_the_wheel_is_pure_and_holds_the_two_packages_with_the_weights(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert wheel.name.endswith("py3-none-any.whl")
    assert {name.split("/")[0] for name in names if "dist-info" not in name} == {
        "shape_tokens",
        "shape_tokens_training",
    }
    assert {"default.safetensors", "default.head.safetensors", "README.md", "default.toml", "names.txt"} <= {
        Path(name).name for name in names
    }


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_copy_works_at_once(wheel, route, tmp_path):
    if route == "git" and not (ROOT / ".git").exists():
        pytest.skip("this copy is not a git checkout")
    venv.create(tmp_path / "env")
    programs = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")
    source = wheel if route == "wheel" else f"git+{ROOT.as_uri()}"
    run(sys.executable, "-m", "pip", "--python", tmp_path / "env", "install", "--no-deps", source)
    # The dependencies are borrowed. A plain path does not bring along the checkout's editable install.
    packages = next((tmp_path / "env").rglob("site-packages"))
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))

    where = run(programs / "python", "-c", "import shape_tokens; print(shape_tokens.__file__)", cwd=tmp_path)
    assert Path(where.strip()).is_relative_to(packages)
    small = "--tokens", "1024", "--points", "5000"
    run(programs / "shape-tokens", "demo", "-o", "demo", *small, cwd=tmp_path)
    run(programs / "shape-tokens", "reconstruct", "demo/knot.ply", "-o", "again.ply", *small, cwd=tmp_path)
    cloud = read_shape(tmp_path / "again.ply")
    assert (tmp_path / "demo" / "knot.png").exists() and len(cloud) == 5000
    assert cloud.attributes["error"].mean() < 5e-4 * np.linalg.norm(np.ptp(cloud.points, axis=0))
