"""Users' words, in the form in which they are looked up and embedded."""

import unicodedata
from collections.abc import Sequence

from ..errors import ShapeTokensError

MAX_PHRASES, MAX_CHARACTERS = 10_000, 1000
ARTICLES = ("a", "an", "the")


def as_phrases(phrases: Sequence[str]) -> list[str]:
    """Checked, and as they were written."""
    if isinstance(phrases, str) or not all(isinstance(phrase, str) for phrase in phrases):
        raise ShapeTokensError('labels and phrases come as a list of strings, such as ["chair", "table"]')
    if len(phrases) > MAX_PHRASES or any(len(phrase) > MAX_CHARACTERS for phrase in phrases):
        raise ShapeTokensError(f"there may be {MAX_PHRASES:,} phrases, each of up to {MAX_CHARACTERS:,} characters")
    if not all(map(plain, phrases)):
        raise ShapeTokensError("a label or phrase is empty")
    return list(phrases)


def plain(phrase: str) -> str:
    """`The  Office_Chair` is `office chair`."""
    words = unicodedata.normalize("NFKC", phrase).lower().replace("_", " ").split()
    return " ".join(words[1:] if words[1:] and words[0] in ARTICLES else words)
