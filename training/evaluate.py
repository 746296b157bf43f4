"""Score a model: `python training/evaluate.py --model RUN/best.safetensors --data DIR --out FOLDER`."""

import sys

from shape_tokens_training.commands.evaluate import main

if __name__ == "__main__":
    sys.exit(main())
