"""Find files by suffix under a folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from ..errors import ShapeTokensError


def find_files(root: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """In an order that is the same everywhere, without hidden files."""
    if not root.is_dir():
        raise ShapeTokensError(f"there is no folder at {root}")
    paths = (path for path in _walk(root, set()) if path.name.lower().endswith(suffixes))
    return sorted(paths, key=lambda path: path.parts)


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Collections are often put together from links, so those are followed, once each."""
    if (real := folder.resolve()) in seen:
        return
    seen.add(real)
    try:
        children = sorted(os.scandir(folder), key=lambda child: child.name)
    except OSError as error:
        raise ShapeTokensError(f"cannot list {folder}: {error.strerror}") from error
    for child in children:
        if not child.name.startswith((".", "__MACOSX")):
            yield from _walk(Path(child.path), seen) if child.is_dir() else [Path(child.path)]
