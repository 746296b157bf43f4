"""Run a command on many files, so that a bad one loses nothing else and no output replaces an input."""

import os
import unicodedata
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from ..errors import ShapeTokensError, Unreachable
from ..failures import explain
from ..files import SHAPE_SUFFIXES, find_files
from ..progress import Progress
from .backend import Backend, open_backend
from .console import complain, progress_bar

Step = Callable[[Backend, Path, Path, Progress], str]  # makes the second file from the first, and says what it holds


def run_batch(arguments: Namespace, reads: tuple[str, ...], writes: str, step: Step) -> int:
    """Make a file with the suffix `writes` from each input. A folder stands for its files with a suffix in `reads`."""
    plan = plan_outputs(
        [file for given in arguments.inputs for file in files_of(given, reads)], arguments.output, writes
    )
    with open_backend(arguments) as backend:
        return run_each(list(plan), lambda path, progress: f"{plan[path]}: {step(backend, path, plan[path], progress)}")


def run_each(sources: list[Path], work: Callable[[Path, Progress], str]) -> int:
    """Print what `work` says of each file. The exit status is 1 if any failed."""
    failures = 0
    for source in sources:
        try:
            with progress_bar(source.name) as progress:
                line = work(source, progress)
        except Unreachable:
            raise
        except Exception as error:
            message = explain(error)
            complain(message if str(source) in message else f"{source}: {message}")
            failures += 1
        else:
            print(line, flush=True)
    if failures and len(sources) > 1:
        complain(f"{failures} of {len(sources)} files failed")
    return 1 if failures else 0


def plan_outputs(inputs: list[Path], output: str, suffix: str) -> dict[Path, Path]:
    """Each input's output. Anything that would lose a file is refused here, before the work starts."""
    inputs, out = list(dict.fromkeys(inputs)), Path(output)
    names_a_file = out.is_file() or out.suffix.lower() in (*SHAPE_SUFFIXES, ".tokens")
    if out.is_dir() or output.endswith(("/", os.sep)) or not names_a_file:
        plan = _plan_folder(inputs, out, suffix)
    elif len(inputs) > 1:
        raise ShapeTokensError(f"{len(inputs)} inputs need a folder to go to, and {out} names a file")
    elif out.suffix.lower() != suffix:
        raise ShapeTokensError(f"this command writes {suffix} files, so it cannot write {out}")
    else:
        plan = {inputs[0]: out}
    protect_inputs(inputs, list(plan.values()))
    return plan


def protect_inputs(inputs: list[Path], outputs: list[Path]) -> None:
    sources = {_identity(source): source for source in inputs}
    for target in outputs:
        if source := sources.get(_identity(target)):
            raise ShapeTokensError(f"writing {target} would replace the input {source}: choose another output")


def files_of(given: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """A folder stands for the files in it."""
    if not (files := find_files(given, suffixes) if given.is_dir() else [given]):
        raise ShapeTokensError(f"{given} holds no file that ends in {' '.join(suffixes)}")
    return files


def _plan_folder(inputs: list[Path], folder: Path, suffix: str) -> dict[Path, Path]:
    """`<stem><suffix>` for each input. A stem that comes again gets `-2`, `-3` and so on."""

    def folded(name: str) -> str:  # as Windows and macOS compare names
        return unicodedata.normalize("NFC", name).casefold()

    plan, taken, stems = {}, set(), {folded(source.stem) for source in inputs}
    for source in inputs:
        name, copy = source.stem, 1
        while folded(name) in taken or (copy > 1 and folded(name) in stems):
            copy += 1
            name = f"{source.stem}-{copy}"
        taken.add(folded(name))
        plan[source] = folder / f"{name}{suffix}"
    return plan


def _identity(path: Path) -> object:
    """The same for every name and link of one file."""
    real = Path(os.path.realpath(path))  # as it will be written: new/../a.ply is a.ply even before new exists
    try:
        status = real.stat()
    except OSError:
        return real
    return (status.st_dev, status.st_ino) if status.st_ino else real
