"""The words that a head learns from and offers: captions, and the list of everyday names."""

import re
from pathlib import Path

from shape_tokens import ShapeTokensError
from shape_tokens.naming.phrases import MAX_CHARACTERS, plain

EVERYDAY_NAMES = Path(__file__).with_name("names.txt")
EMPTY_WORDS = {"model", "mesh", "scene", "shape", "object", "normalized", "untitled", "copy", "final"}


def read_names(path: Path) -> list[str]:
    names = (plain(name) for line in _lines(path) if line[0] != "#" for name in re.split("[,;\t]", line))
    if not (distinct := list(dict.fromkeys(filter(None, names)))):
        raise ShapeTokensError(f"{path} holds no names")
    return distinct


def captions_of(path: Path) -> list[str]:
    """The lines of the text file beside a shape, or else the words in its name: `OfficeChair_02` is `office chair`."""
    for suffix in (".txt", ".TXT"):
        if path.with_suffix(suffix).is_file():
            return [plain(line[:MAX_CHARACTERS]) for line in _lines(path.with_suffix(suffix))]
    stem = re.sub(r"[0-9a-fA-F-]{16,}", " ", path.stem)  # ids, as in ShapeNet
    words = re.findall(r"[^\W\d_]{2,}", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", stem).lower())
    return [name] if (name := " ".join(word for word in words if word not in EMPTY_WORDS)) else []


def mentions(text: str, words: set[str]) -> bool:
    """Whether any of `words` is in `text`, in the plural or as the end of a compound too."""
    return any(re.search(rf"{re.escape(word)}(e?s)?\b", text) for word in words)


def _lines(path: Path) -> list[str]:
    try:
        return [line.strip() for line in path.read_text("utf-8-sig").splitlines() if plain(line)]
    except (OSError, ValueError) as error:
        raise ShapeTokensError(f"cannot read {path} as UTF-8 text: {error}") from error
