"""The words that a head learns from and offers: captions, and the list of everyday names."""

import re
from pathlib import Path

from shape_tokens import ShapeTokensError
from shape_tokens.naming.phrases import MAX_CHARACTERS, plain, plural, split_names

EVERYDAY_NAMES = Path(__file__).with_name("names.txt")
WORD = re.compile(r"[^\W\d_]{2,}")
MAX_CAPTIONS = 32
EMPTY_WORDS = {"model", "mesh", "scene", "shape", "object", "normalized", "untitled", "copy", "final"}


def read_names(path: Path) -> list[str]:
    names = (name for line in _lines(path) if line[0] != "#" for name in split_names(line) if WORD.search(name))
    if not (distinct := list(dict.fromkeys(map(plain, names)))):
        raise ShapeTokensError(f"{path} holds no names")
    return distinct


def captions_of(path: Path) -> list[str]:
    """The lines of the text file beside a shape, or else the words in its name: `OfficeChair_02` is `office chair`."""
    for suffix in (".txt", ".TXT"):
        if path.with_suffix(suffix).is_file():
            lines = _lines(path.with_suffix(suffix))[:MAX_CAPTIONS]
            return [plain(line[:MAX_CHARACTERS]) for line in lines] or _in_name(path)
    return _in_name(path)


def _in_name(path: Path) -> list[str]:
    stem = re.sub(r"[0-9a-fA-F-]{16,}", " ", path.stem)  # ids, as in ShapeNet
    words = WORD.findall(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", stem).lower())
    return [name] if (name := " ".join(word for word in words if word not in EMPTY_WORDS)) else []


def runs_of(text: str) -> set[str]:
    """Every run of up to four words in a text, with its plural."""
    words = text.split()
    runs = {" ".join(words[start : start + length]) for start in range(len(words)) for length in range(1, 5)}
    return runs | set(map(plural, runs))


def builds_on(text: str, words: set[str]) -> bool:
    """Whether one of `words` starts or ends a word of `text`: toolbox and armchair count, but not stool for tool."""
    return any(re.search(rf"\b{word}|\w{{3}}{word}s?\b", text) for word in map(re.escape, words))


def _lines(path: Path) -> list[str]:
    """Those with a word in them. The file may be a cloud, which has none."""
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except (OSError, ValueError) as error:
        raise ShapeTokensError(f"cannot read {path} as UTF-8 text: {error}") from error
    return [line.strip() for line in lines if WORD.search(line)]
