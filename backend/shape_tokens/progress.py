"""Progress and cancelling are one callback: it hears the share done, and may raise `Cancelled`."""

from collections.abc import Callable
from itertools import accumulate, pairwise

Progress = Callable[[float], None]


def silent(done: float) -> None:
    """The callback for callers that do not watch."""


def stage(progress: Progress, start: float, end: float) -> Progress:
    """Report a part of a job, which runs from 0 to 1, as the span from `start` to `end` of the whole."""
    return lambda done: progress(start + done * (end - start))


def stages(progress: Progress, *costs: float) -> list[Progress]:
    """A callback for each of a job's parts, which take turns and share it in proportion to `costs`."""
    ends = [end / (sum(costs) or 1) for end in accumulate(costs, initial=0)]
    return [stage(progress, start, end) for start, end in pairwise(ends)]
