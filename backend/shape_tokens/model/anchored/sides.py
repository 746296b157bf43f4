"""Which side of each patch is out: as the input says if that is coherent, and from the shape if not."""

import numpy as np
import torch
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from ...geometry.neighbours import group_sums
from ...geometry.scans import Surfels
from .field import AnchoredField

PROBES = 8  # a token
SURE_VOTE = 0.8
SPARE_DISCORD = 0.015  # beyond the least that any choice of sides has


def choose_sides(field: AnchoredField, surfels: Surfels, owner: np.ndarray, source: np.ndarray) -> np.ndarray:
    """1 or -1 for each token of `field`, whose patches hold the surfels `source` [k, p] from the cells `owner` [n]."""
    count, device = len(source), field.rows.anchors.device
    probes = 2 * PROBES if surfels.estimated else PROBES
    probe = source[:, np.linspace(0, 55, probes).astype(int)].ravel()
    token, other = np.arange(count).repeat(probes), owner[probe]
    shared = np.flatnonzero(token != other)

    def outward(surfel: np.ndarray, cell: np.ndarray) -> np.ndarray:
        """Normals, shortened where the network is unsure of their side."""
        found = field.ask(torch.from_numpy(surfels.points[surfel]).to(device), torch.from_numpy(cell).to(device))
        return (found.normals * (found.side / 2).tanh()[:, None]).cpu().numpy()

    normals, theirs = np.split(outward(np.r_[probe, probe[shared]], np.r_[token, other[shared]]), [len(probe)])
    accord = coo_array(((normals[shared] * theirs).sum(1) ** 3, (token[shared], other[shared])), (count, count))
    accord = (accord + accord.T).tocsr()

    def discord(sides: np.ndarray) -> float:
        return float(1 - sides @ accord @ sides / (abs(accord).sum() + 1e-9)) / 2

    votes = (normals * surfels.normals[probe]).sum(1).reshape(count, probes)
    wound = np.where(votes.sum(1) < 0, -1.0, 1.0)
    decided = not surfels.estimated and np.abs(votes.sum(1)).sum() >= SURE_VOTE * np.abs(votes).sum()
    if decided and discord(wound) < SPARE_DISCORD:
        return wound
    sides, piece = _agree(accord)
    if decided and discord(wound) < discord(sides) + SPARE_DISCORD:
        return wound

    # Outward normals enclose a positive volume.
    area, piece_of_probe, pieces = field.rows.shares.cpu().numpy()[token], piece[token], piece.max() + 1
    points = surfels.points[probe]
    sums = group_sums(piece_of_probe, np.vstack([area * points.T, area]), pieces)
    flux = ((points - (sums[:, :3] / (sums[:, 3:] + 1e-30))[piece_of_probe]) * normals).sum(1)
    return sides * np.where(np.bincount(piece_of_probe, area * sides[token] * flux) < 0, -1, 1)[piece]


def _agree(accord: csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Sides that make neighbours agree, and each token's connected piece.

    Each round, every group joins the one that it has most evidence about. Evidence adds up along a whole border,
    so one wrong pair cannot turn a limb inside out, as it does on a spanning tree.
    """
    sides, piece = np.ones(accord.shape[0]), np.arange(accord.shape[0])
    while True:
        accord = accord.copy()
        accord.setdiag(0)
        accord.eliminate_zeros()
        if not accord.nnz:
            return sides, piece
        count, links = accord.shape[0], accord.tocoo()
        order = np.lexsort((-np.abs(links.data), links.row))
        best = order[np.unique(links.row[order], return_index=True)[1]]
        # Weak links wait until their groups have grown.
        best = best[np.abs(links.data[best]) >= 0.5 * np.median(np.abs(links.data[best]))]
        one, two, flip = links.row[best], links.col[best], count * (links.data[best] < 0)
        # Node i is a group as it is, and i + count the same group flipped.
        ends = np.r_[one, one + count], np.r_[two + flip, two + count - flip]
        label = connected_components(coo_array((np.ones(len(ends[0])), ends), (2 * count, 2 * count)), False)[1]
        sign = np.where(label[:count] <= label[count:], 1.0, -1.0)
        group = np.unique(np.minimum(label[:count], label[count:]), return_inverse=True)[1]
        merge = csr_array((sign, (np.arange(count), group)))
        accord, sides, piece = (merge.T @ accord @ merge).tocsr(), sides * sign[piece], group[piece]
