"""Train a naming head: `python training/train_head.py --data DIR --out RUN`."""

import sys

from shape_tokens_training.commands.train_head import main

if __name__ == "__main__":
    sys.exit(main())
