"""Understand a table's header, as scanners, survey software and 3D programs write it."""

import re
from typing import NamedTuple

from ...errors import ShapeTokensError
from ...wording import counted
from .delimited import COMMENT, DELIMITERS, DelimitedText, is_number
from .layout import ASK, Layout, listed

# Each role's spellings, best first, once units and fillers are gone.
SPELLINGS = {
    "x": "x easting eastings east rechtswert ostwert posx px xe e",
    "y": "y northing northings north hochwert nordwert posy py yn n",
    "z": "z posz pz elevation elev ele height altitude alt höhe hoehe orthometricheight ellipsoidalheight"
    " level rl el h",
    "lon": "longitude lon long lng",
    "lat": "latitude lat",
    "nx": "nx normalx normalsx normx xnormal normal0 normals0 n0",
    "ny": "ny normaly normalsy normy ynormal normal1 normals1 n1",
    "nz": "nz normalz normalsz normz znormal normal2 normals2 n2",
    "r": "red r rf colorr colourr colorred rgb0 rgba0 colors0 color0 cdr cdx cd0",
    "g": "green g gf colorg colourg colorgreen rgb1 rgba1 colors1 color1 cdg cdy cd1",
    "b": "blue b bf colorb colourb colorblue rgb2 rgba2 colors2 color2 cdb cdz cd2",
}
MEANINGS = {name: (role, rank) for role, names in SPELLINGS.items() for rank, name in enumerate(names.split())}
FILLERS = re.compile(
    r"p|pt|points?|pos|positions?|loc|location|coords?|[ck]oordinates?|vertex|axis|value|utm|cartesian"
)
METRES = {"m": 1, "metres": 1, "meters": 1, "cm": 0.01, "mm": 0.001, "µm": 1e-6, "um": 1e-6, "km": 1000}
METRES |= {"ft": 0.3048, "feet": 0.3048, "usft": 1200 / 3937, "in": 0.0254}
DEGREES = ("deg", "degrees", "°", "dd")
BRACKETED = re.compile(r"[(\[]\s*([^\W\d][^()[\]]*|°)[)\]]")
PLACEHOLDER = re.compile(r"(?i)((v|var|col|column|field|unnamed|spalte)\W?_?\s*)?\d*")  # names that say nothing
PROSE = re.compile(
    r"(?i)\b(the|by|from|of|with|in|on|for|at|and|is|are|scan|cloud|data|file|version|exported|created)\b|[:=] "
)
QUANTITY = re.compile(r"(?i)range|distance|radius|angle|azimuth|zenith|elevation|itude|northing|easting|intensity")


class Heading(NamedTuple):
    role: str  # empty if it has none
    rank: int  # of several columns with one role, the lowest has it
    unit: str


def layout_from_header(text: DelimitedText) -> Layout | None:
    """None if the table has no header. One that is not understood is refused."""
    candidates = [(title, text.split_title(title)) for title in reversed(text.titles)]
    for title, names in candidates:
        if layout := understand(names):
            if _fits(layout, names, text):
                return layout
            if not PROSE.search(title) or layout.geographic or layout.position != sorted(layout.position):
                raise ShapeTokensError(
                    f"its header names {counted(len(names), 'column')} ({listed(names)}), "
                    f"but its rows have {text.width}: "
                    f"{ASK} x,y,z"
                )
    for title, names in reversed(candidates):
        if _is_header(title, names, text):
            raise ShapeTokensError(
                f"its columns ({listed(names)}) do not say which are x, y and z: "
                f"{ASK} _,x,y,z or x=HEADING,y=HEADING,z=HEADING"
            )
    return None


def understand(names: list[str]) -> Layout | None:
    headings = [_heading(name) for name in names]
    found = {}
    for role in SPELLINGS:
        ranked = sorted((heading.rank, index) for index, heading in enumerate(headings) if heading.role == role)
        if ranked and (len(ranked) == 1 or ranked[0][0] < ranked[1][0]):
            found[role] = ranked[0][1]
    if layout := Layout.of(found):
        units = [headings[index].unit for index in layout.position]
        layout.geographic |= units[0] in DEGREES and units[1] in DEGREES
        if layout.geographic:
            layout.scale = 1, 1, METRES.get(units[2], 1)
        elif all(unit in METRES for unit in units):
            layout.scale = tuple(METRES[unit] / METRES[units[0]] for unit in units)
        elif any(unit in DEGREES for unit in units):
            return None
    return layout


def _heading(name: str) -> Heading:
    """`//X`, `"x (m)"`, `X coordinate`, `xPos` and `Points:0` are all x."""
    notes = [note.strip().lower() for note in BRACKETED.findall(name)]
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", BRACKETED.sub(" ", name)).lower()
    words = re.findall(r"[^\W\d_]+|\d+", re.sub(r"^([xyz])(?=pos|coord)", r"\1 ", name))
    if len(words) > 1 and (words[-1] in METRES or words[-1] in DEGREES):
        notes.append(words.pop())
    unit = next((note for note in notes if note in METRES or note in DEGREES), "")
    kept = [word for word in words if not FILLERS.fullmatch(word)]
    spelling = "".join(kept)
    if spelling in ("0", "1", "2") and len(kept) < len(words):
        spelling = "xyz"[int(spelling)]
    elif spelling in ("x", "y") and (compass := [note for note in notes if note.startswith(("east", "north"))]):
        spelling = compass[0]  # in many countries a surveyor's x is north
    role, rank = MEANINGS.get(spelling, ("", 0))
    return Heading(role, 2 * rank + (len(kept) < len(words)), unit)


def _fits(layout: Layout, names: list[str], text: DelimitedText) -> bool:
    """Rows may leave out their last cells. Between spaces, though, two words may also be one heading."""
    if any(text.first[len(names) :]):
        return False
    return bool(text.delimiter) or len(names) == text.width or max(layout.columns) < len(layout.columns)


def _is_header(title: str, names: list[str], text: DelimitedText) -> bool:
    """Whether a title names the columns, rather than describing the file."""
    given = [name for name in names if name]
    if len(given) < 3 or all(PLACEHOLDER.fullmatch(name) or is_number(name) for name in given):
        return False
    if len(QUANTITY.findall(title)) >= 2 or sum(bool(_heading(name).role) for name in given) >= 2:
        return len(names) == text.width or not PROSE.search(title)
    if any(mark and title.count(mark) >= 2 for mark in DELIMITERS):
        return (len(names) >= text.width and not COMMENT.match(title)) or not PROSE.search(title)
    return len(names) == text.width and not PROSE.search(title) and not any(map(is_number, given))
