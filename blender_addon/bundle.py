"""The wheels that came in the add-on's zip."""

import re
import zipfile
from importlib.metadata import Distribution, PathDistribution
from pathlib import Path

FOLDER = Path(__file__).resolve().parent


def library_wheel() -> Path:
    return next(FOLDER.glob("wheels/shape_tokens-*.whl"))


def library() -> Distribution:
    return PathDistribution(next(it for it in zipfile.Path(library_wheel()).iterdir() if it.suffix == ".dist-info"))


def requirements(extra: str = "") -> list[str]:
    """The names of the packages that the library needs, or of those that an extra adds."""
    lines = (line.partition(";") for line in library().requires or [])
    wanted = f"extra == '{extra}'" if extra else ""
    return [re.split(r"[^\w.-]", package)[0] for package, _, marker in lines if marker.strip() == wanted]


def pip() -> Path:
    """A folder, inside a wheel, that any Python can run."""
    return next(FOLDER.glob("installer/pip-*.whl")) / "pip"
