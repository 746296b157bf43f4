import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest


@pytest.mark.skipif(not find_spec("bpy"), reason="needs Blender as a module: pip install bpy")
def test_the_add_on():
    run = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=Path(__file__).parent, capture_output=True)
    if run.returncode:
        pytest.fail((run.stdout + run.stderr).decode(errors="replace"), pytrace=False)
