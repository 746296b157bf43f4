"""The backend's libraries on disk: those from the zip, unpacked on first use, and the two optional downloads.

Each is a folder, which counts only once it is marked as complete, so an interrupted one is never used.
"""

import os
import platform
import shutil
import sys
import zlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from shape_tokens.errors import ShapeTokensError

from ..tasks import Step, Task
from .child import Child

PYTHON = "python{}.{}".format(*sys.version_info)
ISOLATED = ("-I", "-S", "-u", "-X", "utf8")  # from Blender's packages and the user's
COMPLETE = "complete"
OLDEST_MACOS = 14  # that PyTorch supports
OTHERWISE = "or choose Existing Python or Remote Server in the add-on's preferences"


def remove_folder(path: Path) -> None:
    """Windows takes paths of over 260 characters, which a download's licences have, only with this prefix."""
    with suppress(OSError):
        (path / COMPLETE).unlink()
    shutil.rmtree(f"\\\\?\\{path}" if sys.platform == "win32" else path, ignore_errors=True)


def _script(name: str) -> list[str | Path]:
    return [sys.executable, *ISOLATED, Path(__file__).with_name(name)]


class Environment:
    def __init__(self, folder: Path, wheel: Path, archive: Path | None, log: Path) -> None:
        self.folder, self.wheel, self.archive, self.log = folder, wheel, archive, log
        self.cuda, self.text, self.models = folder / f"cuda-{PYTHON}", folder / f"text-{PYTHON}", folder / "models"

    @cached_property
    def bundled(self) -> Path:
        """Its name changes with every build of the add-on, and is short for Windows' sake."""
        name = self.archive.name if self.archive else ""
        return self.folder / f"{zlib.crc32(name.encode() + self.wheel.read_bytes()):08x}"

    @property
    def takes_space(self) -> bool:
        return any(map(Path.is_dir, self.folder.glob("*")))

    def has(self, part: Path) -> bool:
        return (part / COMPLETE).exists()

    def command(self) -> list[str | Path]:
        """What runs `shape-tokens`. The first folder that has a package wins."""
        folders = filter(self.has, (self.cuda, self.bundled, self.text))
        return [*_script("launch.py"), *folders, "--"]

    def unpack(self) -> Task[None]:
        yield from self._make(self.bundled, self._unpack)

    def download_text(self, requirements: Sequence[str]) -> Task[None]:
        yield from self.unpack()
        yield from self._make(self.text, lambda: self._download(self.text, "the text library", *requirements))

    def download_cuda(self, index: str) -> Task[None]:
        """uv knows which build suits the driver, unless the user names an index."""

        def download() -> Task[None]:
            source = f"--index={index}" if index else "--torch-backend=auto"
            yield from self._download(self.cuda, "PyTorch for NVIDIA GPUs", "torch", source)
            if not any(self.cuda.glob("torch/lib/*torch_cuda.*")):
                cause = f"{index} has no CUDA build of it" if index else "the NVIDIA driver is too old: update it"
                raise ShapeTokensError(f"only PyTorch's CPU build could be found, because {cause}")

        yield from self.unpack()
        yield from self._make(self.cuda, download)

    def remove(self) -> Task[None]:
        with (yield from self._locked()):
            self._keep_only()

    def _unpack(self) -> Task[None]:
        if not self.archive:
            raise ShapeTokensError(f"this zip was built without the backend: install a full one, {OTHERWISE}")
        if f"-{PYTHON}-" not in self.archive.name:
            raise ShapeTokensError(f"this Blender has {PYTHON}: install the zip that was built for it, {OTHERWISE}")
        if sys.platform == "darwin" and int(platform.mac_ver()[0].partition(".")[0]) < OLDEST_MACOS:
            raise ShapeTokensError(f"PyTorch needs macOS {OLDEST_MACOS} or newer: update macOS, {OTHERWISE}")
        command = [*_script("unpack.py"), self.bundled, self.archive, self.wheel]
        yield from self._run("Unpacking the backend, only this once", f"cannot unpack to {self.folder}", command)
        # What an earlier version left goes. Its downloads stay if they still suit this one's libraries.
        self._keep_only(self.bundled, self.models, *filter(self._suits, (self.cuda, self.text)))

    def _suits(self, part: Path) -> bool:
        """Whether each package that it shares with the bundled ones has the same version, or a build of it."""
        ours, theirs = (
            dict(it.stem.lower().partition("+")[0].split("-", 1) for it in folder.glob("*.dist-info"))
            for folder in (self.bundled, part)
        )
        return all(ours.get(name, version) == version for name, version in theirs.items())

    def _download(self, part: Path, what: str, *arguments: str) -> Task[None]:
        uv = next(self.bundled.glob("bin/uv*"))
        uv.chmod(0o755)
        flags = "--system-certs --only-binary=:all: --no-progress --color=never --no-cache"
        command: list[str | Path] = [uv, "pip", "install", *flags.split(), "--python", sys.executable, "--target", part]
        # uv splits this one path at its spaces, so it is given as a URL.
        command += [f"--constraints={(self.bundled / 'pins.txt').as_uri()}", *arguments]
        scratch = self.folder / "tmp"  # on the same disk, since /tmp may be too small
        scratch.mkdir(exist_ok=True)
        try:
            variables = dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(scratch))
            yield from self._run(f"Downloading {what}", f"cannot download {what}", command, **variables)
        finally:
            remove_folder(scratch)

    def _make(self, part: Path, fill: Callable[[], Task[None]]) -> Task[None]:
        if self.has(part):
            return
        with (yield from self._locked()):
            if self.has(part):  # another Blender made it while we waited
                return
            remove_folder(part)
            try:
                yield from fill()
                (part / COMPLETE).touch()
            except BaseException:
                remove_folder(part)
                raise

    def _run(self, doing: str, failure: str, command: Sequence[str | Path], **variables: str) -> Task[None]:
        child = Child(command, self.log, **variables)
        try:
            while child.running:
                yield Step(doing)
        finally:
            child.stop()
        if child.process.returncode:
            raise ShapeTokensError(f"{failure}: {child.why_it_ended()}")

    def _locked(self) -> Task[AbstractContextManager]:
        self.folder.mkdir(parents=True, exist_ok=True)
        while True:
            with suppress(Timeout):
                return FileLock(self.folder / "lock").acquire(timeout=0)
            yield Step("Waiting for another Blender")

    def _keep_only(self, *parts: Path) -> None:
        for path in set(filter(Path.is_dir, self.folder.iterdir())) - set(parts):
            remove_folder(path)


def folder_for(own: str) -> Path:
    """Where the backend goes, given the add-on's user folder, which Blender deletes along with the add-on."""
    if sys.platform != "win32" and os.access(own, os.W_OK):
        return Path(own, "backend")
    # On Windows that folder lies too deep for the limit of 260 characters, and in a read-only Blender it is no use.
    cache = os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(cache, "shape-tokens", f"{zlib.crc32(bytes(Path(own, 'backend'))):08x}")
