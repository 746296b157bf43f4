"""Tokens and embeddings take most of a first run, so they are kept on disk."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from shape_tokens.files import atomic_write


@dataclass(frozen=True)
class Cache:
    folder: Path

    def path(self, key: str) -> Path:
        return self.folder / f"{hashlib.sha256(key.encode(errors='replace')).hexdigest()[:32]}.npy"

    def get(self, key: str, make: Callable[[], np.ndarray]) -> np.ndarray:
        """`key` names the shape or the texts, and the model. It comes back in half precision."""
        with suppress(OSError, ValueError, EOFError):
            return np.load(self.path(key))
        array = make().astype(np.float16)
        with atomic_write(self.path(key)) as temporary:
            np.save(temporary, array)
        return array
