"""Pairs two clouds point for point, with short distances, in close to linear time."""

import numpy as np


def pair_up(first: np.ndarray, second: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each row of `first`, its own row of `second`."""
    orders = []
    for points in (first, second):
        order = np.arange(len(points))
        for level in range(len(points).bit_length()):
            group = np.arange(len(points)) * 2**level // len(points)
            order = order[np.lexsort((points[order, level % 3], group))]
        orders.append(order)
    return orders[1][orders[0].argsort()]
