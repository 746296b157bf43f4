import re
import subprocess
import sys
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import point_cloud_utils as pcu
import pytest
import torch
import trimesh
from PIL import Image

from shape_tokens import Mesh, Tokens
from shape_tokens.cli import backend, main
from shape_tokens.cli.demo_shape import demo_shape
from shape_tokens.files import read_shape, write_ply
from shape_tokens.model.anchored import AnchoredConfig, AnchoredNetwork
from shape_tokens.model.checkpoint import save_network
from shape_tokens.options import DecodeOptions, EncodeOptions

KNOT = demo_shape(120, 16)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_ply("knot.ply", KNOT)


def run(command):
    return main(command.split())


def error(points, mesh=KNOT):
    """The mean distance to the surface, in diagonals."""
    distances = pcu.closest_points_on_mesh(points, mesh.vertices, mesh.faces)[0]
    return distances.mean() / np.linalg.norm(np.ptp(mesh.vertices, axis=0))


def test_help_shows_every_option_and_imports_no_torch():
    code = "import sys; sys.modules['torch'] = None; from shape_tokens.cli import main; main(['reconstruct', '-h'])"
    text = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert all(f"--{spec.name.replace('_', '-')}" in text for spec in fields(EncodeOptions) + fields(DecodeOptions))


def test_reconstruct_is_encode_then_decode(capsys):
    assert run("encode knot.ply -o a.tokens --tokens 1024 --seed 5") == 0
    assert run("decode a.tokens -o out --points 2000 --seed 5") == 0
    assert run("reconstruct knot.ply -o b.ply --tokens 1024 --points 2000 --seed 5") == 0
    cloud = read_shape("b.ply")
    assert (len(Tokens.load("a.tokens")), len(cloud)) == (1024, 2000)
    assert error(cloud.points) < 1e-3
    mean, there, back = map(float, re.findall(r"([\d.]+)%", capsys.readouterr().out)[:3])
    assert there / 100 == pytest.approx(error(cloud.points), rel=0.05)
    assert back > there and mean == pytest.approx((there + back) / 2, abs=1e-4)
    np.testing.assert_allclose(np.linalg.norm(cloud.normals, axis=1), 1, atol=1e-3)
    np.testing.assert_allclose(read_shape("out/a.ply").points, cloud.points, atol=1e-4)


def test_a_mesh_comes_back_with_its_colour_and_error():
    write_ply("red.ply", replace(KNOT, attributes={"color": np.tile([1.0, 0, 0], (len(KNOT.vertices), 1))}))
    assert run("reconstruct red.ply -o a.ply --tokens 1024 --points 5000 --mesh") == 0
    mesh = read_shape("a.ply")
    assert len(mesh.faces) > 5000 and error(mesh.vertices) < 2e-3
    assert (mesh.attributes["color"] == [1, 0, 0]).all() and mesh.attributes["error"].shape == (len(mesh.vertices),)


def test_the_up_axis_is_the_formats_or_the_flags_and_is_passed_on():
    Path("a.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
    assert run("encode a.obj knot.ply -o own --tokens 8") == 0
    assert run("decode own/a.tokens own/knot.tokens -o own --points 500 --mesh") == 0
    assert [read_shape(f"own/{name}.ply").up for name in ("a", "knot")] == ["y", "z"]
    assert run("encode a.obj -o z.tokens --tokens 8 --up Z") == 0
    assert run("reconstruct knot.ply -o y.ply --tokens 8 --points 9 --up y") == 0
    assert (Tokens.load("z.tokens").up, read_shape("y.ply").up) == ("z", "y")


def test_tokens_of_a_released_model_lead_to_it(model, capsys):
    torch.manual_seed(0)
    save_network(AnchoredNetwork(AnchoredConfig(token_width=8)), Path("other.safetensors"))
    model.encode(KNOT, tokens=8).save("a.tokens")
    assert run("decode a.tokens -o a.ply --points 9 --model other.safetensors") == 1
    advice = re.search(r"--model \w+", capsys.readouterr().err)[0]
    assert run(f"decode a.tokens -o a.ply --points 9 {advice}") == 0


def test_a_folder_stands_for_its_shapes_or_its_token_files(capsys):
    write_ply("scans/a.ply", KNOT)
    write_ply("scans/day 2/b.PLY", KNOT)
    Path("scans/licence.txt").write_text("CC0")
    assert run("encode scans -o scans --tokens 8") == 0 and run("decode scans -o out --points 1") == 0
    assert sorted(Path("out").rglob("*.ply")) == [Path("out/a.ply"), Path("out/day 2/b.ply")]
    assert f"{Path('scans/day 2/b.tokens')} -> {Path('out/day 2/b.ply')}: 1 point\n" in capsys.readouterr().out


def test_a_scanned_mesh_is_cleaned_through_its_vertices():
    clean = trimesh.creation.icosphere(5)
    noisy = clean.vertices + np.random.default_rng(0).normal(0, 0.01, clean.vertices.shape)
    write_ply("scan.ply", Mesh(noisy, clean.faces))
    assert run("reconstruct scan.ply -o a.ply --points 2000 --vertices") == 0
    assert error(read_shape("a.ply").points, clean) < 0.35 * error(noisy, clean)


def test_switches_reach_the_model(model):
    model.encode(KNOT, tokens=64).save("a.tokens")
    assert run("decode a.tokens -o a.ply --points 20 --uvw --likelihood") == 0
    assert read_shape("a.ply").attributes.keys() == {"uvw", "log_likelihood"}


def test_demo():
    assert run("demo -o shown --tokens 1024 --points 5000") == 0
    source = read_shape("shown/knot.ply")
    coarse, fine = (error(read_shape(f"shown/knot-{count}.ply").points, source) for count in (256, 1024))
    assert fine < 1e-3 and fine < coarse
    assert Image.open("shown/knot.png").size == (1536, 512)


def test_bad_files_lose_no_others(capsys):
    Path("empty.stl").touch()
    Path("flat.obj").write_text("v 0 0 0\nf 1 1 1\n")
    assert run("encode empty.stl gone.obj flat.obj knot.ply -o out --tokens 8") == 1
    assert [path.name for path in Path("out").iterdir()] == ["knot.tokens"]
    said = capsys.readouterr().err
    assert all(words in said for words in ("empty.stl: it is empty", "gone.obj", "flat.obj: ", "3 of 4 files failed"))


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("reconstruct knot.ply -o knot.ply", "would replace the input"),
        ("reconstruct knot.ply -o .", "would replace the input"),
        ("reconstruct knot.ply -o new/../knot.ply", "would replace the input"),
        ("reconstruct knot.ply -o linked.ply", "would replace the input"),
        ("reconstruct knot.ply linked.ply -o a.ply", "need a folder"),
        ("reconstruct knot.ply -o a.off", "writes .ply"),
        ("encode knot.ply -o linked.ply", "writes .tokens files"),
        ("reconstruct knot.ply -o a.ply --points 0", "points must be"),
        ("reconstruct knot.ply -o a.ply --mesh --even", "--even does nothing with --mesh"),
        ("reconstruct knot.ply -o knot.ply --overwrite", "would replace the input"),
        ("encode knot.ply -o knot.ply/deep/out --device abacus", "cannot write"),
        ("demo -o knot.ply --device abacus", "cannot write"),
        ("decode . -o out", "holds no file that ends in .tokens"),
        ("decode knot.ply -o a.ply", "not a token file"),
        ("encode knot.ply -o a.tokens --model knot.ply", "knot.ply"),
        ("encode knot.ply -o a.tokens --model 0123456789abcdef", "this release has no model"),
        ("encode knot.ply -o a.tokens --device abacus", "abacus"),
        ("encode knot.ply -o a.tokens --server gone.json", "connection file"),
        ("encode knot.ply -o a.tokens --server gone.json --device cpu", "its own model and device"),
    ],
)
def test_mistakes_are_named_and_change_nothing(capsys, command, cause):
    Path("linked.ply").hardlink_to("knot.ply")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert run(command) == 1
    said = capsys.readouterr().err
    assert cause in said and "unexpected" not in said
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    "command",
    [
        "decode knot.tokens -o scans --points 9",
        "reconstruct knot.ply -o scans --tokens 8 --points 9",
        "demo -o scans --tokens 8 --points 9",
    ],
)
def test_only_our_own_files_are_replaced_in_a_folder(model, capsys, command):
    model.encode(KNOT, tokens=8).save("knot.tokens")
    Path("scans").mkdir()
    scan = trimesh.creation.box().export("scans/knot.ply")
    assert run(f"{command} --device abacus") == 1  # so it is refused before a model is loaded
    assert "--overwrite" in capsys.readouterr().err
    assert [path.read_bytes() for path in Path("scans").iterdir()] == [scan]
    assert run(f"{command} --overwrite") == 0 and Path("scans/knot.ply").read_bytes() != scan
    assert run(command) == 0


def test_a_second_run_does_not_take_its_own_outputs_as_inputs():
    assert [run("reconstruct . -o clean --tokens 8 --points 99") for _ in range(2)] == [0, 0]
    assert sorted(Path().rglob("*.ply")) == [Path("clean/knot.ply"), Path("knot.ply")]


def test_home_and_wildcards_are_expanded(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    for name in ("a.ply", "b.ply", ".hidden.ply"):
        write_ply(f"day[1]/{name}", KNOT)
    assert run("encode ~/day[1]/*.ply -o ~/out --tokens 8") == 0
    assert sorted(path.name for path in Path("out").iterdir()) == ["a.tokens", "b.tokens"]
    assert run("encode *.obj -o out") == 1


def test_columns_reach_the_reader_from_every_interface(model, capsys):
    Path("tables").mkdir()
    np.savetxt("tables/a.csv", KNOT.vertices[:, [2, 0, 1]], delimiter=",", header="p,q,w", comments="")
    assert run("encode tables -o a.tokens --tokens 8") == 1 and "--columns" in capsys.readouterr().err
    expected = model.encode(KNOT.vertices, tokens=8).origin
    assert run("encode tables -o a.tokens --tokens 8 --columns z,x,y") == 0
    np.testing.assert_allclose(Tokens.load("a.tokens").origin, expected)
    np.testing.assert_allclose(model.encode("tables/a.csv", columns="x=q,y=w,z=p", tokens=8).origin, expected)
    assert model.measure(KNOT, "tables/a.csv", columns="z,x,y").from_source < 1e-9
    assert run("reconstruct tables -o a.ply --tokens 8 --points 9 --columns z,x,y") == 0


def test_the_models_notice_is_shown(model, monkeypatch, capsys):
    monkeypatch.setattr(model, "notice", "using the CPU")
    monkeypatch.setattr(backend, "load", lambda *_: model)
    assert run("encode knot.ply -o a.tokens --tokens 8") == 0
    assert "using the CPU" in capsys.readouterr().err
