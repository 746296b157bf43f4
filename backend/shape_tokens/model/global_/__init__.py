"""The paper's model: a fixed set of tokens, each of which may speak of the whole shape."""

from .config import GlobalConfig
from .network import GlobalNetwork

__all__ = ["GlobalConfig", "GlobalNetwork"]
