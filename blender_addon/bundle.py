"""The wheels that came in the add-on's zip."""

import zipfile
from importlib.metadata import Distribution, PathDistribution
from pathlib import Path

FOLDER = Path(__file__).resolve().parent


def library_wheel() -> Path:
    return next(FOLDER.glob("wheels/shape_tokens-*.whl"))


def library() -> Distribution:
    return PathDistribution(next(it for it in zipfile.Path(library_wheel()).iterdir() if it.suffix == ".dist-info"))


def pip() -> Path:
    """A folder, inside a wheel, that any Python can run."""
    return next(FOLDER.glob("installer/pip-*.whl")) / "pip"
