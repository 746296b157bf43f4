"""The add-on's preferences, and the backend that they describe."""

import os
import sys
import zlib
from pathlib import Path

import bpy
from bpy.props import EnumProperty, StringProperty

from .backend import torch_build
from .backend.manager import Backend, Settings
from .settings import with_properties
from .widgets import draw_backend

_backend: Backend | None = None


@with_properties(
    kind=EnumProperty(
        name="Backend",
        items=[
            ("MANAGED", "Managed", "The add-on installs and runs its own backend"),
            ("PYTHON", "Existing Python", "Run the backend with a Python that has PyTorch and the other dependencies"),
            ("REMOTE", "Remote Server", "Use a running `shape-tokens serve`, on this machine or another"),
        ],
    ),
    python=StringProperty(name="Python", description="The interpreter's executable", subtype="FILE_PATH"),
    connection_file=StringProperty(
        name="Connection File", description="A copy of the file that the server wrote", subtype="FILE_PATH"
    ),
    address=StringProperty(name="Address", description="host:port, if it differs from the one in the connection file"),
    device=StringProperty(name="Device", description="auto, cpu, mps, cuda or cuda:N", default="auto"),
    checkpoint=StringProperty(
        name="Checkpoint", description="A .safetensors model to use in place of the shipped one", subtype="FILE_PATH"
    ),
    torch_index=StringProperty(
        name="PyTorch Index", description="Where to download PyTorch; change it for a mirror", default=torch_build.INDEX
    ),
)
class Preferences(bpy.types.AddonPreferences):
    bl_idname = __package__

    def draw(self, context: bpy.types.Context) -> None:
        self.layout.use_property_split = True
        self.layout.row().prop(self, "kind", expand=True)
        shown = {
            "MANAGED": ("device", "checkpoint", "torch_index"),
            "PYTHON": ("python", "device", "checkpoint"),
            "REMOTE": ("connection_file", "address"),
        }
        for name in shown[self.kind]:
            self.layout.prop(self, name)
        draw_backend(self.layout.box(), context, backend())
        if self.kind == "MANAGED":
            self.layout.operator("shape_tokens.remove_backend", icon="TRASH")


def preferences() -> Preferences:
    return bpy.context.preferences.addons[__package__].preferences


def backend() -> Backend:
    """This Blender's backend. It stops when the preferences change, and the next job starts it anew."""
    global _backend
    chosen = preferences()
    settings = Settings(
        kind=chosen.kind,
        python=absolute(chosen.python),
        connection_file=absolute(chosen.connection_file),
        address=chosen.address.strip(),
        device=chosen.device.strip().lower() or "auto",
        checkpoint=absolute(chosen.checkpoint),
    )
    _backend = _backend or Backend(environment_folder(), settings)
    _backend.configure(settings)
    return _backend


def environment_folder() -> Path:
    folder = Path(bpy.utils.extension_path_user(__package__)) / "backend"
    if sys.platform == "win32":  # that deep, torch's files would pass the limit of 260 characters for a path
        return Path(os.environ["LOCALAPPDATA"], "shape-tokens", f"{zlib.crc32(bytes(folder)):08x}")
    return folder


def close_backend() -> None:
    global _backend
    if _backend:
        _backend.close()
    _backend = None


def absolute(path: str) -> str:
    """Links stay as they are: a virtual environment's Python is one."""
    path = path.strip().strip('"')  # Windows copies paths in quotes
    return path and str(Path(bpy.path.abspath(path)).expanduser().absolute())
