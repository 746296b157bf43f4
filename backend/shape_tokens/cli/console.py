"""Results go to standard output; progress, notices and errors to standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from ..progress import Progress


def complain(message: str) -> None:
    print(f"shape-tokens: {message}", file=sys.stderr)


@contextmanager
def progress_bar(label: str) -> Iterator[Progress]:
    """A bar that shows only on a terminal, and only for a job that takes a while."""
    layout = "{desc} {percentage:3.0f}% |{bar}| {remaining} left"
    with tqdm(desc=label, total=1000, bar_format=layout, leave=False, disable=None, delay=0.5) as bar:
        yield lambda done: bar.update(int(1000 * done) - bar.n)
