"""The headless server: `startup` makes it listen, `service` answers requests, and `scheduler` shares out the time."""

from .startup import serve

__all__ = ["serve"]
