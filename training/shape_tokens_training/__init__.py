"""Data, losses, the training loop and evaluation for Shape Tokens models."""
