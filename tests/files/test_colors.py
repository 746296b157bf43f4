"""Whatever way a file colours a triangle, samples of it have that colour."""

import numpy as np
import pytest
import trimesh
from PIL import Image

from shape_tokens.files import read_shape
from shape_tokens.geometry.sampling import sample_surface

ORANGE = np.array([255, 128, 0])
CORNERS = [[0, 0, 0], [1, 0, 0], [0, 1, 0]]
VERTICES = "v 0 0 0\nv 1 0 0\nv 0 1 0\n"
UV = [[0.1, 0.7], [0.3, 0.7], [0.1, 0.9]]  # inside the texture's top left quarter
TEXTURE = Image.fromarray(np.pad(np.full((8, 8, 3), ORANGE, np.uint8), ((0, 8), (0, 8), (0, 0))))
TEXTURED_OBJ = f"mtllib my skin.mtl\n{VERTICES}vt .1 .7\nvt .3 .7\nvt .1 .9\nusemtl Material #2\nf 1/1 2/2 3/3\n"
PLY = "ply\nformat ascii 1.0\n{}element vertex 3\nproperty float x\nproperty float y\nproperty float z\n{}"
PLY += "element face 1\nproperty list uchar int vertex_indices\n{}end_header\n"
RGB = "property uchar red\nproperty uchar green\nproperty uchar blue\n"


def glb(uv=None, **material):
    visual = trimesh.visual.TextureVisuals(uv, trimesh.visual.material.PBRMaterial(**material))
    return trimesh.Trimesh(CORNERS, [[0, 1, 2]], visual=visual).export(file_type="glb")


def colored(color):
    return "".join(f"{x} {y} {z} {color}\n" for x, y, z in CORNERS)


FILES = {
    "vertices.obj": ("".join(f"v {row}\n" for row in colored("1 0.502 0").splitlines()) + "f 1 2 3", ""),
    "material.obj": (TEXTURED_OBJ, "newmtl other\nKd 0 0 1\nnewmtl Material #2\nKd 1 0.502 0\nmap_Kd gone.png"),
    "texture.obj": (TEXTURED_OBJ, "newmtl Material #2\nKd .8 .8 .8\nmap_Kd C:\\Users\\me\\skin.png"),
    "vertices.off": ("COFF\n3 1 0\n" + colored("255 128 0 255") + "3 0 1 2", ""),
    "vertices.ply": (PLY.format("", RGB, "") + colored("255 128 0") + "3 0 1 2", ""),
    "texture.ply": (
        PLY.format("comment TextureFile skin.png\n", "", "property list uchar float texcoord\n")
        + colored("")
        + "3 0 1 2 6 .1 .7 .3 .7 .1 .9",
        "",
    ),
    # glTF's factors and vertex colours are linear, where 55 is sRGB's 128.
    "vertices.glb": (trimesh.Trimesh(CORNERS, [[0, 1, 2]], vertex_colors=[255, 55, 0]).export(file_type="glb"), ""),
    "material.glb": (glb(baseColorFactor=[255, 55, 0, 255]), ""),
    "texture.glb": (glb(UV, baseColorTexture=TEXTURE), ""),
    "tinted.glb": (glb(UV, baseColorTexture=Image.new("L", (2, 2), 255), baseColorFactor=[255, 55, 0, 255]), ""),
}


@pytest.mark.parametrize("name", FILES)
def test_colours_reach_the_samples(tmp_path, name):
    shape, materials = FILES[name]
    (tmp_path / name).write_bytes(shape.encode() if isinstance(shape, str) else shape)
    (tmp_path / "my skin.mtl").write_text(materials)
    TEXTURE.save(tmp_path / "skin.png")
    colors = sample_surface(read_shape(tmp_path / name), 20).attributes["color"]
    np.testing.assert_allclose(colors * 255, np.tile(ORANGE, (20, 1)), atol=1)


def test_a_shape_cannot_read_pictures_outside_its_folder(tmp_path):
    TEXTURE.save(tmp_path / "private.png")
    (tmp_path / "download").mkdir()
    (tmp_path / "download" / "a.obj").write_text(TEXTURED_OBJ)
    (tmp_path / "download" / "my skin.mtl").write_text("newmtl Material #2\nmap_Kd ../private.png")
    assert read_shape(tmp_path / "download" / "a.obj").paint is None
