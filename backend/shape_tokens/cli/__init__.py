"""The `shape-tokens` command. torch is imported only when a model is loaded, so `--help` and `--server` are quick."""

import atexit
import gc
import logging
import sys
from collections.abc import Sequence

from ..failures import explain
from .arguments import parse_arguments
from .console import complain


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")  # a name that the terminal cannot show is no failure
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("shape_tokens").setLevel(logging.INFO)
    atexit.register(gc.freeze)  # spares a last search of all of torch for garbage
    try:
        return arguments.run(arguments)
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        complain(explain(error))
        return 1
