"""The command lines behind `train.py` and `evaluate.py`."""
