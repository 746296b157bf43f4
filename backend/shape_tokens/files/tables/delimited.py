"""Find the rows of points in delimited text, among titles, comments, counts and totals."""

import csv
import re
from collections import Counter

import numpy as np

from ...errors import ShapeTokensError
from ...wording import counted
from ..text import to_numbers

DELIMITERS = (";", "\t", "|", ",", None)  # None is any run of spaces
SAMPLE_ROWS, LONGEST_ROW = 200, 10_000
COMMENT = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?])|//|%)")  # but not a spreadsheet's #N/A or #DIV/0!
NUMBER = re.compile(r"(?i)[-+(']?([.,]?\d[\d.,'\xa0\u202f]*(e[-+]?\d+)?|nan|inf|infinity)[-)]?")
TOTAL = re.compile(r"(?i)(.* )?((sub-?)?totals?|sums?|summe|gesamt|ergebnis|somme|totale|合计|合計):?")
STATISTIC = re.compile(r"(?i)(mean|average|avg|median|min(imum)?|max(imum)?|count|st\w*\.? ?dev\w*|std|mittelwert):?")
BRACKETS = r"(?:\s+[(\[][^()[\]]*[)\]])?"
WORD = re.compile(rf'(?:"[^"]*"|\S+){BRACKETS}')  # a heading between spaces, with its unit
PHRASE = re.compile(rf"(?i)\S+(?:\s+(?:id|n[or]\.?|number|name|coord\w*)(?!\S))?{BRACKETS}")  # as in "Point ID"


class DelimitedText:
    """`titles` are the lines above the points, and `rows` the points, of which `first` is a typical one's cells."""

    def __init__(self, lines: list[str]) -> None:
        lines = [line for line in lines if line.strip(' \t,;|"')]
        start, self.delimiter, self.first = _find_points(lines[:SAMPLE_ROWS])
        self.width = len(self.first)
        self.numeric = [index for index, cell in enumerate(self.first) if is_number(cell)]
        self.titles = lines[:start]
        self.counted = bool(start) and lines[start - 1].strip().isdigit()  # as each scan of a PTS file is
        self.rows = self._points_among(lines[start:])

    def cells(self, row: str) -> list[str]:
        return _cells(row, self.delimiter)

    def split_title(self, title: str) -> list[str]:
        """A title as headings. It may have another delimiter than the rows, and no heading for their names."""
        title = re.sub(r"^\s*(#+|//|%)\s*", "", title[:LONGEST_ROW])
        title = re.sub(r"^(?i:columns?|fields?|format|variables|order|header)\s*[:=]\s*", "", title)
        marks = (mark for mark in (self.delimiter, *DELIMITERS) if mark and title.count(mark) >= 2)
        if delimiter := next(marks, None):
            names = _cells(title, delimiter)
        else:
            words = WORD.findall(title)
            splits = words, re.split(r"\s{2,}", title.strip()), PHRASE.findall(title)
            names = [name.strip('"') for name in next((split for split in splits if len(split) == self.width), words)]
        named_rows = len(names) == self.width - 1 and self.first[-1] and (self.delimiter or '"' in title)  # as R writes
        return ["", *names] if named_rows and self._starts_with_labels() else names

    def headings(self) -> list[str]:
        """Those of the first title that has one for each column."""
        return next((names for names in map(self.split_title, self.titles) if len(names) == self.width), [])

    def measured_columns(self) -> list[int]:
        """Those with numbers, less a first that holds points' names, and any that not all of several scans have."""
        if self.counted and len({len(self.cells(self.rows[i])) for i in self._scan_starts}) > 1:
            return self.numeric[:3]
        return self.numeric[1:] if len(self.numeric) > 3 and self._mixes_names(self.numeric[0]) else self.numeric

    def numbers(self, columns: list[int]) -> np.ndarray:
        """[rows, columns] float64."""
        rows, delimiter = self.rows, self.delimiter
        if delimiter == "," and any('"' in row for row in rows):  # quoted cells may hold decimal commas
            rows = ["\t".join(cell.replace("\t", " ") for cell in self.cells(row)) for row in rows]
            delimiter = "\t"
        _check_decimal_marks(rows, columns, delimiter)
        table = to_numbers(rows, columns, delimiter)
        if not self.counted:
            self._check_alignment(rows, delimiter)
        return table

    def _points_among(self, lines: list[str]) -> list[str]:
        titles = set(self.titles)  # files that were joined repeat their header
        rows: list[str] = []
        self._scan_starts = [0]
        for line in lines:
            if self.counted and line.strip().isdigit():
                self._scan_starts.append(len(rows))
            elif not (line in titles or COMMENT.match(line) or self._is_labelled(line, TOTAL)):
                rows.append(line)
        while rows and (self._is_labelled(rows[-1], STATISTIC) or TOTAL.fullmatch(self.cells(rows[-1])[-1][:100])):
            rows.pop()
        if not rows:
            raise ShapeTokensError("it holds totals, but no points")
        self._scan_starts = [start for start in self._scan_starts if start < len(rows)]
        return rows

    def _is_labelled(self, row: str, label: re.Pattern[str]) -> bool:
        """Whether a cell before the row's numbers is such a label."""
        if row.lstrip()[0] in "+-.0123456789":
            return False
        for cell in row.split(self.delimiter, 3)[:3]:
            if label.fullmatch(cell := cell.strip(' "')[:100]):
                return True
            if is_number(cell):
                break
        return False

    def _starts_with_labels(self) -> bool:
        firsts = [self.cells(row)[0] for row in self.rows[:SAMPLE_ROWS]]
        return all(cell.isdigit() or not is_number(cell) for cell in firsts) and len(set(firsts)) == len(firsts)

    def _mixes_names(self, column: int) -> bool:
        """Whether some cells are words, like `CP1`, and the rest whole numbers."""
        words = False
        for row in self.rows:
            cell = "".join(row.split(self.delimiter, column + 1)[column : column + 1]).strip(' "')
            if not cell.isdigit():
                if is_number(cell) or not cell:
                    return False
                words = True
        return words

    def _check_alignment(self, rows: list[str], delimiter: str | None) -> None:
        """A stray delimiter, as in `1,234.5` or `CP 1`, would put a row's numbers in the wrong columns."""
        last = self.numeric[-1]
        width = max(self.width, len(self.headings()))
        for row in rows:
            if len(cells := row.split(delimiter)) == self.width or '"' in row:
                continue
            spilled = cells[width:] if delimiter else cells[last + 1 : last + 2]
            if any(is_number(cell.strip()) for cell in spilled) or (not delimiter and len(cells) <= last):
                raise ShapeTokensError(
                    f"the row {row.strip()!r:.100} has {counted(len(cells), 'column')}, and most have {self.width}"
                )


def is_number(cell: str) -> bool:
    """Whether a cell is meant as a number. A misspelled one must raise an error, not shift the columns."""
    return NUMBER.fullmatch(cell) is not None


def _find_points(lines: list[str]) -> tuple[int, str | None, list[str]]:
    """Where the points begin, their delimiter, and the cells of a typical one."""
    for delimiter in DELIMITERS:
        table = [[] if COMMENT.match(line) else _cells(line, delimiter) for line in lines]
        if delimiter and table and "." in "".join(lines[1:3]) and _is_pandas_header(table[0]):
            table[0] = []
        numeric = [tuple(index for index, cell in enumerate(cells) if is_number(cell)) for cells in table]
        # Most rows decide, so that neither a title with numbers nor a row with a gap shifts the columns.
        layouts = Counter(layout for layout in reversed(numeric) if len(layout) >= 3)
        if layouts and layouts.total() >= len(table) // 10:  # more than a title or two
            columns = layouts.most_common(1)[0][0]
            typical = table[numeric.index(columns)]
            for start, (cells, layout) in enumerate(zip(table, numeric, strict=True)):
                # A damaged point is to be reported, not skipped as a title.
                is_point = len(cells) == len(typical) and len(set(layout) & set(columns[:4])) >= 2
                if is_point or len(cells) == len(layout) >= 3:
                    return start, delimiter, typical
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
    row = row[:LONGEST_ROW]
    cells = next(csv.reader([row], delimiter=delimiter, skipinitialspace=True)) if delimiter else row.split()
    return [cell.strip().strip('"') for cell in cells]
