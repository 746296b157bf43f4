"""Settings that count only if they are made before torch is imported."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# A thread that spins while it waits keeps the core from the one that it waits for: beside a busy process, such as
# Blender, OpenMP's long spin makes a job fifty times slower. No spin at all halves the speed on idle cores.
BRIEF_SPIN = {"GOMP_SPINCOUNT": "10000", "KMP_BLOCKTIME": "1"}  # for GNU's OpenMP, and for Intel's and LLVM's


@contextmanager
def importing_torch() -> Iterator[None]:
    """A program that has imported torch itself keeps its own settings."""
    if "torch" in sys.modules:
        yield
        return
    if "OMP_WAIT_POLICY" not in os.environ:
        for name, value in BRIEF_SPIN.items():
            os.environ.setdefault(name, value)
    collecting = gc.isenabled()
    gc.disable()  # torch's modules make no garbage, and searching them for it takes a fifth of the import
    try:
        yield
    finally:
        gc.freeze()  # this and the next call make every object old, so that the search is not just put off
        gc.unfreeze()
        if collecting:
            gc.enable()
