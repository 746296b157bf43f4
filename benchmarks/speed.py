"""Time the library against Screened Poisson and the machine's floor, then each job through each interface."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from timing import measured, seconds

import shape_tokens
from shape_tokens import Cloud, Mesh
from shape_tokens.cli.demo_shape import demo_shape
from shape_tokens.files import write_ply
from shape_tokens.runtime import importing_torch

with importing_torch():  # as `shape_tokens.load` does
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    from shape_tokens.model.devices import fast_precision
    from shape_tokens.operations import Model

COMMAND = [sys.executable, "-m", "shape_tokens"]


def knot(triangles: int) -> Mesh:
    around = max(round((triangles / 20) ** 0.5), 5)
    return demo_shape(triangles // (2 * around), around)


def run(*command: str | Path | int) -> None:
    subprocess.run(list(map(str, command)), check=True, capture_output=True)


def reconstruct(model: Model, source: Mesh | Cloud, tokens: int = 4096) -> None:
    model.decode(model.encode(source, tokens=tokens))


def against_poisson(model: Model) -> None:
    from baselines import poisson, random_sample

    cloud = random_sample(knot(100_000), 32_768)
    theirs = seconds(partial(poisson, cloud))
    print(f"Screened Poisson on 32,768 oriented points: {theirs:.2f} s")
    for count in (1024, 4096):
        ours = seconds(partial(reconstruct, model, cloud, count))
        print(f"  encoding them to {count:,} tokens and decoding 100,000 points: {ours:.2f} s, {ours / theirs:.2f}x")


def against_the_floor(model: Model) -> None:
    device, mesh = model.network.device, knot(100_000)
    matrix = torch.ones(2048, 2048, device=device)
    with fast_precision(device):
        rate = 2 * 2048**3 / seconds(lambda: (matrix @ matrix)[0, 0].item())
    print(f"Large matrix products run at {rate / 1e9:,.0f} GFLOP/s")
    for count in (1024, 4096, 16_384):
        tokens = model.encode(mesh, tokens=count)
        calls: dict[str, Callable[[], object]] = {
            "encode": partial(model.encode, mesh, tokens=count),
            "decode 100,000": partial(model.decode, tokens),
            "decode 1,000,000": partial(model.decode, tokens, points=1_000_000),
        }
        for name, call in calls.items():
            with FlopCounterMode(display=False) as counter:
                call()
            work = counter.get_total_flops()
            print(
                f"  {count:,} tokens, {name}: {seconds(call):.3f} s; {work / 1e9:.0f} GFLOP, floor {work / rate:.3f} s"
            )


def from_cold(model: Model, folder: Path) -> None:
    write_ply(folder / "cold.ply", mesh := knot(10_000))
    job = "import shape_tokens, sys; m = shape_tokens.load(device=sys.argv[1]); m.decode(m.encode(sys.argv[2]))"
    cold = seconds(partial(run, sys.executable, "-c", job, model.device, folder / "cold.ply"))
    print(f"Importing torch: {seconds(partial(run, sys.executable, '-c', 'import torch')):.2f} s")
    print(f"  a first reconstruction in a new process: {cold:.2f} s")
    print(f"  a warm one: {seconds(partial(reconstruct, model, mesh)):.2f} s")
    print(f"  --help: {seconds(partial(run, *COMMAND, '--help')):.2f} s")


@contextmanager
def served(folder: Path, device: str) -> Iterator[Any]:
    from shape_tokens.client import Client  # --library-only needs no pyzmq

    file = folder / "connection.json"
    flags = ["--connection-file", str(file), "--device", device, "--parent", str(os.getpid())]
    with subprocess.Popen([*COMMAND, "serve", *flags], stderr=subprocess.DEVNULL) as server:
        try:
            while not file.exists() and server.poll() is None:
                time.sleep(0.05)
            with Client(file) as client:
                yield client
        finally:
            server.terminate()


def through_interfaces(model: Model, folder: Path) -> None:
    knots = {triangles: knot(triangles) for triangles in (500, 100_000, 5_000_000)}
    for triangles, mesh in knots.items():
        write_ply(folder / f"{triangles}.ply", mesh)
    tokens, other = model.encode(knots[100_000]), model.encode(knots[500])
    tokens.save(stored := folder / "knot.tokens")

    jobs: dict[str, tuple[Callable[[Any], object], list[Any]]] = {}
    for triangles, mesh in knots.items():
        jobs[f"Encode {triangles:,} triangles"] = (
            partial(lambda mesh, backend: backend.encode(mesh), mesh),
            ["encode", folder / f"{triangles}.ply"],
        )
    for points in (2000, 100_000, 1_000_000, 10_000_000):
        jobs[f"Decode {points:,} points"] = (
            partial(lambda points, backend: backend.decode(tokens, points=points), points),
            ["decode", stored, "--points", points],
        )
    for option in ("even", "likelihood", "uvw"):
        jobs[f"Decode 100,000, `{option}`"] = (
            partial(lambda option, backend: backend.decode(tokens, **{option: True}), option),
            ["decode", stored, f"--{option}"],
        )
    jobs["Mesh, 100,000 vertices"] = lambda backend: backend.mesh(tokens), ["decode", stored, "--mesh"]
    jobs["Morph, 100,000 points"] = (
        lambda backend: backend.morph([tokens, other]),
        ["morph", folder / "100000.ply", folder / "500.ply", "--frames", 9],
    )

    python = [measured(partial(call, model)) for call, _ in jobs.values()]
    with served(folder, model.device) as client:
        server = [f"{seconds(partial(call, client), 2):.2f} s" for call, _ in jobs.values()]
    print("\n| Job | Python | Server | Command line, from cold |\n|---|---|---|---|")
    for row, (name, (_, flags)) in enumerate(jobs.items()):
        command = seconds(partial(run, *COMMAND, *flags, "-o", folder / "out", "--device", model.device), 1)
        print(f"| {name} | {python[row]} | {server[row]} | {command:.2f} s |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--library-only", action="store_true", help="stop before the interfaces")
    arguments = parser.parse_args()
    model = shape_tokens.load(device=arguments.device)
    print(f"On {model.device}, with torch {torch.__version__} and {torch.get_num_threads()} threads")
    if find_spec("pymeshlab"):
        against_poisson(model)
    else:
        print("Poisson is left out: it needs the `benchmark` extra")
    against_the_floor(model)
    if not arguments.library_only:
        with tempfile.TemporaryDirectory() as folder:
            from_cold(model, Path(folder))
            through_interfaces(model, Path(folder))


if __name__ == "__main__":
    main()
