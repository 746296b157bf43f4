"""Use the add-on in a real Blender window, with real clicks and keys, and take screenshots.

Needs Linux with blender, xvfb-run, xdotool, xwd and netpbm. It starts unconfigured, so it downloads PyTorch
and the text model.
"""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

WIDTH, HEIGHT = 1280, 800

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zip", type=os.path.abspath, help="the built extension")
    parser.add_argument("-o", "--out", type=os.path.abspath, required=True, help="the folder for the screenshots")
    parser.add_argument("--blender", default="blender")
    parser.add_argument("--python", help="make the backend's environment from this Python, not from Blender's")
    parser.add_argument("--torch-index", help="a mirror of PyTorch's index")
    arguments = parser.parse_args()

    screen = ["xvfb-run", "--auto-servernum", f"--server-args=-screen 0 {WIDTH}x{HEIGHT}x24"]
    window = [arguments.blender, "--window-geometry", "0", "0", str(WIDTH), str(HEIGHT)]
    steps = ["--python", str(Path(__file__).with_name("window_steps.py")), "--", json.dumps(vars(arguments))]
    with tempfile.TemporaryDirectory() as home:
        subprocess.run([*screen, *window, *steps], env={**os.environ, "BLENDER_USER_RESOURCES": home}, check=True)
        if not Path(home, "passed").exists():
            raise SystemExit("The run failed")
    print(f"Passed; the screenshots are in {arguments.out}")
