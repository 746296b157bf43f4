"""Tokens in .blend and .tokens files, and clouds in PLY files."""

import bpy
import numpy as np
import pytest
from checks import (
    add,
    assert_covers,
    columns,
    exported_triangles,
    is_stale,
    ops,
    read_ply,
    reconstruct,
    select,
    stored_tokens,
    world_normals,
    world_points,
)
from harness import addon
from mathutils import Matrix

from shape_tokens import Tokens
from shape_tokens.files import read_shape


def test_tokens_survive_duplicate_save_reload_and_append(tmp_path):
    path = str(tmp_path / "场景.blend")
    suzanne = add()
    ops.encode(tokens=256)
    tokens = stored_tokens(suzanne)
    bpy.ops.object.duplicate()
    bpy.ops.wm.save_as_mainfile(filepath=path)
    bpy.ops.wm.open_mainfile(filepath=path)
    assert [(stored_tokens(obj), is_stale(obj)) for obj in bpy.data.objects] == [(tokens, False)] * 2

    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.wm.append(directory=f"{path}/Object", filename="Suzanne.001")
    (appended,) = bpy.data.objects
    assert stored_tokens(appended) == tokens and not is_stale(appended)


def test_tokens_decode_after_the_mesh_is_gone():
    suzanne = add()
    triangles = exported_triangles()
    sparse = reconstruct(points=10)
    select(suzanne).data.clear_geometry()
    assert_covers(world_points(reconstruct()), triangles)
    bpy.data.objects.remove(suzanne)
    select(sparse)
    assert_covers(world_points(reconstruct()), triangles)


def test_token_files_go_out_and_come_back(tmp_path):
    path = tmp_path / "обезьяна.tokens"
    suzanne = add()
    triangles = exported_triangles()
    ops.encode(tokens=256)
    ops.export_tokens(filepath=str(path))
    assert len(Tokens.load(path)) == 256

    suzanne.data.vertices[0].co.x += 1
    with pytest.raises(RuntimeError, match="stale"):
        ops.export_tokens(filepath=str(path))

    (tmp_path / "cut.tokens").write_bytes(path.read_bytes()[:100])
    with pytest.raises(RuntimeError, match="truncated"):
        ops.import_tokens(filepath=str(tmp_path / "cut.tokens"))
    ops.import_tokens(filepath=str(path), files=[{"name": "cut.tokens"}, {"name": path.name}])
    assert [obj.name for obj in bpy.context.selected_objects] == ["обезьяна"]
    assert_covers(world_points(reconstruct()), triangles)


@pytest.mark.parametrize("up", ["y", "z"])
def test_a_token_file_stands_upright_and_keeps_its_up_axis(up, tmp_path):
    cone = add("cone", depth=4)
    triangles = exported_triangles()
    if up == "y":  # as the OBJ importer leaves it
        cone.data.transform(Matrix.Rotation(-np.pi / 2, 4, "X"))
        cone.rotation_euler = (np.pi / 2, 0, 0)
    ops.encode(tokens=256)
    ops.export_tokens(filepath=str(tmp_path / "first.tokens"))
    assert Tokens.load(tmp_path / "first.tokens").up == up

    ops.import_tokens(filepath=str(tmp_path / "first.tokens"))
    assert_covers(world_points(reconstruct()), triangles)
    ops.export_tokens(filepath=str(tmp_path / "second.tokens"))
    assert (tmp_path / "second.tokens").read_bytes() == (tmp_path / "first.tokens").read_bytes()
    ops.export_ply(filepath=str(tmp_path / "world.ply"))
    assert read_shape(tmp_path / "world.ply").up == "z"


def blenders_exporter(filepath):
    bpy.ops.wm.ply_export(filepath=filepath, export_selected_objects=True, export_normals=bpy.app.version >= (4, 5))


@pytest.mark.parametrize("export", [ops.export_ply, blenders_exporter])
@pytest.mark.parametrize("scale", [(1, 1, 1), (-1, 2, 3)])
def test_ply_holds_world_space_points_and_normals(export, scale, tmp_path):
    add()
    cloud = reconstruct()
    cloud.location, cloud.rotation_euler, cloud.scale = (1, 2, 3), (0.4, 0.5, 0.6), scale
    addon.scene.nodes.set_input(cloud.modifiers[0], "Normal Length", 0.1)
    export(filepath=str(tmp_path / "wölkchen.ply"))
    table = read_ply(tmp_path / "wölkchen.ply")
    assert np.allclose(columns(table, "x", "y", "z"), world_points(cloud), atol=1e-5)
    assert np.allclose(columns(table, "nx", "ny", "nz"), world_normals(cloud), atol=1e-3)


def test_attributes_of_any_name_reach_the_ply_file(tmp_path):
    add()
    cloud = reconstruct(points=3)
    cloud.data.attributes.new("weight", "FLOAT", "POINT").data.foreach_set("value", [1, 2, 3])
    ops.export_ply(filepath=str(tmp_path / "cloud.ply"))
    assert read_ply(tmp_path / "cloud.ply")["weight"].tolist() == [1, 2, 3]
