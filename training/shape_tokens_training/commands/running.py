"""Messages and exit codes, the same for each command."""

import logging
import os
import sys
from collections.abc import Callable
from io import TextIOWrapper

from tqdm.contrib.logging import logging_redirect_tqdm

from shape_tokens.failures import explain


def run_command(command: Callable[[], object]) -> int:
    log = logging.getLogger("shape_tokens_training")
    log.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    log.handlers = [logging.StreamHandler()]
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a category's name may be more than the terminal can show
    try:
        with logging_redirect_tqdm([log]):
            command()
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        print(f"error: {explain(error)}", file=sys.stderr)
        return 1
    return 0
