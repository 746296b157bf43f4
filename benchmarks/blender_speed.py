"""Time the Reconstruct operator of a built zip in bpy, on a warm backend, beside the library doing the same job."""

import argparse
import os
import sys
import tempfile
import time
from functools import partial
from itertools import pairwise
from typing import Any

from speed import knot
from timing import seconds

import shape_tokens
from shape_tokens import Mesh
from shape_tokens.operations import Model


def in_the_library(model: Model, mesh: Mesh) -> None:
    model.compare(model.decode(model.encode(mesh)), mesh)


def longest_pause(addon: Any, source: Any) -> float:
    """A window redraws between the steps of a task, so the longest step is the longest that it stands still."""
    reading = addon.scene.reading.read_sources([source], colors=True)
    recipe = addon.jobs.Recipe()
    times = [time.perf_counter()]
    for _ in addon.jobs.reconstruct(addon.preferences.backend(), reading, False, {}, recipe, True):
        times.append(time.perf_counter())
        time.sleep(0.005)
        times.append(time.perf_counter())
    return max(end - start for start, end in list(pairwise([*times, time.perf_counter()]))[::2])


def main(archive: str) -> None:
    import bpy  # it reads BLENDER_USER_RESOURCES as it loads

    bpy.ops.extensions.package_install_files(filepath=archive, repo="user_default", enable_on_install=True)
    addon, model = sys.modules["bl_ext.user_default.shape_tokens"], shape_tokens.load()

    def fresh(data: Any) -> Any:
        bpy.ops.object.select_all(action="DESELECT")
        bpy.context.scene.collection.objects.link(source := bpy.data.objects.new("Knot", data))
        bpy.context.view_layer.update()
        source.select_set(True)
        return source

    def operator(data: Any) -> None:
        fresh(data)
        bpy.ops.shape_tokens.reconstruct()

    table = ["| Triangles | Library | Operator | Longest pause |", "|---|---|---|---|"]
    for triangles in (500, 100_000, 5_000_000):
        mesh, data = knot(triangles), bpy.data.meshes.new("Knot")
        data.from_pydata(mesh.vertices.tolist(), [], mesh.faces.tolist())
        times = seconds(partial(in_the_library, model, mesh)), seconds(partial(operator, data), 4)
        pause = longest_pause(addon, fresh(data))
        table.append(f"| {triangles:,} | {times[0]:.2f} s | {times[1]:.2f} s | {1000 * pause:,.0f} ms |")
    print(*table, sep="\n", flush=True)
    addon.preferences.close_backend()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zip", help="from tools/build_extension.py")
    with tempfile.TemporaryDirectory() as os.environ["BLENDER_USER_RESOURCES"]:
        main(parser.parse_args().zip)
    os._exit(0)  # some versions of bpy hang while Python tears them down
