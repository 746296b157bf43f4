"""Run a function on a sequence in other processes, ahead of need and in order."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from itertools import islice
from multiprocessing.connection import wait
from typing import Any

_function: Callable  # in a worker; it is sent once, since it may hold a long list of files


@contextmanager
def map_ahead(function: Callable, items: Iterable, workers: int, ahead: int = 256) -> Iterator[Iterator]:
    """Yield `map(function, items)`, of which `workers` processes keep up to `ahead` results ready."""
    if not workers:
        yield map(function, items)
        return
    # The workers are the parallelism: threads within each would only fight over the cores.
    threads = os.environ.get("OMP_NUM_THREADS")
    os.environ["OMP_NUM_THREADS"] = "1"
    executor = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start, (function,))
    try:
        yield _results(executor, iter(items), ahead)
    finally:
        executor.shutdown(cancel_futures=True)
        os.environ.pop("OMP_NUM_THREADS")
        os.environ.update({} if threads is None else {"OMP_NUM_THREADS": threads})


def _results(executor: ProcessPoolExecutor, items: Iterator, ahead: int) -> Iterator:
    pending = deque(executor.submit(_call, item) for item in islice(items, ahead))
    while pending:
        pending.extend(executor.submit(_call, item) for item in islice(items, 1))
        yield pending.popleft().result()


def _start(function: Callable) -> None:
    global _function
    _function = function
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the trainer, which saves first
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        wait([parent.sentinel])
        os._exit(1)


def _call(item: Any) -> Any:
    return _function(item)
