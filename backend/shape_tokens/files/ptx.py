"""Leica's PTX: for each scan, the size of its grid, its pose, and a row `x y z intensity [r g b]` for each ray."""

from itertools import compress
from pathlib import Path

import numpy as np

from ..errors import ShapeTokensError
from ..geometry.shapes import Cloud
from .colors import color_attribute
from .stations import fill_colors, join_scans
from .text import to_lines, to_numbers
from .viewpoints import viewpoint_attribute

HEADER_LINES = 10  # two counts, the registered position and axes, and the matrix that also holds any user's frame
COLOR_COLUMNS = range(4, 7)


def read_ptx(path: Path) -> Cloud:
    lines, scans, start = list(filter(str.strip, to_lines(path.read_bytes()))), [], 0
    while header := lines[start : start + HEADER_LINES]:
        columns, rows = (int(line) for line in header[:2])
        start, end = start + HEADER_LINES, start + HEADER_LINES + columns * rows
        if min(columns, rows) < 0 or end > len(lines):
            raise ShapeTokensError(f"it is truncated or damaged: a scan of {columns:,} by {rows:,} lacks some rows")
        pose = to_numbers(header[-4:], range(4)).T  # stored for row vectors
        scans.append(_read_scan(lines[start:end]).transformed(pose))
        start = end
    return join_scans(scans)


def _read_scan(rows: list[str]) -> Cloud:
    """In the scanner's own frame."""
    points = to_numbers(rows, range(3))
    hit = points.any(1) & np.isfinite(points).all(1)  # a ray that hit nothing is stored as zeros
    points, rows = points[hit], list(compress(rows, hit))
    if not rows:
        return Cloud(points)
    attributes = viewpoint_attribute(points, np.zeros(3))
    if len(rows[0].split()) >= COLOR_COLUMNS.stop:
        colors = to_numbers(rows, COLOR_COLUMNS)
        fill_colors(colors, points, colors.any(1))
        attributes |= color_attribute(colors)
    return Cloud(points, None, attributes)
