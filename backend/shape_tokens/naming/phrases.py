"""Users' words, in the form in which they are looked up and embedded."""

import re
import unicodedata
from collections.abc import Collection, Sequence

from ..errors import ShapeTokensError

MAX_PHRASES, MAX_CHARACTERS = 10_000, 1000
ARTICLES = ("a", "an", "the")
PLURALS = (  # by ending
    (r"(s|x|ch|sh|ato|cano)", r"\1es"),
    (r"(?<=[^aeiou])y", "ies"),
    (r"((?<=l)f|(?<=ea)f|(?<=i)fe)", "ves"),
    ("man", "men"),
    ("person", "people"),
    ("child", "children"),
    ("mouse", "mice"),
)


def as_phrases(phrases: Sequence[str]) -> list[str]:
    """Checked, and as they were written."""
    if (
        isinstance(phrases, str)
        or not isinstance(phrases, Collection)
        or not all(isinstance(phrase, str) for phrase in phrases)
    ):
        raise ShapeTokensError('labels and phrases come as a list of strings, such as ["chair", "table"]')
    if len(phrases) > MAX_PHRASES or any(len(phrase) > MAX_CHARACTERS for phrase in phrases):
        raise ShapeTokensError(f"there may be {MAX_PHRASES:,} phrases, each of up to {MAX_CHARACTERS:,} characters")
    if not all(map(plain, phrases)):
        raise ShapeTokensError("a label or phrase is empty")
    return list(phrases)


def plain(phrase: str) -> str:
    """`The  Office_Chair` is `office chair`."""
    words = unicodedata.normalize("NFKC", phrase).lower().replace("_", " ").replace("-", " ").split()
    return " ".join(words[1:] if words[1:] and words[0] in ARTICLES else words)


def plural(name: str) -> str:
    for ending, replacement in PLURALS:
        if re.search(f"{ending}$", name):
            return re.sub(f"{ending}$", replacement, name)
    return f"{name}s"


def split_names(text: str) -> list[str]:
    """Names as people list them: with commas, semicolons or tabs between them, and perhaps in quotes."""
    return [name for part in re.split("[,;\t\n]", text) if (name := part.strip(' \r"'))]
