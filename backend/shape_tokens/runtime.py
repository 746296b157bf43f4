"""Settings that count only if they are made before torch is imported."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing_torch() -> Iterator[None]:
    """A program that has imported torch itself keeps its own settings."""
    if "torch" in sys.modules:
        yield
        return
    # Threads that spin while they wait keep the core from the one that they wait for. Beside any other busy
    # process, such as Blender, that makes a job thirty times slower.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    collecting = gc.isenabled()
    gc.disable()  # torch's modules make no garbage, and searching them for it takes a fifth of the import
    try:
        yield
    finally:
        gc.freeze()  # this and the next call make every object old, so that the search is not just put off
        gc.unfreeze()
        if collecting:
            gc.enable()
