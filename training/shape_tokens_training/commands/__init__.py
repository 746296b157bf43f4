"""The command lines behind `train.py`, `train_head.py` and `evaluate.py`."""

from shape_tokens.runtime import importing_torch

with importing_torch():
    import torch  # noqa: F401
