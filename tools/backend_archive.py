"""The archive of the backend's libraries for one platform and Python: PyTorch's CPU build and everything else."""

import asyncio
import os
import re
import subprocess
import sys
import tempfile
import tomllib
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CACHE = ROOT / "build"
TORCH, UV, RATTLER = "torch==2.13.0", "uv==0.14.0", "py-rattler==0.30.2"
# Microsoft's C++ runtime, which torch's wheel and a new Windows both lack: conda-forge's packages of 14.51.36247.
CPP_RUNTIME = {
    "vc14_runtime": "4e4cb599cdc41bf2109d1464c127b5bcbddf548ce3e322e612afb691338b48f8",
    "vcomp14": "731e043390c9457299484d39e427221fc868a9249540a498a5a4f6456c7744d1",
}
TORCH_CPU_INDEX = "https://download.pytorch.org/whl/cpu"

MANYLINUX = [*(f"manylinux_2_{minor}_x86_64" for minor in range(5, 29)), "manylinux2014_x86_64"]
# For each platform: uv's name for it, and the tags of the wheels that run on it.
PLATFORMS = {
    "linux-x64": (
        "x86_64-manylinux_2_28",
        MANYLINUX,
    ),
    "windows-x64": ("x86_64-pc-windows-msvc", ["win_amd64"]),
    "macos-arm64": ("aarch64-apple-darwin", ["macosx_14_0_arm64"]),
}
# CUDA's libraries, what torch needs only to compile, and what only training uses.
UNUSED_PACKAGES = re.compile(r"(cuda-.*|nvidia-.*|triton|networkx|setuptools|trimesh)==")
UNUSED_FILES = re.compile(
    r"\.(a|h|hpp|cuh|lib|pxd|pyi|pyx)$|/tests/|^torch/(include|share|test)/|^torch/bin/(?!torch_shm_manager)"
    r"|^torch/lib/lib\w*test\w*\.so$|\.dist-info/(?!METADATA$)"
    r"|^scipy/(io|signal|stats)/|^PIL/_avif\.|^pillow\.libs/libavif"
)
PROGRAMS = re.compile(r"\.data/scripts/uv(\.exe)?$")
LICENCE = re.compile(r"(?i)\.dist-info/licenses/|/[^/]*(licen[cs]e|copying|notice)[^/]*(?<!\.py)$")


@dataclass(frozen=True)
class Target:
    platform: str
    python: str

    def download(self, folder: Path, *arguments: str) -> None:
        tags = (f"--platform={tag}" for tag in PLATFORMS[self.platform][1])
        pip("download", "--only-binary=:all:", f"--python-version={self.python}", *tags, "--dest", folder, *arguments)


def pip(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "pip", "-qq", *arguments, "--no-deps"], check=True)


def checksum(*parts: object) -> str:
    return f"{zlib.crc32(repr(parts).encode()):08x}"


def tool(pin: str) -> Path:
    """The folder of a package that only the build needs."""
    if not (folder := CACHE / pin.replace("==", "-")).exists():
        pip("install", "--target", folder, pin)
    return folder


def uv(*arguments: str | Path, stdin: str = "") -> str:
    """pip reads a dependency's markers as on this machine, so uv is the one to resolve for another."""
    folder, variables = tool(UV), {**os.environ, "MACOSX_DEPLOYMENT_TARGET": "14.0"}
    variables.pop("UV_TORCH_BACKEND", None)  # it would rename torch for the platform that we build on
    command = [next(folder.glob("*/uv.exe"), folder / "bin" / "uv"), "--quiet", "--system-certs", *arguments]
    return subprocess.run(command, input=stdin, env=variables, stdout=subprocess.PIPE, text=True, check=True).stdout


def requirements(*extras: str) -> list[str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    return [*project["dependencies"], *(line for extra in extras for line in project["optional-dependencies"][extra])]


def resolve(target: Target) -> list[str]:
    wanted = "\n".join([*requirements("scans"), TORCH, UV])
    flags = f"--python-platform={PLATFORMS[target.platform][0]}", f"--python-version={target.python}"
    pins = uv("pip", "compile", "-", "--only-binary=:all:", "--no-header", "--no-annotate", *flags, stdin=wanted)
    return [pin for pin in pins.split() if not UNUSED_PACKAGES.match(pin)]


def download(target: Target, pins: list[str], folder: Path) -> None:
    if target.platform != "linux-x64":
        return target.download(folder, *pins)
    target.download(folder, *(pin for pin in pins if pin != TORCH))
    try:  # PyPI's torch for Linux is the CUDA build, but pip's own configuration may lead to the other
        target.download(folder, "--quiet", f"{TORCH}+cpu")
    except subprocess.CalledProcessError:
        target.download(folder, f"--index-url={TORCH_CPU_INDEX}", f"{TORCH}+cpu")


def cpp_runtime() -> dict[str, bytes]:
    """Its libraries and licence, by their places in the archive."""
    sys.path.append(str(tool(RATTLER)))
    from rattler import Client, Gateway
    from rattler.package_streaming import download_and_extract

    async def fetch(folder: Path) -> None:
        gateway = Gateway(cache_dir=CACHE / "conda-forge")
        for name, sha256 in CPP_RUNTIME.items():
            found = await gateway.query(["conda-forge"], ["win-64"], [f"{name}[sha256={sha256}]"], recursive=False)
            digest, _ = await download_and_extract(Client(), found[0][0].url, folder / name)
            if digest.hex() != sha256:
                raise SystemExit(f"the download of {name} does not have its pinned hash")

    with tempfile.TemporaryDirectory() as temporary:
        asyncio.run(fetch(folder := Path(temporary)))
        places = {f"bin/{file.name}": file for file in folder.glob("*/*.dll")}
        for suffix in ("txt", "docx"):  # the plain text is only a copy of the terms
            places[f"licenses/cpp_runtime.{suffix}"] = folder / f"vc14_runtime/info/licenses/LICENSE.{suffix.upper()}"
        return {place: file.read_bytes() for place, file in sorted(places.items())}


def place_of(name: str) -> str | None:
    """Where in the archive a wheel's file goes, if it is ever loaded."""
    if PROGRAMS.search(name):
        return f"bin/{name.rpartition('/')[2]}"
    is_data = name.partition("/")[0].endswith(".data")
    return None if is_data or name.endswith("/") or UNUSED_FILES.search(name) or LICENCE.search(name) else name


def licence_of(wheel: zipfile.ZipFile) -> bytes:
    """All its licence files as one, since torch's lie too deep for Windows."""
    names = [name for name in wheel.namelist() if LICENCE.search(name) and not name.endswith("/")]
    if not names:
        raise SystemExit(f"{wheel.filename} has no licence file, so it cannot be shipped")
    return b"\n\n".join(f"==== {name} ====\n\n".encode() + wheel.read(name) for name in names)


def pack(wheels: Sequence[Path], pins: list[str], path: Path, others: Mapping[str, bytes] = {}) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("pins.txt", "\n".join(pins))  # what the add-on installs later must suit these
        for name, data in others.items():
            archive.writestr(name, data)
        for file in wheels:
            with zipfile.ZipFile(file) as wheel:
                archive.writestr(f"licenses/{file.name.partition('-')[0].lower()}.txt", licence_of(wheel))
                for name in wheel.namelist():
                    if place := place_of(name):
                        archive.writestr(place, wheel.read(name))


def backend_archive(target: Target) -> Path:
    """It is made once for each set of versions. Its name tells the add-on what it suits, and whether it is new."""
    pins = resolve(target)
    name = f"{target.platform}-python{target.python}-{checksum(pins, Path(__file__).read_bytes())}"
    if not (path := CACHE / f"backend-{name}.zip").exists():
        folder = CACHE / f"wheels-{checksum(target, pins)}"
        download(target, pins, folder)
        runtime = cpp_runtime() if target.platform == "windows-x64" else {}
        pack(sorted(folder.glob("*.whl")), pins, path.with_suffix(".partial"), runtime)
        path.with_suffix(".partial").replace(path)
    return path
