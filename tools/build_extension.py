"""Build and validate the Blender extension: one zip for Linux, Windows and macOS."""

import argparse
import importlib.util
import json
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zlib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LIBRARIES = ("pyzmq==27.3.0", "msgpack==1.2.4", "filelock==4.7.0")  # numpy is Blender's own
INSTALLER = "pip==26.3.1"  # some Blenders have no pip, so this one runs straight from its wheel
PYTHONS = ("3.11", "3.13")
PLATFORM_TAGS = {
    "linux-x64": ("manylinux_2_28_x86_64", "manylinux2014_x86_64"),
    "windows-x64": ("win_amd64",),
    "macos-arm64": ("macosx_11_0_arm64",),
}


def pip(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *arguments, "--no-deps"], check=True)


def blender_extension_command() -> list[str | Path]:
    """Blender's own packaging tool, from the bpy module or else from the program."""
    if (bpy := importlib.util.find_spec("bpy")) and bpy.origin:
        return [sys.executable, next(Path(bpy.origin).parent.glob("*/scripts/addons_core/bl_pkg/cli/blender_ext.py"))]
    if blender := shutil.which("blender"):
        return [blender, "--command", "extension"]
    raise SystemExit("Blender validates the zip: put `blender` on the PATH, or run `pip install bpy`")


def third_party_wheels(platforms: list[str]) -> Path:
    """A folder with `wheels` and `installer`, downloaded once for each set of pins."""
    pins = repr((LIBRARIES, INSTALLER, PYTHONS, [PLATFORM_TAGS[platform] for platform in platforms]))
    cache = ROOT / "build" / f"wheels-{zlib.crc32(pins.encode()):08x}"
    if not cache.exists():
        partial = cache.with_suffix(".partial")
        download = ("download", "--only-binary=:all:", "--dest")
        pip(*download, partial / "installer", INSTALLER)
        for platform in platforms:
            tags = [f"--platform={tag}" for tag in PLATFORM_TAGS[platform]]
            for python in PYTHONS:
                pip(*download, partial / "wheels", f"--python-version={python}", *tags, *LIBRARIES)
        partial.rename(cache)
    return cache


def build(folder: Path) -> Path:
    blender = blender_extension_command()
    text = (ROOT / "blender_manifest.toml").read_text(encoding="utf-8")
    manifest = tomllib.loads(text)
    archive = folder / f"{manifest['id']}-{manifest['version']}.zip"
    folder.mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryDirectory() as temporary:
        stage = Path(shutil.copytree(ROOT / "blender_addon", Path(temporary, "stage")))
        shutil.copytree(third_party_wheels(manifest["platforms"]), stage, dirs_exist_ok=True)
        pip("wheel", "--wheel-dir", stage / "wheels", ROOT)
        wheels = sorted(f"./wheels/{wheel.name}" for wheel in (stage / "wheels").iterdir())
        text = text.replace("wheels = []", f"wheels = {json.dumps(wheels, indent=2)}")
        (stage / "blender_manifest.toml").write_text(text, encoding="utf-8")
        subprocess.run([*blender, "build", "--source-dir", stage, "--output-filepath", archive], check=True)
    subprocess.run([*blender, "validate", archive], check=True)
    return archive


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--out", type=Path, default=ROOT / "dist", help="the folder for the zip")
    print(build(parser.parse_args().out.resolve()))
