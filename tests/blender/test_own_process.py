import subprocess
import sys
from pathlib import Path

import pytest


def test_the_add_on():
    failure = subprocess.run([sys.executable, "-c", "import bpy"], capture_output=True, text=True).stderr
    if "ImportError" in failure or "ModuleNotFoundError" in failure:
        pytest.skip(f"needs Blender as a module, with its system libraries: {failure.splitlines()[-1]}")
    run = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=Path(__file__).parent, capture_output=True)
    if run.returncode:
        pytest.fail((run.stdout + run.stderr).decode(errors="replace"), pytrace=False)
