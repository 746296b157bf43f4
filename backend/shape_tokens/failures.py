"""Turn whatever an operation raises into a message for the person who asked for it."""

import logging

from .errors import ShapeTokensError

OUT_OF_MEMORY = "ran out of memory: ask for fewer points or tokens, or close other programs"
TORCH_WORDING = ("out of memory", "can't allocate memory", "not enough memory", "bad_alloc")


def explain(error: Exception) -> str:
    """A fault of ours also goes to the log, with its traceback."""
    if isinstance(error, ShapeTokensError):
        return str(error)
    if isinstance(error, MemoryError) or any(words in str(error) for words in TORCH_WORDING):
        return OUT_OF_MEMORY
    logging.getLogger(__package__).error("unexpected error", exc_info=error)
    return f"unexpected {type(error).__name__}: {error!s:.300}. The log has the details"
