import subprocess
import sys

BLENDER_SIDE = """
import sys
sys.modules.update(dict.fromkeys(["torch", "scipy", "trimesh", "PIL", "psutil", "tqdm", "safetensors"]))
import shape_tokens.client, shape_tokens.connection, shape_tokens.files, shape_tokens.protocol
"""


def test_what_blender_imports_needs_only_numpy_zmq_and_msgpack():
    run = subprocess.run([sys.executable, "-c", BLENDER_SIDE], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
