"""Wall-clock time and peak memory of a call."""

import threading
import time
from collections.abc import Callable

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
    """Seconds, and the megabytes by which the process grew at its peak, as a table's cell."""
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.02):
            sizes.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        taken = seconds(call)
    finally:
        done.set()
        watcher.join()
    return f"{taken:.2f} s, +{(max(sizes) - sizes[0]) / 1e6:,.0f} MB"
