"""Find the shapes in a folder, with the category and split of each. No file is opened."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

from shape_tokens import ShapeTokensError
from shape_tokens.files import SHAPE_SUFFIXES, find_collection

from .synsets import SYNSETS, category_name

SPLITS = ("train", "val", "test")
SPLIT_FOLDERS = {"valid": "val", "validation": "val", "training": "train", "testing": "test"} | {s: s for s in SPLITS}
RAW_SHAPENET = ("models", "model_normalized.obj")


class Entry(NamedTuple):
    path: Path
    name: str  # the path within the data folder
    category: str
    split: str  # empty for a file that lies outside the split folders of data that has them
    categorized: bool = True  # or else the category is just the name of the data's folder


def find_shapes(root: Path, categories: str = "") -> list[Entry]:
    """Every shape under `root`, or those of some `categories`, in an order that is the same everywhere."""
    paths = find_collection(root, SHAPE_SUFFIXES)
    if not paths:
        raise ShapeTokensError(f"{root} holds no shapes: their names end in one of {' '.join(SHAPE_SUFFIXES)}")

    above = Path(os.path.abspath(root)).parts  # noqa: PTH100, since a link's own name says more than its target's
    entries = [_describe(path, path.relative_to(root).parts, above) for path in paths]
    return _choose(_complete_splits(entries), categories, root)


def _complete_splits(entries: list[Entry]) -> list[Entry]:
    given = {entry.split for entry in entries}
    if given == {""}:
        hashed = [entry._replace(split=_split_of(entry)) for entry in entries]
    elif "val" not in given:
        hashed = [e._replace(split="val") if (e.split, _split_of(e)) == ("train", "val") else e for e in entries]
    else:
        return entries
    if any(entry.split == "train" for entry in hashed):
        return hashed
    # A handful of files may all hash away from the train split.
    return [entry._replace(split="train") for entry in entries] if given == {""} else entries


def _choose(entries: list[Entry], categories: str, root: Path) -> list[Entry]:
    wanted = {category_name(word): word.strip() for word in categories.split(",") if word.strip()}
    present = {category: category_name(category) for category in sorted({entry.category for entry in entries})}
    if missing := [word for name, word in wanted.items() if name not in present.values()]:
        raise ShapeTokensError(
            f"{root} has no category {', '.join(missing)}. It has {', '.join(list(present)[:60])}. "
            "Choose with --categories, or take them all with --categories="
        )
    return [entry for entry in entries if not wanted or present[entry.category] in wanted]


def _describe(path: Path, parts: tuple[str, ...], above: tuple[str, ...]) -> Entry:
    folders = parts[: -3 if parts[-2:] == RAW_SHAPENET else -1]
    splits = [SPLIT_FOLDERS[folder.lower()] for folder in folders if folder.lower() in SPLIT_FOLDERS]
    synsets = [folder for folder in (*above[-2:], *folders) if folder in SYNSETS]
    named = [folder for folder in (*above, *folders) if folder.lower() not in SPLIT_FOLDERS]
    inner = [folder for folder in folders if folder.lower() not in SPLIT_FOLDERS]
    category = category_name(synsets[-1]) if synsets else inner[0] if inner else named[-1]
    return Entry(path, "/".join(parts), category, splits[0] if splits else "", bool(synsets or inner))


def _split_of(entry: Entry) -> str:
    """85 : 5 : 10 by a hash of the shape's own name, so that adding, moving or converting files changes nothing."""
    parts = entry.path.parts
    name = parts[-3] if parts[-2:] == RAW_SHAPENET else entry.path.stem
    if name.lower() in ("model", "mesh", "scene", "shape"):
        name = entry.path.parent.name
    percent = int.from_bytes(hashlib.sha256(os.fsencode(name)).digest()[:8]) % 100
    return "train" if percent < 85 else "val" if percent < 90 else "test"
