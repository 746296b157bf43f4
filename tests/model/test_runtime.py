import os
import subprocess
import sys

import pytest

LOAD = "import gc, os, shape_tokens; shape_tokens.load(); print(os.getenv('GOMP_SPINCOUNT'), gc.isenabled())"


@pytest.mark.parametrize(("chosen", "spins"), [({}, "10000"), ({"OMP_WAIT_POLICY": "ACTIVE"}, "None")])
def test_waiting_threads_soon_sleep_unless_the_user_says_otherwise(chosen, spins):
    environment = {name: value for name, value in os.environ.items() if "OMP_" not in name} | chosen
    run = subprocess.run([sys.executable, "-c", LOAD], env=environment, capture_output=True, text=True, check=True)
    assert run.stdout.split() == [spins, "True"]
