"""`python -m shape_tokens` is the `shape-tokens` command."""

import sys

from .cli import main

sys.exit(main())
