"""Import Scan, through a real backend."""

import bpy
import numpy as np
import pytest
from checks import add, add_mesh, columns, ops, read_ply, reconstruct, select, world_normals, world_points
from harness import ROOT
from pictures import render

SCANS = ROOT.parent / "shared/scans"
UTM = np.array([512_345.678, 5_412_345.678, 312.345])


def wall(count=3000):
    """Points in the XZ plane, and colours from 0 to 255: red on the left and blue on the right."""
    points = np.random.default_rng(0).uniform(-1, 1, (count, 3)) * (1, 0, 1)
    return points, np.where(points[:, :1] < 0, [255, 0, 0], [0, 0, 255])


def write_table(path, points, colors, header="x,y,z,red,green,blue"):
    np.savetxt(path, np.c_[points, colors], ["%.4f"] * 3 + ["%d"] * 3, ",", header=header, comments="")
    return path


def imported(path, **options):
    assert ops.import_scan(filepath=str(path), **options) == {"FINISHED"}
    return bpy.context.object


def assert_renders_red_and_blue(tmp_path):
    picture = render(tmp_path / "scan.png")[24:40]
    (left_red, _, left_blue), (right_red, _, right_blue) = (picture[:, x : x + 8, :3].mean((0, 1)) for x in (20, 36))
    assert left_red > 2 * left_blue and right_blue > 2 * right_red


def test_a_survey_scan_shows_its_colors_and_keeps_its_coordinates(tmp_path):
    points, colors = wall()
    scan = imported(write_table(tmp_path / "mur été.csv", points + UTM.round(), colors))
    assert scan.name == "mur été" and np.allclose(world_points(scan), points, atol=1e-4)
    views = [area.spaces.active for area in bpy.context.screen.areas if area.type == "VIEW_3D"]
    assert {view.shading.type for view in views} == {"MATERIAL"}
    assert_renders_red_and_blue(tmp_path)

    select(scan)
    ops.export_ply(filepath=str(tmp_path / "back.ply"))
    table = read_ply(tmp_path / "back.ply")
    assert np.abs(columns(table, "x", "y", "z") - UTM.round() - points).max() < 1e-4
    assert (columns(table, "red", "green", "blue") == colors).all()
    reconstruct()
    ops.export_ply(filepath=str(tmp_path / "result.ply"))
    assert np.abs(read_ply(tmp_path / "result.ply")["y"] - UTM.round()[1]).max() < 0.01


def test_tiles_fit_together_and_other_scans_stay_where_they_are(tmp_path):
    points, colors = wall(100)
    places = {"west.csv": UTM, "east.csv": UTM + np.array([700.25, 0, 0]), "local.csv": 0, "abroad.csv": -UTM}
    for name, place in places.items():
        write_table(tmp_path / name, points + place, colors)
    imported(tmp_path / "west.csv", files=[{"name": name} for name in places])
    west, east, local = (world_points(bpy.data.objects[name]) for name in ("west", "east", "local"))
    assert np.allclose(east - west, (700.25, 0, 0), atol=1e-3) and np.allclose(local, points, atol=1e-4)

    for name in ("east", "abroad"):
        select(bpy.data.objects[name])
        ops.export_ply(filepath=str(tmp_path / "back.ply"))
        back = columns(read_ply(tmp_path / "back.ply"), "x", "y", "z")
        assert np.abs(back - places[f"{name}.csv"] - points).max() < 1e-3


def test_a_textured_mesh_brings_its_texture(tmp_path):
    (tmp_path / "maps").mkdir()
    image = bpy.data.images.new("Wall", 8, 1)
    image.pixels = [1, 0, 0, 1] * 4 + [0, 0, 1, 1] * 4
    image.save(filepath=str(tmp_path / "maps/old wall.png"))
    (tmp_path / "wall.mtl").write_text("newmtl stone\nmap_Kd maps/old wall.png\n")
    corners = "v -1 0 -1\nv 1 0 -1\nv 1 0 1\nv -1 0 1\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\n"
    (tmp_path / "wall.obj").write_text(f"mtllib wall.mtl\n{corners}usemtl stone\nf 1/1 2/2 3/3 4/4\n")
    wall = imported(tmp_path / "wall.obj")
    wall.rotation_euler = (0, 0, 0)  # whichever axis the format has up
    assert_renders_red_and_blue(tmp_path)


def test_a_file_that_cannot_be_read_is_named_and_does_not_lose_the_others(tmp_path, capfd):
    points, colors = wall(100)
    write_table(tmp_path / "odd.csv", points, colors, header="a,b,c,d,e,f")
    (tmp_path / "cut.laz").write_bytes(b"LASF")
    for name in ("odd.csv", "cut.laz", "absent.e57"):
        with pytest.raises(RuntimeError, match=f"Cannot read .*{name}"):
            imported(tmp_path / name)
    assert not bpy.data.objects
    add()
    bpy.ops.object.mode_set(mode="EDIT")
    scan = imported(tmp_path / "odd.csv", files=[{"name": "cut.laz"}, {"name": "odd.csv"}], columns="y,x,z,r,g,b")
    assert np.allclose(world_points(scan), points[:, [1, 0, 2]], atol=1e-4)
    assert "cannot read cut.laz" in capfd.readouterr().out


@pytest.mark.skipif(not SCANS.exists(), reason="needs the real scans")
@pytest.mark.parametrize("name", ["bunnyInt32.e57", "samp12-utm.pcd", "train-1000.ply"])
def test_real_scans(name):
    scan = imported(SCANS / name)
    assert len(scan.data.vertices) > 100 and np.abs(np.median(world_points(scan), 0)).max() < 1000


def test_one_press_makes_a_scan_a_watertight_textured_mesh(tmp_path, capfd):
    points = np.random.default_rng(0).normal(size=(12_000, 3))
    points = (points := points / np.linalg.norm(points, axis=1, keepdims=True))[points[:, 2] > -0.8]  # an unseen base
    imported(write_table(tmp_path / "ball.csv", points, np.where(points[:, :1] < 0, [255, 0, 0], [0, 0, 255])))
    mesh = (solid := reconstruct(solid=True, faces=1000)).data
    assert "triangles, volume 4." in capfd.readouterr().out
    assert 800 < len(mesh.polygons) < 1100 and 2 * len(mesh.edges) == len(mesh.loops)
    assert all(face.use_smooth for face in mesh.polygons) and "invented" in mesh.attributes
    (image,) = (node.image for node in mesh.materials[0].node_tree.nodes if node.type == "TEX_IMAGE")
    assert image.packed_file and len(mesh.uv_layers) == 1
    bpy.data.objects.remove(bpy.data.objects["ball"])
    assert_renders_red_and_blue(tmp_path)

    select(solid)
    assert not reconstruct(faces=500, texture=False).data.uv_layers


def test_creases_are_shaded_sharply_and_a_plain_color_gets_no_texture():
    add("cube").data.materials.append(bpy.data.materials.new("Plain"))
    mesh = reconstruct(faces=300).data
    assert np.abs([it.vector for it in mesh.corner_normals]).max(1).mean() > 0.98 and not mesh.uv_layers


def test_outliers_are_reported_and_can_be_shown(tmp_path, capfd):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(8000, 3))
    points = np.r_[points / np.linalg.norm(points, axis=1, keepdims=True), rng.uniform(-1.5, 1.5, (400, 3))]
    imported(write_table(tmp_path / "ball.csv", points, 0 * points)).location = (5, 0, 0)
    assert reconstruct(outliers=True).name == "ball Points"
    assert "% of ball as outliers" in capfd.readouterr().out
    bpy.context.view_layer.update()
    radii = np.linalg.norm(world_points(bpy.data.objects["ball Outliers"]) - (5, 0, 0), axis=1)
    assert 300 < len(radii) < 450 and np.mean(np.abs(radii - 1) > 0.01) > 0.9

    reconstruct(outliers=True)  # of the result, which has none
    assert "outliers" not in capfd.readouterr().out and len(bpy.data.objects) == 4


@pytest.mark.parametrize("side", [-1, 1])
def test_a_scan_faces_its_scanner_after_its_rotation_is_applied(side):
    points = wall()[0]
    scan = add_mesh(points)
    scan.data.attributes.new("viewpoint", "FLOAT_VECTOR", "POINT").data.foreach_set(
        "vector", [0, side, 0] * len(points)
    )
    select(scan)
    bpy.context.view_layer.update()
    scan.rotation_euler.z = np.pi / 2
    bpy.ops.object.transform_apply()
    bpy.context.view_layer.update()
    assert (side * world_normals(reconstruct())[:, 0] < 0).mean() > 0.95
