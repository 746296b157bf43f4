"""The scene changes while a job runs."""

import bpy
import pytest
from checks import (
    add,
    assert_covers,
    exported_triangles,
    is_stale,
    job,
    paused_job,
    reconstruct,
    select,
    world_points,
)
from harness import addon

from shape_tokens import ShapeTokensError

finish = addon.tasks.finish


def test_cancelling_leaves_no_trace():
    suzanne = add()
    paused_job(suzanne, points=5_000_000).close()
    assert list(bpy.data.objects) == [suzanne] and "shape_tokens" not in suzanne
    assert len(reconstruct().data.vertices) == 2000


def test_progress_rises_through_all_the_objects():
    done = [step.done for step in job(add(), add())]
    assert done == sorted(done) and done[-1] == 1 and any(0.5 <= share < 1 for share in done)


def test_a_deleted_object_is_skipped():
    doomed, kept = add("cube"), add()
    task = paused_job(doomed, kept)
    bpy.data.objects.remove(doomed)
    assert finish(task).warnings == ["skipped Cube: it is no longer in the scene"]
    assert sorted(bpy.data.objects.keys()) == ["Suzanne", "Suzanne Points"]


def test_a_renamed_and_moved_object_gets_its_result():
    suzanne = add()
    task = paused_job(suzanne)
    suzanne.name, suzanne.location = "Renamed", (5, 0, 0)
    impostor = add(location=(-5, 0, 0))
    finish(task)
    cloud = bpy.context.object
    assert "shape_tokens" in select(suzanne) and "shape_tokens" not in impostor
    assert_covers(world_points(cloud), exported_triangles())


def test_an_object_edited_meanwhile_is_stale_at_once():
    suzanne = add()
    task = paused_job(suzanne)
    suzanne.data.vertices[0].co.x += 1
    finish(task)
    assert is_stale(suzanne)


def test_undo():
    add()
    bpy.ops.ed.undo_push()
    add("cube")
    bpy.ops.ed.undo_push()
    task = paused_job(*bpy.data.objects)
    bpy.ops.ed.undo()
    assert finish(task).message == "Reconstructed 1 object, 2,000 points"
    assert sorted(bpy.data.objects.keys()) == ["Suzanne", "Suzanne Points"]


def test_another_file_is_left_alone(tmp_path):
    path = str(tmp_path / "same names.blend")
    add()
    bpy.ops.wm.save_as_mainfile(filepath=path)
    task = paused_job(bpy.context.object)
    bpy.ops.wm.open_mainfile(filepath=path)
    with pytest.raises(ShapeTokensError, match="no longer in the scene"):
        finish(task)
    (suzanne,) = bpy.data.objects
    assert "shape_tokens" not in suzanne
