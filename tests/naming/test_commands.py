import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import trimesh

import shape_tokens
from shape_tokens.cli import main
from shape_tokens.files import write_ply
from shape_tokens.model.checkpoint import DEFAULT_WEIGHTS
from shape_tokens.naming.namer import Namer
from shape_tokens.operations import Model


@pytest.fixture(autouse=True)
def assets(folder, thing, tokens):
    """Each in its format's own up axis."""
    Path("assets/deep").mkdir(parents=True)
    chair = thing("chair")
    for suffix, axes in {"obj": [1, 2, 0], "glb": [1, 2, 0], "stl": [0, 1, 2]}.items():
        trimesh.Trimesh(chair.vertices[:, axes], chair.faces).export(f"assets/a.{suffix}")
    write_ply("assets/deep/B.PLY", thing("table"))
    tokens["bottle"].save("assets/c.tokens")


def lines(capsys, *arguments, status=0):
    assert main([*arguments, "--json"]) == status
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_classify_prints_a_line_for_each_input(capsys):
    inputs = ["./assets/a.obj", "assets/a.glb", "assets/a.stl", "assets/deep/B.PLY", "assets/c.tokens"]
    found = lines(capsys, "classify", *inputs, "--labels", "table; chair,bottle,")
    assert [line["input"] for line in found] == inputs
    assert [line["labels"][0]["label"] for line in found] == ["chair", "chair", "chair", "table", "bottle"]
    assert all(sum(label["score"] for label in line["labels"]) == pytest.approx(1) for line in found)


def test_a_folder_stands_for_its_shapes(capsys):
    assert [Path(line["input"]).name for line in lines(capsys, "classify", "assets/deep")] == ["B.PLY"]


def test_a_replaced_head_never_fills_its_successors_cache(model, folder):
    shutil.copy(DEFAULT_WEIGHTS, "mine.safetensors")
    shutil.copy(model.head, "mine.head.safetensors")
    running = shape_tokens.load("mine.safetensors")
    before, namer = shape_tokens.search(running, "assets/deep", "table"), Namer.load(model.head, model.network)
    namer.head.project[-1].weight.data.neg_()
    namer.save(Path("mine.head.safetensors"))
    after = shape_tokens.search(running, "assets/deep", "table")
    shutil.rmtree(folder / ".shape-tokens")
    assert before != after == shape_tokens.search(shape_tokens.load("mine.safetensors"), "assets/deep", "table")


def test_the_up_axis_can_be_given_and_survives_our_own_files(capsys, thing):
    trimesh.Trimesh(thing("chair").vertices, thing("chair").faces).export("z.obj")
    assert main(["encode", "assets/a.obj", "-o", "a.tokens", "--tokens", "512"]) == 0
    assert main(["decode", "a.tokens", "-o", "a.ply", "--points", "20000"]) == 0
    capsys.readouterr()
    found = lines(capsys, "classify", "a.tokens", "a.ply") + lines(capsys, "classify", "z.obj", "--up", "Z")
    assert all("chair" in line["labels"][0]["label"] for line in found)
    assert lines(capsys, "classify", "z.obj") != found[-1:]


def test_a_bad_file_loses_no_other(capsys):
    Path("empty.obj").touch()
    assert len(lines(capsys, "classify", "empty.obj", "missing.stl", "assets/c.tokens", status=1)) == 1


def test_search_by_phrase_and_by_example(capsys, caplog):
    Path("assets/broken.stl").write_text("not a shape")
    Path("assets/index.csv").write_text("id,faces,vertices\n" + "".join(f"{n},{n * n},{n % 7}\n" for n in range(99)))
    found = [Path(line["path"]).stem for line in lines(capsys, "search", "assets", "--top", "0", "a", "chair")]
    assert found[:3] == ["a"] * 3 and len(found) == 5 and "broken.stl" in caplog.text
    (best,) = lines(capsys, "search", "assets", "--like", "assets/deep/B.PLY", "--top", "1")
    assert Path(best["path"]).name == "B.PLY" and best["score"] == pytest.approx(1, abs=1e-4)
    assert lines(capsys, "search", "assets", status=1) == []


def test_a_second_search_encodes_only_what_changed(model, thing, folder, monkeypatch):
    first, encoded, encode = shape_tokens.search(model, "assets", "table"), [], Model.encode
    monkeypatch.setattr(Model, "encode", lambda *given, **options: encoded.append(1) or encode(*given, **options))
    assert shape_tokens.search(model, "assets", "table") == first and not encoded

    write_ply(first[0].path, thing("bottle"))
    assert dict(shape_tokens.search(model, "assets", "table"))[first[0].path] < first[0].score - 0.1
    assert len(encoded) == 1
    for cached in folder.glob(".shape-tokens/embeddings/*/*.npy"):
        cached.write_bytes(cached.read_bytes()[:200])
    assert len(shape_tokens.search(model, "assets", "table")) == 5


def test_offline_the_shipped_names_work_and_free_text_says_why_not(folder):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # bound but not listening, so connections are refused
        offline = {"HF_HOME": str(folder / "hub"), "HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        command = [sys.executable, "-m", "shape_tokens", "classify", "assets/c.tokens", "--labels"]
        shipped, free = (
            subprocess.run([*command, labels], env=os.environ | offline, capture_output=True, text=True)
            for labels in ("bottle,chair", "bottle,something to sit on")
        )
    assert (shipped.returncode, shipped.stderr) == (0, "") and "c.tokens: bottle" in shipped.stdout
    assert free.returncode == 1 and "offline" in free.stderr and "Traceback" not in free.stderr
