"""Progress and cancelling are one callback: it hears the share done, and may raise `Cancelled`."""

from collections.abc import Callable

Progress = Callable[[float], None]


def silent(done: float) -> None:
    """The callback for callers that do not watch."""


def stage(progress: Progress, start: float, end: float) -> Progress:
    """Report a part of a job, which runs from 0 to 1, as the span from `start` to `end` of the whole."""
    return lambda done: progress(start + done * (end - start))
