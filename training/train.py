"""Train a model: `python training/train.py --preset default --data DIR --out RUN`."""

import sys

from shape_tokens_training.commands.train import main

if __name__ == "__main__":
    sys.exit(main())
