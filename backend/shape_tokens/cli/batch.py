"""Run a command on many files, so that a bad one loses nothing else and a rerun repeats nothing."""

import os
import threading
from argparse import Namespace
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from pathlib import Path
from typing import TypeVar

from ..api import Operations
from ..errors import ShapeTokensError, Unreachable
from ..failures import explain
from ..files import find_collection, written_by_us
from ..files.dependencies import Stamps, depend_on, noting_dependencies, stamp
from ..progress import Progress
from ..wording import counted
from .arguments import expand
from .backend import open_backend
from .cluster import finishing_together, rank_and_size
from .console import complain, progress_bar
from .journal import Journal
from .outputs import plan_outputs

Input = TypeVar("Input")
Converter = Callable[[Operations, Input, Path, Progress], str]  # makes the file from the input, and describes it

# The arguments that have no bearing on what an output holds.
NOT_SETTINGS = {"inputs", "output", "overwrite", "redo", "device", "server", "connection_file", "run", "parser"}


def run_batch(
    arguments: Namespace,
    reads: tuple[str, ...],
    writes: tuple[str, ...],
    read: Callable[[Path], Input],
    convert: Converter[Input],
) -> int:
    """Make a file from each input of this process's share that lacks one. `reads` and `writes` are suffixes."""
    output, (rank, size) = Path(os.path.realpath(arguments.output)), rank_and_size()

    def is_earlier_output(folder: Path, file: Path) -> bool:  # as in a second `reconstruct scans -o scans/clean`
        inside = file.suffix in writes and folder.resolve() in output.parents and output in file.resolve().parents
        return inside and written_by_us(file)

    def read_noting(source: Path) -> tuple[Input, Stamps]:
        with noting_dependencies() as stamps:
            return read(depend_on(source)), stamps

    names = find_inputs(arguments.inputs, reads, is_earlier_output)
    chosen = getattr(arguments, "format", None)
    plan = plan_outputs(names, arguments.output, (f".{chosen}",) if chosen else writes, arguments.overwrite)
    with finishing_together(), open_backend(arguments) as backend:
        share, to_folder = list(plan)[rank::size], Path(arguments.output) not in plan.values()
        if size > 1:
            complain(f"process {rank} of {size} takes {len(share):,} of {counted(len(plan), 'file')}")
        journal = Journal(output, _settings(arguments, backend), rank) if to_folder else None
        done = {source for source in share if journal and not arguments.redo and journal.has(source, plan[source])}
        for source in sorted(done):
            print(f"{source} -> {plan[source]}: skipped, already done", flush=True)
        sources = [source for source in share if source not in done]
        reading = _read_ahead(read_noting, sources)

        def work(source: Path, progress: Progress) -> str:
            content, stamps = next(reading).result()
            summary = convert(backend, content, plan[source], progress)
            if journal:
                journal.add(source, plan[source], stamps)
            return f"{source} -> {plan[source]}: {summary}"

        return run_each(sources, work, len(done))


def _settings(arguments: Namespace, backend: Operations) -> object:
    given = sorted((name, value) for name, value in vars(arguments).items() if name not in NOT_SETTINGS)
    status = backend.status()
    return arguments.run.__name__, given, status["version"], status["space"], arguments.model and stamp(arguments.model)


def _read_ahead(read: Callable[[Path], Input], sources: list[Path]) -> Iterator[Future[Input]]:
    """Yield each file once it is read and the next is started. Ctrl-C does not wait for these threads."""

    def start(source: Path) -> Future[Input]:
        def run() -> None:
            try:
                future.set_result(read(source))
            except BaseException as error:
                future.set_exception(error)

        future: Future[Input] = Future()
        threading.Thread(target=run, daemon=True).start()
        return future

    pending = deque(map(start, sources[:1]))
    for index in range(len(sources)):
        wait(pending)
        pending.extend(map(start, sources[index + 1 : index + 2]))
        yield pending.popleft()


def find_inputs(
    inputs: list[str], suffixes: tuple[str, ...], skip: Callable[[Path, Path], bool] = lambda folder, file: False
) -> dict[Path, Path]:
    """Each file that `inputs` stand for, with the relative name that its output mirrors."""
    paths, names = list(dict.fromkeys(map(Path, expand(inputs)))), {}
    for path in paths:
        if not path.is_dir():
            names[path] = Path(path.name)
            continue
        if not (files := [file for file in find_collection(path, suffixes) if not skip(path, file)]):
            raise ShapeTokensError(f"{path} holds no file that ends in {' '.join(suffixes)}")
        top = Path(os.path.abspath(path)).name if len(paths) > 1 else ""  # noqa: PTH100
        names |= {file: top / file.relative_to(path) for file in files}
    return names


def run_each(sources: list[Path], work: Callable[[Path, Progress], str], skipped: int = 0) -> int:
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
    if failures and (total := len(sources) + skipped) > 1:
        complain(f"{failures} of {total} files failed")
    return 1 if failures else 0
