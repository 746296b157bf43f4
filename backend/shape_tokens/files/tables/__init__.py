"""Point clouds stored as a table: delimited text, an elevation raster or a NumPy array.

A table is read rightly or refused. `columns` is the user's word on what it holds, and settles any doubt.
"""

import logging
import re
from pathlib import Path

import numpy as np

from ...errors import ShapeTokensError
from ...geometry.shapes import Cloud
from ...wording import counted
from ..colors import color_attribute
from ..geographic import looks_like_degrees, to_metres
from ..text import to_lines
from .delimited import SAMPLE_ROWS, DelimitedText
from .guessing import guess_layout
from .headings import layout_from_header
from .layout import ASK, Layout, parse_columns
from .raster import is_raster, read_raster

MAX_COLUMNS = 64  # of an array
# What survey and GIS programs write for a missing height. So is anything near the largest float.
NINES = [nines + decimals for nines in (999, 9999, 99999, 999999) for decimals in (0, 0.9, 0.99, 0.999)]
NO_DATA, HUGE = [*np.negative(NINES), -999.25, -32767, -32768, 9999, 99999, 32767, 65535], 1e30
SHAPE_FILE = re.compile(r"(?i)[^,;|\s]+\.(obj|ply|stl|off|glb|gltf|fbx|blend|npy|pcd|ptx|la[sz]|e57|tokens)\b")
LEAST_SUMMED = 8  # among fewer points, one may be the others' sum by chance

log = logging.getLogger(__name__)


def read_npy(path: Path, columns: str | None = None) -> Cloud:
    with path.open("rb") as file:
        if file.read(6) != b"\x93NUMPY":
            raise ShapeTokensError("it is not a NumPy array file")
    stored = np.load(path, mmap_mode="r", allow_pickle=False)  # mapped, so a false header takes no memory
    if stored.ndim != 2 or not 3 <= stored.shape[1] <= MAX_COLUMNS or stored.dtype.kind not in "iuf":
        raise ShapeTokensError(f"it must be numbers with a row for each point, not {list(stored.shape)} {stored.dtype}")
    table = np.array(stored, np.float64)
    layout = parse_columns(columns, [], table.shape[1]) if columns else guess_layout(table)
    return _cloud(table[:, layout.columns], layout, path)


def read_table(path: Path, columns: str | None = None) -> Cloud:
    lines = to_lines(path.read_bytes())
    if is_raster(lines):
        return read_raster(lines, path)
    text = DelimitedText(lines)
    if columns:
        layout = parse_columns(columns, text.headings(), text.width)
    elif _lists_files(text.rows[:SAMPLE_ROWS]):
        raise ShapeTokensError(f"it is an index of files, not a shape. If its rows are points, {ASK} _,x,y,z")
    elif named := layout_from_header(text):
        layout = named
    else:
        table = text.numbers(text.measured_columns())
        layout = guess_layout(table, "pts" if text.counted else path.suffix.lower()[1:])
        return _cloud(table[:, layout.columns], layout, path)
    return _cloud(text.numbers(layout.columns), layout, path)


def _cloud(table: np.ndarray, layout: Layout, path: Path) -> Cloud:
    """`table` holds the layout's columns, in its order."""
    table = table[: len(table) - next((count for count in (2, 1) if _ends_in_totals(table[:, :3], count)), 0)]
    if (missing := _no_data(table[:, :3])).any():
        log.info("%s: left out %s whose value stands for no data", path, counted(missing.sum(), "point"))
        table = table[~missing]
    points = table[:, :3] * layout.scale
    if layout.geographic:
        points = to_metres(points, path)
    elif not layout.stated and (looks_like_degrees(points) or looks_like_degrees(points[:, [1, 0, 2]])):
        raise ShapeTokensError(
            f"its first two coordinates look like degrees, as in {points[0].tolist()}, and its heights do not: "
            f"{ASK} lon,lat,z or lat,lon,z, or x,y,z if they are lengths"
        )
    normals = np.nan_to_num(table[:, 3:6]) if layout.normal else None
    return Cloud(points, normals, color_attribute(table[:, -3:]) if layout.color else {})


def _lists_files(rows: list[str]) -> bool:
    names = {found[0] for row in rows if (found := SHAPE_FILE.search(row[:1000]))}
    return len(names) == len(rows)


def _ends_in_totals(points: np.ndarray, count: int) -> bool:
    """Whether the last `count` rows are the others' sum or mean, as a spreadsheet adds them without a label."""
    rest = points[:-count][np.isfinite(points[:-count]).all(1)]
    if len(rest) < LEAST_SUMMED or not (rounding := 1e-4 * np.ptp(rest, axis=0).max()):
        return False
    return all(
        np.allclose(row, rest.sum(0), 1e-5, rounding * len(rest) ** 0.5) or np.allclose(row, rest.mean(0), 0, rounding)
        for row in points[-count:]
    )


def _no_data(points: np.ndarray) -> np.ndarray:
    """Which points have a stand-in for a missing value. -9999 is a real coordinate if others come near it."""
    missing = np.zeros(len(points), bool)
    for values in points.T:
        marked = np.isin(values.astype(np.float32), np.array(NO_DATA, np.float32)) | (np.abs(values) > HUGE)
        if marked.any() and len(real := values[~marked & np.isfinite(values)]):
            margin = 0.1 * np.ptp(real)
            missing |= marked & ((values < real.min() - margin) | (values > real.max() + margin))
    return missing
