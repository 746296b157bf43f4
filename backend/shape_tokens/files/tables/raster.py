"""An Esri ASCII grid of heights, as a point at the centre of each cell."""

from itertools import takewhile
from pathlib import Path

import numpy as np

from ...errors import ShapeTokensError
from ...geometry.shapes import Cloud
from ...wording import counted
from ..dependencies import depend_on
from ..geographic import to_metres

KEYS = ("ncols", "nrows", "xllcorner", "yllcorner", "xllcenter", "yllcenter", "cellsize", "dx", "dy", "nodata_value")
DEFAULT_NO_DATA = -9999
WIDEST_CELL_DEGREES = 0.01  # about a kilometre. In metres, no terrain is mapped that finely.


def is_raster(lines: list[str]) -> bool:
    return {"ncols", "nrows"} <= {key.lower() for line in lines[: 2 * len(KEYS)] for key in line.split(None, 1)[:1]}


def read_raster(lines: list[str], path: Path) -> Cloud:
    words = " ".join(lines).replace(",", ".").lower().split()
    keys = list(takewhile(KEYS.__contains__, words[: 2 * len(KEYS) : 2]))
    header = {key: float(words[2 * index + 1]) for index, key in enumerate(keys)}
    heights, columns, rows = np.array(words[2 * len(keys) :], float), int(header["ncols"]), int(header["nrows"])
    if len(heights) != columns * rows:
        raise ShapeTokensError(
            f"it is truncated or damaged: a raster of {columns:,} by {rows:,} has {counted(len(heights), 'height')}"
        )

    def centres(axis: str, cell: np.ndarray) -> np.ndarray:
        size = header.get(f"d{axis}") or header["cellsize"]
        return header.get(f"{axis}llcenter", header.get(f"{axis}llcorner", 0) + size / 2) + size * cell

    row, column = np.divmod(np.arange(len(heights)), columns)
    points = np.c_[centres("x", column), centres("y", rows - 1 - row), heights]  # the first row is the northernmost
    points = points[heights.astype(np.float32) != np.float32(header.get("nodata_value", DEFAULT_NO_DATA))]
    return Cloud(to_metres(points, path) if _is_geographic(points, header, path) else points)


def _is_geographic(points: np.ndarray, header: dict[str, float], path: Path) -> bool:
    """As its projection file says. Without one, tiny cells under far larger heights are degrees."""
    if (projection := depend_on(path.with_suffix(".prj"))).is_file():
        return projection.read_bytes().lstrip().upper().startswith(b"GEOG")
    size = header.get("dx") or header["cellsize"]
    on_earth = len(points) and (np.abs(points[:, :2]) <= [360, 90]).all()
    return bool(on_earth and size <= WIDEST_CELL_DEGREES and np.nanmax(np.abs(points[:, 2])) > 5 * np.ptp(points[:, 0]))
