"""Point tables as scanners and spreadsheets save them."""

import numpy as np
import pytest

from shape_tokens import ShapeTokensError
from shape_tokens.files import read_shape

RNG = np.random.default_rng(0)
POINTS = RNG.normal(size=(20, 3)).round(3) + np.array([4_500_000, 0, 0])
NORMALS = (lambda n: n / np.linalg.norm(n, axis=1, keepdims=True))(RNG.normal(size=(20, 3)))
COLORS = RNG.integers(0, 256, (20, 3))
PARTS = {
    "p": POINTS,
    "n": NORMALS,
    "c": COLORS,
    "f": COLORS / 255,
    "a": np.full((20, 1), 255),
    "i": RNG.integers(0, 200, (20, 1)),
    "#": np.arange(1, 41, 2)[:, None],
    "t": np.full((20, 1), "wall"),
    "z": POINTS[:, ::-1],
}


def table(parts, delimiter=" ", form="{}", mark="."):
    cells = ([cell for part in parts for cell in PARTS[part][row]] for row in range(20))
    return "".join(delimiter.join(form.format(cell).replace(".", mark) for cell in row) + "\n" for row in cells)


TABLES = {
    "spaces": ("p", table("p")),
    "aligned": ("pn", table("pn", form="{:>26}")),
    "commas": ("pn", table("pn", ",")),
    "commas and spaces": ("pn", table("pn", ", ")),
    "tabs": ("pc", table("pc", "\t")),
    "semicolons and decimal commas": ("pn", "X;Y;Z;Nx;Ny;Nz\n" + table("pn", ";", mark=",")),
    "spaces and decimal commas": ("pn", table("pn", mark=",")),
    "quoted decimal commas": ("p", table("p", ",", '"{}"', ",")),
    "Excel": ("p", "\ufeffsep=;\r\nx (m);y (m);z (m);\r\n" + table("p", ";").replace("\n", ";\r\n") + ";;;\r\n"),
    "titles": ("p", "Scan 1 of 3 in hall 7\n\nx y z\n" + table("p") + "# the end\n"),
    "CloudCompare": ("pnc", "//X,Y,Z,R,G,B,Nx,Ny,Nz\n20\n" + table("pcn", ",")),
    "PTS": ("pc", "20\n" + table("pic")),
    "colours before normals": ("pnc", table("pcn")),
    "colours in 0..1": ("pnc", table("pnf")),
    "alpha": ("pc", table("pca")),
    "intensity": ("p", table("pi")),
    "numbered and labelled": ("p", table("#pt", ",")),
    "columns in another order": ("p", "name,id,Z,Y,X\n" + table("t#z", ",")),
    "pandas": ("p", ",0,1,2\n" + table("#p", ",")),
    "R": ("p", '"x","y","z"\n' + table("#p", ",")),
    "rays that missed": ("pn", "nan nan nan 0 0 0\n" + table("pn")),
    "Unicode minus": ("p", table("p").replace("-", "\N{MINUS SIGN}")),
}


def assert_holds(cloud, parts):
    np.testing.assert_array_equal(cloud.points, POINTS)
    assert (cloud.normals is not None, "color" in cloud.attributes) == ("n" in parts, "c" in parts)
    if "n" in parts:
        np.testing.assert_allclose(cloud.normals, NORMALS, atol=1e-6)
    if "c" in parts:
        np.testing.assert_allclose(cloud.attributes["color"], COLORS / 255, atol=1e-6)


@pytest.mark.parametrize("name", TABLES)
def test_tables(tmp_path, name):
    parts, text = TABLES[name]
    (tmp_path / "scan.CSV").write_bytes(text.encode())
    assert_holds(read_shape(tmp_path / "scan.CSV"), parts)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (",1.5,2.5,0,0,1\n" + table("pn", ","), "row ',1.5,2.5"),
        ("#DIV/0!,1.5,2.5\n" + table("p", ","), "row '#DIV/0!"),
        (table("p") + "1.5 2.5\n" + table("p"), "row '1.5 2.5'"),
        ("1,234;0.5;0.5\n" + table("p", ";"), "one decimal mark"),
        ("x,y,z\n" + table("p", ",", mark=","), "names 3 columns"),
        ("x,y\n1,2\n3,4\n", "x, y and z"),
        ("\n\n", "x, y and z"),
    ],
    ids=lambda value: value[:12],
)
def test_doubtful_tables_are_refused(tmp_path, text, cause):
    (tmp_path / "scan.xyz").write_text(text)
    with pytest.raises(ShapeTokensError, match=cause):
        read_shape(tmp_path / "scan.xyz")


@pytest.mark.parametrize("parts", ["p", "pn", "pc", "pnc"])
def test_arrays(tmp_path, parts):
    np.save(tmp_path / "scan.npy", np.hstack([PARTS[part] for part in parts]))
    assert_holds(read_shape(tmp_path / "scan.npy"), parts)


@pytest.mark.parametrize("array", [np.array([{"a": "pickle"}]), np.zeros((3, 500)), np.zeros(9)])
def test_other_arrays_are_refused(tmp_path, array):
    np.save(tmp_path / "scan.npy", array)
    with pytest.raises(ShapeTokensError, match=r"Python objects|a row for each point"):
        read_shape(tmp_path / "scan.npy")
