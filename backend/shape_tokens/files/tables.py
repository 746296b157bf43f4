"""Point clouds stored as a table: delimited text or a NumPy array, with or without column names."""

import csv
import re
from collections import Counter
from pathlib import Path

import numpy as np

from ..errors import ShapeTokensError
from ..geometry.shapes import Cloud
from .colors import unit_colors
from .text import to_lines, to_numbers

DELIMITERS = (";", "\t", "|", ",", None)  # None is any run of spaces
SAMPLE_ROWS = 200
MAX_COLUMNS = 64
COMMENT = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?])|//|%)")  # but not a spreadsheet's #N/A or #DIV/0!
POSITION = ("x y z", "easting northing elevation", "easting northing height", "posx posy posz", "px py pz")
NORMAL = ("nx ny nz", "normalx normaly normalz")
COLOR = ("r g b", "red green blue", "rf gf bf")


def read_npy(path: Path) -> Cloud:
    with path.open("rb") as file:
        if file.read(6) != b"\x93NUMPY":
            raise ShapeTokensError("it is not a NumPy array file")
    table = np.load(path, mmap_mode="r", allow_pickle=False)  # mapped, so a false header takes no memory
    if table.ndim != 2 or not 3 <= table.shape[1] <= MAX_COLUMNS or table.dtype.kind not in "iuf":
        raise ShapeTokensError(f"it must be numbers with a row for each point, not {list(table.shape)} {table.dtype}")
    return _unnamed(np.array(table, np.float64))


def read_table(path: Path) -> Cloud:
    rows = [line for line in to_lines(path.read_bytes()) if line.strip(' \t,;|"')]
    start, delimiter, numeric = _find_data(rows)
    titles, rows = rows[:start], [row for row in rows[start:] if not _is_comment(row)]
    cells = _cells(rows[0], delimiter)
    if delimiter == "," and any('"' in row for row in rows):  # quoted cells may hold decimal commas
        rows, delimiter = ["\t".join(cell.replace("\t", " ") for cell in row) for row in csv.reader(rows)], "\t"

    def read(columns: list[int]) -> np.ndarray:
        _check_decimal_marks(rows, columns, delimiter)
        return to_numbers(rows, columns, delimiter)

    for title in reversed(titles):
        names = _names(title)
        if position := _find(names, POSITION):
            if len(names) == len(cells) - 1 and delimiter and cells[-1]:  # R gives its row names no heading
                names = ["", *names]
                position = _find(names, POSITION)
            if any(cells[len(names) :]):
                raise ShapeTokensError(f"its header names {len(names)} columns, but its rows have {len(cells)}")
            normal, color = _find(names, NORMAL), _find(names, COLOR)
            table = read(position + normal + color)
            attributes = {"color": unit_colors(table[:, -3:])} if color else {}
            return Cloud(table[:, :3], table[:, 3:6] if normal else None, attributes)
    table = read(numeric)
    ids = table[:, 0]
    numbered = table.shape[1] > 3 and len(ids) > 2 and (ids % 1 == 0).all() and (np.diff(ids) > 0).all()
    return _unnamed(table[:, 1:] if numbered else table)


def _unnamed(table: np.ndarray) -> Cloud:
    """The first three columns are the position. Of the rest, normals and colours are known by their values."""
    points, rest = table[:, :3], table[:, 3:]
    normals, attributes = None, {}
    for start in range(rest.shape[1] - 2):
        length = np.linalg.norm(rest[:, start : start + 3], axis=1)
        if (abs(length - 1) < 0.02).sum() > 0.95 * max((length > 0).sum(), 1):
            normals, rest = np.nan_to_num(rest[:, start : start + 3]), np.delete(rest, np.s_[start : start + 3], 1)
            break
    if rest.shape[1] > 3 and np.isin(rest[:, -1], (1, 255)).all():  # alpha
        rest = rest[:, :-1]
    colors = rest[:, -3:]  # an intensity comes before them
    if colors.shape[1] == 3 and (colors >= 0).all() and ((colors <= 1).all() or (colors % 1 == 0).all()):
        attributes["color"] = unit_colors(colors)
    return Cloud(points, normals, attributes)


def _find_data(rows: list[str]) -> tuple[int, str | None, list[int]]:
    """Where the points begin, their delimiter, and which columns hold numbers."""
    for delimiter in DELIMITERS:
        table = [[] if _is_comment(row) else _cells(row, delimiter) for row in rows[:SAMPLE_ROWS]]
        if delimiter and table and "." in "".join(rows[1:3]) and _is_pandas_header(table[0]):
            table[0] = []
        numeric = [tuple(index for index, cell in enumerate(cells) if _is_number(cell)) for cells in table]
        # Most rows decide, so that neither a title with numbers nor a row with a gap shifts the columns.
        layouts = Counter(layout for layout in reversed(numeric) if len(layout) >= 3)
        if layouts and layouts.total() >= len(table) // 10:  # more than a title or two
            columns = layouts.most_common(1)[0][0]
            width = len(table[numeric.index(columns)])
            for start, (cells, layout) in enumerate(zip(table, numeric, strict=True)):
                # A damaged point is to be reported, not skipped as a title.
                if (len(cells) == width and len(layout) >= 2) or len(cells) == len(layout) >= 3:
                    return start, delimiter, list(columns)
    raise ShapeTokensError("it has no row of three numbers: it needs x, y and z on each line")


def _is_pandas_header(cells: list[str]) -> bool:
    """pandas calls columns that have no names 0, 1, 2, ..."""
    names = [cell for cell in cells if cell]
    return names == [str(index) for index in range(len(names))]


def _check_decimal_marks(rows: list[str], columns: list[int], delimiter: str | None) -> None:
    """Beside 0.5, the comma of 1,234 may mark thousands or decimals."""
    if delimiter == "," or not (any("," in row for row in rows) and any("." in row for row in rows)):
        return
    examples: dict[str, str] = {}
    for row in rows:
        cells = row.split(delimiter)
        examples |= {mark: cells[i] for i in columns for mark in ",." if i < len(cells) and mark in cells[i]}
        if len(examples) == 2:
            raise ShapeTokensError(
                f"it has both commas and points in its numbers ({examples[',']!r:.30}, {examples['.']!r:.30}): "
                "save it with one decimal mark and no thousands separators"
            )


def _cells(row: str, delimiter: str | None) -> list[str]:
    row = row[:10_000]
    cells = next(csv.reader([row], delimiter=delimiter, skipinitialspace=True)) if delimiter else row.split()
    return [cell.strip().strip('"') for cell in cells]


def _names(title: str) -> list[str]:
    """Column names without case, units or decoration: `//X`, `"x (m)"` and `X coordinate` are all x."""
    title = re.sub(r"\([^()]*\)|\[[^][]*\]|coord(inate)?|^\W*#", "", title[:10_000].lower())
    delimiter = next((mark for mark in DELIMITERS if mark and title.count(mark) >= 2), None)
    return [re.sub(r"[\W_]", "", re.sub(r"_[cm]?m$", "", cell)) for cell in _cells(title, delimiter)]


def _find(names: list[str], spellings: tuple[str, ...]) -> list[int]:
    for spelling in spellings:
        if set(spelling.split()) <= set(names):
            return [names.index(name) for name in spelling.split()]
    return []


def _is_comment(row: str) -> bool:
    return COMMENT.match(row) is not None


def _is_number(cell: str) -> bool:
    """Whether a cell is meant as a number. A misspelled one must raise an error, not shift the columns."""
    return bool(re.fullmatch(r"(?i)[-+(']?([.,]?\d[\d.,'\xa0\u202f]*(e[-+]?\d+)?|nan|inf|infinity)[-)]?", cell))
