"""Which side of each patch is out: as the input says if that is coherent, and from the shape if not."""

import numpy as np
import torch
from scipy.sparse import bmat, coo_array, csr_array

from ...geometry.neighbours import group_sums
from ...geometry.orientation import agree, sightings
from ...geometry.scans import Surfels
from .field import AnchoredField

PROBES = 8  # a token
ONE_SIDED = 0.7
LEAST_SEEN = 0.15  # of the area; less may be just the rim of a shallow dome, which shows its inside
SIGHT_WEIGHT = 2.0  # in probes that agree
SURE_VOTE = 0.8
GROUND = 0.6  # of the whole area that is level and faces up, less what faces down: 0 for anything closed
SPARE_DISCORD = 0.015  # beyond the least that any choice of sides has


def choose_sides(field: AnchoredField, surfels: Surfels, owner: np.ndarray, source: np.ndarray, up: str) -> np.ndarray:
    """1 or -1 for each token of `field`, whose patches hold the surfels `source` [k, p] from the cells `owner` [n]."""
    count, device = len(source), field.rows.anchors.device
    probes = 2 * PROBES if surfels.estimated else PROBES
    probe = source[:, np.linspace(0, 55, probes).astype(int)].ravel()
    token, other = np.arange(count).repeat(probes), owner[probe]
    shared = np.flatnonzero(token != other)

    asked = torch.from_numpy(surfels.points[np.r_[probe, probe[shared]]]), torch.from_numpy(np.r_[token, other[shared]])
    found = field.ask(*(part.to(device) for part in asked))
    points = found.points[: len(probe)].cpu().numpy()
    # Normals are shortened where the network is unsure of their side.
    normals, theirs = np.split((found.normals * (found.side / 2).tanh()[:, None]).cpu().numpy(), [len(probe)])
    accord = coo_array(((normals[shared] * theirs).sum(1) ** 3, (token[shared], other[shared])), (count, count))
    accord = (accord + accord.T).tocsr()

    def discord(sides: np.ndarray) -> float:
        return float(1 - sides @ accord @ sides / (abs(accord).sum() + 1e-9)) / 2

    votes = (normals * surfels.normals[probe]).sum(1).reshape(count, probes)
    wound = np.where(votes.sum(1) < 0, -1.0, 1.0)
    decided = not surfels.estimated and np.abs(votes.sum(1)).sum() >= SURE_VOTE * np.abs(votes).sum()
    if decided and discord(wound) < SPARE_DISCORD:
        return wound
    if decided and discord(wound) < discord(agree(accord)[0]) + SPARE_DISCORD:
        return wound

    # One more node stands for the outside, and is tied to every token that is seen from one side only.
    front, back = group_sums(token, sightings(points, normals, 2 * float(field.rows.scales.quantile(0.8))), count).T
    lean = (front - back) / (front + back + 0.5)
    one_sided = np.abs(lean) > ONE_SIDED
    seen = csr_array(SIGHT_WEIGHT * (one_sided * lean)[None])
    sides, piece = agree(csr_array(bmat([[accord, seen.T], [seen, None]])))
    # Elsewhere, outward normals are those that enclose a positive volume.
    area, pieces = field.rows.shares.cpu().numpy()[token], piece.max() + 1
    sums = group_sums(piece[token], np.vstack([area * points.T, area]), pieces)
    flux = ((points - (sums[:, :3] / (sums[:, 3:] + 1e-30))[piece[token]]) * normals).sum(1)
    turn = np.where(np.bincount(piece[token], area * sides[token] * flux, pieces) < 0, -1, 1)
    if area @ one_sided[token] > LEAST_SEEN * area.sum():
        turn[piece[-1]] = sides[-1]
    if surfels.estimated:  # level ground was scanned from above, whatever stands on it
        level = found.normals[: len(probe), "xyz".index(up)].cpu().numpy() ** 9  # a slope of 25° counts 0.4
        skywards = np.bincount(piece[token], area * sides[token] * level, pieces) / area.sum()
        turn = np.where(np.abs(skywards) > GROUND, np.sign(skywards), turn)
    return (sides * turn[piece])[:-1]
