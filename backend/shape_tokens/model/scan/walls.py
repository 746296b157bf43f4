"""Parts the faces of a wall that is only a few times as thick as the noise.

A patch's few points cannot tell two such faces from one noisier sheet. A thousand can: their heights have two peaks.
"""

import numpy as np

from ...geometry.neighbours import nearest

PROBES, REGIONS, REGION_PROBES = 16_384, 128, 1200
NEIGHBOURS, PARALLEL = 32, 0.9  # the points whose mean is the wall's middle, and the least cosine of their normals
FLAT_TOPPED = 2.8  # a kurtosis. That of one normal distribution is 3, give or take 0.14 in a region
SURE = 6  # standard errors of the kurtosis of all such regions together
VALLEY, PEAKS = 0.35, (0.55, 0.9)  # equal spans of heights, in deviations
DEEP_ENOUGH = (1.8, 2.3, 2.7), (0.7, 1.02, 1.15)  # by kurtosis: their ratio, half-way from two faces' to even noise's
RESOLVED = 1.6  # a kurtosis, below which the faces are so far apart that the network parts them itself
SINGLE = 0.7  # of a region's deviation: a place with less is a single sheet beside the wall


def onto_faces(measured: np.ndarray, predicted: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Shifts [n, 3] from the `predicted` places of shuffled points to the faces of their wall, or zeros."""
    shifts, probes = np.zeros_like(predicted), np.arange(min(len(measured), PROBES))
    heights, plain, _ = _heights(probes, measured, predicted, normals)
    probes, heights = probes[plain], heights[plain]
    if len(probes) < REGION_PROBES:
        return shifts
    centres = predicted[probes[:REGIONS]]
    region = nearest(centres, predicted[probes], REGION_PROBES)[1]
    deviation = np.sqrt(np.square(heights[region]).mean(1)) + 1e-20
    scores = np.abs(heights[region]) / deviation[:, None]
    kurtosis = (scores**4).mean(1)
    walled = (kurtosis < FLAT_TOPPED) & (kurtosis > RESOLVED)
    if not walled.any() or not _two_peaked(scores[walled].ravel()[np.unique(region[walled], return_index=True)[1]]):
        return shifts

    own = nearest(predicted, centres)[1][:, 0]
    chosen = np.flatnonzero(walled[own])
    heights, _, near = _heights(chosen, measured, predicted, normals)
    # Two equal normal distributions at ±a have a kurtosis of 3 - 2 (a / deviation)^4.
    half = (deviation * ((3 - kurtosis).clip(0) / 2) ** 0.25)[own[chosen]]
    moves = np.einsum("ij,ij->i", (measured - predicted)[chosen], normals[chosen])
    rough = np.sqrt(np.bincount(chosen, heights**2, len(measured))[near].mean(1))
    shift = (moves - heights + np.copysign(half, heights)) * (rough > SINGLE * deviation[own[chosen]])
    shifts[chosen] = shift[:, None] * normals[chosen]
    return shifts


def _two_peaked(scores: np.ndarray) -> bool:
    """Whether heights, in deviations, are surely flatter than normal noise, with a deeper valley than even noise."""
    kurtosis = (scores**4).mean() / (scores**2).mean() ** 2
    valley, peaks = (scores < VALLEY).sum(), ((scores > PEAKS[0]) & (scores < PEAKS[1])).sum()
    return bool(3 - kurtosis > SURE * (24 / len(scores)) ** 0.5 and valley < peaks * np.interp(kurtosis, *DEEP_ENOUGH))


def _heights(
    chosen: np.ndarray, measured: np.ndarray, predicted: np.ndarray, normals: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of the `chosen` points above the middle of their sheet, whether no crease is near, and their neighbours."""
    near = nearest(predicted[chosen], predicted, NEIGHBOURS + 1)[1][:, 1:]
    cosines = np.einsum("nki,ni->nk", normals[near], normals[chosen])
    # The chord of a smooth curve is square to the mean of the normals at its ends.
    means = (normals[near] * np.sign(cosines)[..., None] + normals[chosen, None]) / 2
    heights = np.einsum("nki,nki->nk", measured[chosen, None] - measured[near], means)
    parallel = np.abs(cosines) > PARALLEL
    return (heights * parallel).sum(1) / parallel.sum(1).clip(1), parallel.mean(1) > 0.8, near
