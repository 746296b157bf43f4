import os
import subprocess
import sys

import pytest

LOAD = "import gc, os, shape_tokens; shape_tokens.load(); print(os.environ['OMP_WAIT_POLICY'], gc.isenabled())"


@pytest.mark.parametrize(("chosen", "policy"), [({}, "PASSIVE"), ({"OMP_WAIT_POLICY": "ACTIVE"}, "ACTIVE")])
def test_waiting_threads_sleep_unless_the_user_says_otherwise(chosen, policy):
    environment = {name: value for name, value in os.environ.items() if name != "OMP_WAIT_POLICY"} | chosen
    run = subprocess.run([sys.executable, "-c", LOAD], env=environment, capture_output=True, text=True, check=True)
    assert run.stdout.split() == [policy, "True"]
