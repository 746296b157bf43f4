"""Run the Windows zip and the tests under Wine, with no C++ runtime installed and no network.

It needs Linux, root, debootstrap, iproute2 and micromamba. The folder takes about 6 GB, and later runs reuse it.
"""

import argparse
import shutil
import socket
import subprocess
import sys
from pathlib import Path

from backend_archive import ROOT, TORCH, cpp_runtime, requirements, uv
from try_extension import USER

# Wine has its own versions of these, which would hide that a new Windows lacks them.
CPP_LIBRARIES = ("concrt140", "msvcp140", "msvcp140_1", "msvcp140_2", "msvcp140_atomic_wait", "vcomp140")
VARIABLES = {
    "HOME": "/w",
    "KMP_AFFINITY": "disabled",  # Intel's OpenMP cannot read the processors' layout from Wine
    "LANG": "C.UTF-8",
    "PATH": "/usr/bin",
    "PYTHONUTF8": "1",
    "WINEDEBUG": "-all",
    "WINEDLLOVERRIDES": f"mscoree,mshtml,winedbg.exe=;ucrtbase=n,b;{','.join(CPP_LIBRARIES)}=n",
    "WINEPREFIX": "/w/prefix",
    "XDG_RUNTIME_DIR": "/tmp",
}
ENTER = """set -o pipefail; ip link set lo up
mount -t proc proc "$0/proc"; mount --rbind /dev "$0/dev"; mount --rbind /sys "$0/sys"; mount -t tmpfs tmp "$0/tmp"
chroot "$0" env -i -C /w/src "$@" </dev/null 2>&1 | cat"""
BPY = "bpy==4.5.*"
TESTS = ("tests/files", "tests/cli", "tests/backend", "tests/blender/test_own_process.py")


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True)


class Windows:
    """A Debian 13 chroot with Wine 10. Its C:/python is as bare as Blender's, and C:/env has the tests' packages."""

    def __init__(self, folder: Path) -> None:
        self.root = folder / "root"
        self.source, self.drive = self.root / "w/src", self.root / "w/prefix/drive_c"

    def wine(self, *command: str, **variables: str) -> int:
        """Every process and mount ends with the command."""
        settings = (f"{name}={value}" for name, value in (VARIABLES | variables).items())
        unshare = ["unshare", "--mount", "--net", "--pid", "--fork", "--kill-child"]
        script = ["sh", "-c", 'wine "$@"; code=$?; wineserver -k; wineserver -w; exit $code', "sh"]
        return subprocess.run([*unshare, "bash", "-c", ENTER, self.root, *settings, *script, *command]).returncode

    def install_wine(self) -> None:
        if not (self.root / "usr/lib/wine").exists():
            run("debootstrap", "--variant=minbase", "trixie", self.root)
            run("chroot", self.root, "apt-get", "install", "-y", "--no-install-recommends", "wine", "wine64")
        (self.root / "etc/hosts").write_text(f"127.0.0.1 localhost {socket.gethostname()}\n")

    def copy_checkout(self) -> None:
        shutil.rmtree(self.source, ignore_errors=True)
        shutil.copytree(ROOT, self.source, ignore=shutil.ignore_patterns(".git", ".venv", ".*_cache", "build", "dist"))

    def install_python(self) -> None:
        if (self.drive / "env").exists():
            return
        python = self.drive / "python"
        self.wine("wineboot", "--init")
        conda = ["--platform=win-64", "--override-channels", "--channel=conda-forge", "python=3.11"]
        run("micromamba", "create", "-qy", "--root-prefix", self.root / "w/mamba", "--prefix", python, *conda)
        for name in ("lib", "bin"):  # Linux's layout, where "lib" would clash with "Lib"
            shutil.rmtree(python / name, ignore_errors=True)
        for name in ("ucrtbase", *CPP_LIBRARIES):
            (self.drive / "windows/system32" / f"{name}.dll").unlink(missing_ok=True)
        shutil.copy(
            python / "ucrtbase.dll", self.drive / "windows/system32"
        )  # part of Windows, and Wine's is not whole
        for path in [path for path in python.rglob("*.dll") if path.stem in CPP_LIBRARIES]:
            path.unlink()
        self.wine("C:/python/python.exe", "-m", "venv", "--without-pip", "C:/env")

    def install_packages(self, environment: str, *packages: str | Path) -> None:
        """With a C++ runtime that only these packages see, as Blender has one that its Python does not."""
        folder = self.drive / environment / "Lib/site-packages"
        flags = "--python-platform=windows", "--python-version=3.11", f"--python={sys.executable}"
        uv("pip", "install", "--target", folder, *flags, *packages)
        for place, data in cpp_runtime().items():
            (folder / place).parent.mkdir(exist_ok=True)
            (folder / place).write_bytes(data)
        runtime = f"C:/{environment}/Lib/site-packages/bin"
        (folder / "runtime.pth").write_text(f"import os; os.add_dll_directory({runtime!r})")

    def build(self, *flags: str) -> str:
        shutil.rmtree(folder := self.root / "w/dist", ignore_errors=True)
        run(
            sys.executable,
            ROOT / "tools/build_extension.py",
            "--platform=windows-x64",
            "--python=3.11",
            "-o",
            folder,
            *flags,
        )
        return f"Z:/w/dist/{next(folder.glob('*.zip')).name}"

    def try_zip(self) -> int:
        self.install_packages("python", BPY)
        return self.wine("C:/python/python.exe", "tools/try_extension.py", self.build())

    def test(self, arguments: list[str]) -> int:
        self.install_packages("env", BPY, TORCH, "hypothesis", "pytest", *requirements("scans"))
        (self.drive / "env/Lib/site-packages/checkout.pth").write_text("Z:/w/src/backend\nZ:/w/src/training\n")
        (self.drive / "users" / USER).mkdir(exist_ok=True)
        pytest = "-m", "pytest", "-q", "--tb=short", f"--basetemp=C:/users/{USER}/tests"
        archive = self.build("--without-backend")
        return self.wine("C:/env/Scripts/python.exe", *pytest, *arguments, SHAPE_TOKENS_TEST_ZIP=archive)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where Wine and its drive are kept")
    parser.add_argument("--only", choices=("zip", "tests"))
    parser.add_argument("--pytest", nargs=argparse.REMAINDER, default=list(TESTS), help="its arguments")
    arguments = parser.parse_args()
    windows = Windows(arguments.folder.resolve())
    windows.install_wine()
    windows.copy_checkout()
    windows.install_python()
    zip_failed = arguments.only != "tests" and windows.try_zip()
    tests_failed = arguments.only != "zip" and windows.test(arguments.pytest)
    return 1 if zip_failed or tests_failed else 0


if __name__ == "__main__":
    sys.exit(main())
