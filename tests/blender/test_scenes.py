"""What real scenes hold."""

import bmesh
import bpy
import numpy as np
import pytest
from checks import (
    add,
    add_mesh,
    assert_covers,
    exported_triangles,
    is_stale,
    ops,
    reconstruct,
    select,
    world_normals,
    world_points,
)
from harness import addon


def modifiers():
    suzanne = add()
    suzanne.modifiers.new("", "SUBSURF")
    suzanne.modifiers.new("", "ARRAY")


def shape_key():
    cube = add("cube")
    cube.shape_key_add()
    key = cube.shape_key_add()
    key.data[0].co *= 2
    key.value = 0.7


def armature():
    bpy.ops.object.armature_add()
    rig = bpy.context.object
    suzanne = add()
    suzanne.parent = suzanne.modifiers.new("", "ARMATURE").object = rig
    suzanne.vertex_groups.new(name="Bone").add([v.index for v in suzanne.data.vertices if v.co.x > 0.8], 1, "ADD")
    rig.pose.bones[0].location.x = 0.7


def curve():
    bpy.ops.curve.primitive_bezier_circle_add()
    bpy.context.object.data.bevel_depth = 0.3


def text():
    bpy.ops.object.text_add()
    bpy.context.object.data.body, bpy.context.object.data.extrude = "L", 0.2


def metaballs():
    bpy.ops.object.metaball_add()
    first = bpy.context.object
    bpy.ops.object.metaball_add(location=(2.5, 0, 0))
    select(first, bpy.context.object)


def node_instances():
    plane = add("plane")
    graph = addon.scene.nodes.GeometryGraph("Scatter")
    cubes = graph("GeometryNodeInstanceOnPoints", {0: graph.geometry, "Instance": graph("GeometryNodeMeshCube")})
    plane.modifiers.new("", "NODES").node_group = graph.finish(cubes)


def collection_instance():
    collection = bpy.data.collections.new("Kit")
    for part in add("cube", location=(3, 0, 0)), add("cone"):
        collection.objects.link(part)
        bpy.context.scene.collection.objects.unlink(part)
    bpy.ops.object.collection_instance_add(collection="Kit", location=(0, 5, 0), rotation=(1, 0, 0))


def sheared_by_a_parent():
    bpy.ops.object.empty_add(location=(1, 2, 3))
    parent = bpy.context.object
    parent.scale = (1, 3, 0.5)
    add(rotation=(0.5, 0.6, 0.7)).parent = parent


def stretched():
    add("cube", rotation=(1, 0, 0)).scale = (10, 1, 2)


def flattened():
    add("circle", fill_type="NGON").scale.z = 0


def millimetre_part():
    add(size=0.001)


def flat_plane():
    add("plane")


def non_ascii_name():
    add().name = "椅子 ü " * 9


SCENES = [modifiers, shape_key, armature, curve, text, metaballs, node_instances, collection_instance]
SCENES += [sheared_by_a_parent, stretched, flattened, millimetre_part, flat_plane, non_ascii_name]


@pytest.mark.parametrize("build", SCENES)
def test_the_result_lies_over_what_one_sees(build):
    build()
    source, triangles = bpy.context.object, exported_triangles()
    cloud = reconstruct()
    assert bpy.context.selected_objects == [cloud]
    assert_covers(world_points(cloud), triangles)

    if build is not metaballs:  # their surface is meshed anew wherever they stand
        root = source.parent or source
        root.location, root.rotation_euler = (1.1, -0.3, 0.7), (0.1, 0.2, 0.3)
        assert not is_stale(source)


@pytest.mark.parametrize("build", [curve, text, metaballs])
def test_what_blender_lists_twice_counts_once(build):
    build()
    (source,) = addon.scene.reading.read_sources(addon.scene.reading.selected_sources(bpy.context))
    shape = source.shape()
    assert len(np.unique(shape.vertices[shape.faces], axis=0)) == len(shape.faces) > 0


def test_any_metaball_stands_for_its_family():
    metaballs()
    triangles = exported_triangles()
    select(bpy.data.objects["Mball.001"])
    assert_covers(world_points(reconstruct()), triangles)


@pytest.mark.parametrize("combine", [False, True])
@pytest.mark.parametrize("scale", [(-1, 1, 1), (-1, -2, -3)])
def test_normals_point_out_of_a_mirrored_object(scale, combine):
    spheres = [add("uv_sphere", rotation=(1, 2, 3)) for _ in range(2)]
    for sphere in spheres:
        sphere.scale = scale
    select(*spheres)
    triangles = exported_triangles()
    cloud = reconstruct(combine=combine)
    assert_covers(world_points(cloud), triangles)
    assert np.mean((world_normals(cloud) * world_points(cloud)).sum(1) > 0) > 0.99


def test_edit_mode_shows_its_live_edits():
    cube = add("cube")
    bpy.ops.object.mode_set(mode="EDIT")
    edited = bmesh.from_edit_mesh(cube.data)
    bmesh.ops.scale(edited, vec=(1, 1, 3), verts=edited.verts)
    bmesh.update_edit_mesh(cube.data)
    cloud = reconstruct()
    select(cube)
    assert_covers(world_points(cloud), exported_triangles())
    assert not is_stale(cube)


def test_sculpt_mode_shows_its_multiresolution():
    cube = add("cube")
    cube.modifiers.new("Multires", "MULTIRES")
    for _ in range(2):
        bpy.ops.object.multires_subdivide(modifier="Multires")
    triangles = exported_triangles()
    bpy.ops.object.mode_set(mode="SCULPT")
    assert_covers(world_points(reconstruct()), triangles)


def test_linked_objects_keep_their_tokens_on_an_empty(tmp_path):
    library = str(tmp_path / "библиотека.blend")
    add(location=(0, 0, 4))
    triangles = exported_triangles()
    bpy.data.libraries.write(library, {bpy.context.object})
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.wm.link(directory=f"{library}/Object", filename="Suzanne", instance_object_data=False)
    linked = select(bpy.data.objects["Suzanne"])
    assert linked.library
    assert_covers(world_points(reconstruct()), triangles)

    select(linked)
    ops.encode(tokens=256)
    assert "shape_tokens" not in linked and not bpy.context.object.library
    assert_covers(world_points(reconstruct()), triangles)


def as_geometry_nodes_points(obj):
    graph = addon.scene.nodes.GeometryGraph("Points")
    obj.modifiers.new("", "NODES").node_group = graph.finish(graph("GeometryNodeMeshToPoints", {0: graph.geometry}))


def as_point_cloud_object(obj):
    if bpy.app.version < (4, 5):
        pytest.skip("point cloud objects are experimental before Blender 4.5")
    bpy.ops.object.convert(target="POINTCLOUD")


@pytest.mark.parametrize("convert", [lambda obj: None, as_geometry_nodes_points, as_point_cloud_object])
def test_bare_points(convert):
    add("ico_sphere", subdivisions=4)
    triangles = exported_triangles()
    directions = np.random.default_rng(0).normal(size=(4000, 3))
    convert(add_mesh(directions / np.linalg.norm(directions, axis=1, keepdims=True)))
    assert_covers(world_points(reconstruct()), triangles)


def test_an_edited_cloud_is_encoded_from_its_points_and_normals_once():
    add()
    cloud = reconstruct(points=6000)
    cloud.scale.z = 2
    (source,) = addon.scene.reading.read_sources([cloud])
    assert len(source.shape()) == 6000 and source.shape().normals is not None
    select(bpy.data.objects["Suzanne"]).scale.z = 2
    triangles = exported_triangles()
    select(cloud)
    assert_covers(world_points(reconstruct()), triangles)


@pytest.mark.parametrize("where", ["in the vertices", "in the location", "combined"])
def test_survey_coordinates_keep_their_detail(where):
    far = np.array([500_000, 5_400_000, 300])
    cube = add("cube", size=8)
    triangles = exported_triangles() + far
    if where == "in the vertices":
        for vertex in cube.data.vertices:
            vertex.co = np.array(vertex.co) + far
    else:
        cube.location = far
    if where == "combined":
        select(cube, add("cube", size=8, location=far))
    cloud = reconstruct(combine=True)
    points = world_points(cloud)
    assert_covers(points, triangles)
    assert len(np.unique(points[:, 1].round(3))) > 500  # 32-bit coordinates would leave 17 values
    assert not is_stale(cloud)
    assert_covers(world_points(reconstruct()), triangles)


def test_degenerate_faces_and_nan_vertices_are_passed_over():
    add("cube")
    triangles = exported_triangles()
    junk = [[0, 0, 0], [5, 0, 0], [9, 0, 0], [np.nan, 0, 0], [1, 1, 7], [np.inf, 1, 1]]
    broken = add_mesh([*triangles.reshape(-1, 3), *junk], np.arange(42).reshape(-1, 3).tolist())
    assert_covers(world_points(reconstruct()), triangles)
    assert not is_stale(broken)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: add_mesh([]), "no faces or points"),
        (lambda: add("circle"), "no faces or points"),
        (lambda: add_mesh([[0, 0, 0], [1, 0, 0], [2, 0, 0]], [[0, 1, 2]]), "no surface"),
        (lambda: add_mesh([[np.nan] * 3] * 3, [[0, 1, 2]]), "no surface"),
    ],
)
def test_an_object_without_a_shape_is_named_and_does_not_lose_the_others(build, message):
    useless = build()
    with pytest.raises(RuntimeError, match=f"{useless.name}: .*{message}"):
        reconstruct()
    select(useless, add())
    assert reconstruct().name == "Suzanne Points" and len(bpy.data.objects) == 3


def test_five_million_triangles():
    graph = addon.scene.nodes.GeometryGraph("Grid")
    grid = graph("GeometryNodeMeshGrid", {"Size X": 2, "Size Y": 2, "Vertices X": 1583, "Vertices Y": 1583})
    plane = add("plane")
    triangles = exported_triangles()
    plane.modifiers.new("", "NODES").node_group = graph.finish(grid)
    assert_covers(world_points(reconstruct()), triangles)


def test_instances_past_the_limit_are_refused():
    graph = addon.scene.nodes.GeometryGraph("Forest")
    grid = graph("GeometryNodeMeshGrid", {"Vertices X": 200, "Vertices Y": 200})
    forest = graph("GeometryNodeInstanceOnPoints", {0: graph("GeometryNodePoints", {"Count": 1000}), "Instance": grid})
    add("plane").modifiers.new("", "NODES").node_group = graph.finish(forest)
    with pytest.raises(RuntimeError, match="the limit is 50,000,000"):
        reconstruct()
