"""What naming takes and gives, and which scores count as a match. A score is the dot product of two embeddings."""

from dataclasses import dataclass

import numpy as np

Up = str | np.ndarray | None  # "y", "z" or a direction [3]

PHRASE, NEAR_BEST = 0.3, 0.5  # on the validation split, about three in four matches then have the right label
SIMILAR = 0.55  # a plain chair and a plain table score nearly 0.5


@dataclass(frozen=True)
class Label:
    label: str
    score: float  # a probability, among the labels that were tried


def phrase_matches(scores: np.ndarray) -> np.ndarray:
    """Which shapes fit a phrase: well enough, and nearly as well as the best."""
    return scores >= max(PHRASE, NEAR_BEST * scores.max(initial=0))


def similar_matches(scores: np.ndarray, threshold: float = SIMILAR) -> np.ndarray:
    """Which shapes are like an example. At a threshold of 1 its copies still are, despite rounding."""
    return scores >= threshold - 1e-4
