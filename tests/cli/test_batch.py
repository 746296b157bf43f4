"""Jobs on a folder: reading ahead, skipping what is done, and sharing it between processes."""

import subprocess
import sys
import threading
from pathlib import Path

import pytest
import trimesh

from shape_tokens import Cloud, Mesh, Tokens
from shape_tokens.cli import backend, commands, main
from shape_tokens.cli.demo_shape import demo_shape
from shape_tokens.files import read_shape, write_ply

KNOT = demo_shape(40, 6)
ENCODE = "encode in -o out --tokens 16"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, model):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(backend, "load", lambda *_: model)
    for name in "abc":
        write_ply(f"in/{name}.ply", KNOT)


@pytest.fixture
def made(capsys):
    """Runs a command, and gives the inputs that it did not skip."""

    def run(command=ENCODE, status=0):
        assert main(command.split()) == status
        lines = capsys.readouterr().out.splitlines()
        return "".join(Path(line.split()[0]).stem for line in lines if "skipped" not in line)

    return run


def test_a_rerun_makes_only_what_has_changed(made):
    assert made() == "abc"
    before = Path("out/a.tokens").stat().st_mtime_ns
    assert made() == "" and Path("out/a.tokens").stat().st_mtime_ns == before
    write_ply("in/a.ply", KNOT.with_positions(2 * KNOT.vertices))
    Path("out/b.tokens").unlink()
    assert made() == "ab"
    Path("out/c.tokens").write_bytes(b"SHAPETOK, cut short")
    assert made() == "c"
    assert made(f"{ENCODE} --redo") == "abc"
    assert made(f"{ENCODE} --seed 1") == "abc" and made() == "abc"


def test_a_rerun_sees_a_change_to_a_file_that_an_input_refers_to(made):
    command = "encode box -o out --tokens 16"
    Path("box").mkdir()
    trimesh.creation.box().export("box/x.gltf")
    assert made(command) == "x" and made(command) == ""
    for name, data in trimesh.exchange.gltf.export_gltf(trimesh.creation.box((2, 2, 2))).items():
        if name.endswith(".bin"):
            Path("box", name).write_bytes(data)
    assert made(command) == "x" and Tokens.load("out/x.tokens").scale > 3


def test_a_named_file_is_always_made_and_a_failure_is_tried_again(made):
    assert [made("encode in/a.ply -o a.tokens --tokens 16") for _ in range(2)] == ["a", "a"]
    Path("in/b.ply").write_text("ply")
    assert made(status=1) == "ac" and made(status=1) == ""


def test_a_rerun_counts_the_skipped_files_beside_the_failures(made, capsys):
    Path("in/b.ply").write_text("ply")
    made(status=1)
    assert main(ENCODE.split()) == 1 and "1 of 3 files failed" in capsys.readouterr().err


def test_a_folder_gets_the_format_that_is_asked_for(made):
    command = "reconstruct in/a.ply -o out --tokens 16 --points 200 --format"
    assert made(f"{command} glb") == made(f"{command} STL") == "a" and made(f"{command} glb") == ""
    assert isinstance(read_shape("out/a.glb"), Cloud) and isinstance(read_shape("out/a.stl"), Mesh)


@pytest.mark.parametrize("command", ["reconstruct in/a.ply", "morph in/a.ply in/b.ply"])
def test_a_format_that_cannot_be_written_is_not_taken_for_a_folder(made, command):
    assert made(f"{command} -o out.fbx", status=1) == "" and not Path("out.fbx").exists()


def test_a_home_that_cannot_be_written_loses_no_result(made, home):
    (home / ".shape-tokens").write_text("")
    assert made() == made() == "abc"


def test_the_next_file_is_read_while_one_is_encoded(made, model, monkeypatch):
    read, encode, ahead = threading.Semaphore(0), model.encode, []
    reader = commands._reader

    def watched(arguments):
        return lambda path: (read.release() if path.stem != "a" else None, reader(arguments)(path))[1]

    def waiting(*inputs, **options):
        ahead.append(len(ahead) == 2 or read.acquire(timeout=20))
        return encode(*inputs, **options)

    monkeypatch.setattr(commands, "_reader", watched)
    monkeypatch.setattr(model, "encode", waiting)
    assert made() == "abc" and ahead == [True] * 3


@pytest.mark.skipif(sys.platform != "linux", reason="torchrun is made for Linux")
def test_two_processes_share_a_folder_and_a_bad_file_stops_neither(made):
    for name in "ac":  # so the first process fails at once, while the second is at work
        Path(f"in/{name}.ply").write_text("ply")
    write_ply("in/d.ply", KNOT)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = "encode in -o out --tokens 1024"
    words = [*torchrun, "--nproc-per-node=2", "-m", "shape_tokens", *command.split()]
    run = subprocess.run(words, capture_output=True, text=True, timeout=300)
    assert run.returncode == 1 and run.stderr.count("takes 2 of 4 files") == 2, run.stderr
    assert sorted(line.split()[0] for line in run.stdout.splitlines()) == ["in/b.ply", "in/d.ply"]
    assert made(command, status=1) == ""
