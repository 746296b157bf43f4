"""Wall-clock time and peak memory of a call."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

import psutil


def seconds(call: Callable[[], object], repeats: int = 3) -> float:
    """The fastest of a few calls, or of one if it takes long."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < 5:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def measured(call: Callable[[], object]) -> str:
    """Seconds, and the most megabytes that this process and its children held meanwhile, as a table's cell."""
    process, done, peak = psutil.Process(), threading.Event(), 0

    def watch() -> None:
        nonlocal peak
        while not done.wait(0.05):
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(one.memory_info().rss for one in [process, *process.children()]))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        taken = seconds(call)
    finally:
        done.set()
        watcher.join()
    return f"{taken:.2f} s, {max(peak, process.memory_info().rss) / 1e6:,.0f} MB"
