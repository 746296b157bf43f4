"""Which way each patch's normals point: as the input's do if they agree, or else outwards, or up from a floor.

A cloud has the attribute "facing" only if the scan model had to guess which side its scanner was on.
"""

from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import bmat, coo_array, csr_array
from torch import Tensor

from ...geometry.neighbours import group_sums
from ...geometry.orientation import propagate_orientation, visibility_votes
from ...geometry.scenes import find_floor
from ...geometry.shapes import Cloud, tilt
from ...geometry.transforms import unit
from .field import AnchoredField
from .surfels import Surfels

PROBES, LAST_PROBE = 8, 55  # a patch is probed at this many of its points, up to one that lies in a neighbouring cell
PROBE_REACH = 2.4  # in scales: the patch of a sparse cloud reaches far beyond where its token knows the sides
WINDING_MAJORITY = 0.8  # with smaller majorities within patches, the input's winding is noise
WINDING_TOLERANCE = 0.015  # how much more disagreement the winding may have than the most consistent signs
VISIBILITY_MAJORITY = 0.7  # above it, a patch counts as seen from one side only
VISIBILITY_WEIGHT = 2.0  # of such a patch's link to the outside, in probes that agree
LEAST_VISIBLE = 0.15  # of the area; less may be just the rim of a shallow dome, which shows its inside
FACING_WEIGHT = 0.15  # of such a link where the scan model is sure of the scanner's side: it is wrong all along a bore
FLOOR_WEIGHT = 4.0  # of such a link on level ground, which the far rings of a sweep need more than their neighbours
ROD_WEIGHT = 2.5  # of such a link where a token wraps a rod or a wall: no scanner sees into so narrow a bore or gap
CENTRE_WEIGHT = 0.5  # of a loose piece of a place facing the middle of the scan, against its being convex


class Probes(NamedTuple):
    """Points of the decoded surface, the same number for each token."""

    token: np.ndarray  # [n]
    points: np.ndarray  # [n, 3]
    normals: np.ndarray  # [n, 3], shorter where the network is unsure of their sign
    areas: np.ndarray  # [n], of their tokens


def orient(field: AnchoredField, surfels: Surfels, cell: Tensor, source: Tensor, cloud: Cloud) -> Tensor:
    """1 or -1 for each token of `field`, whose patches hold the surfels `source` [k, p] from the cells `cell` [n]."""
    count, each = len(source), 2 * PROBES if surfels.estimated else PROBES
    apart = (surfels.points[source[:, : LAST_PROBE + 1]] - field.tokens.anchors[:, None]).norm(dim=2)
    last = (apart < PROBE_REACH * field.tokens.scales[:, None]).sum(1, keepdim=True).clamp(min=2) - 1
    surfel = source.gather(1, last * torch.arange(each, device=source.device) // (each - 1)).flatten()
    own = torch.arange(count, device=source.device).repeat_interleave(each)
    shared = surfel[own != cell[surfel]]  # these probes are decoded by the neighbouring token too
    found = field.query(surfels.points[torch.cat([surfel, shared])], torch.cat([own, cell[shared]]))
    # What follows works on a sparse graph of the tokens, which suits the host.
    token, other, given = (part.cpu().numpy() for part in (own, cell[surfel], surfels.normals[surfel]))
    overlap = np.flatnonzero(token != other)
    ours, theirs = np.split((found.normals * (found.sign_logit / 2).tanh()[:, None]).cpu().numpy(), [len(token)])
    links = coo_array(((ours[overlap] * theirs).sum(1) ** 3, (token[overlap], other[overlap])), (count, count))
    agreement = (links + links.T).tocsr()

    votes = (ours * given).sum(1).reshape(count, each)
    if "facing" not in cloud.attributes and (signs := orient_by_winding(votes, agreement)) is not None:
        return found.points.new_tensor(signs)
    upright = tilt(cloud.up, "z").T.astype(np.float32)
    points, areas = found.points[: len(token)].cpu().numpy(), field.tokens.areas.cpu().numpy()[token]
    probes, pixel = Probes(token, points @ upright, ours @ upright, areas), 2 * float(field.tokens.scales.quantile(0.8))
    sure = cloud.attributes.get("facing", np.zeros(len(cloud)))[surfel.cpu().numpy()].reshape(count, each)
    facing = (votes * sure**2).mean(1)
    rods = ROD_WEIGHT * ("facing" in cloud.attributes) * _wrapping(probes, count)
    signs = orient_object(probes, agreement, FACING_WEIGHT * facing + rods, pixel)
    if "facing" in cloud.attributes:
        scan = cloud.transformed(upright.T)
        floor = find_floor(probes.points, unit(probes.normals) * signs[token, None], scan, 1.5 * pixel)
        if floor is not None:
            signs = orient_place(probes, agreement, facing, rods, floor, np.median(scan.points, 0))
    return found.points.new_tensor(signs)


def orient_by_winding(votes: np.ndarray, agreement: csr_array) -> np.ndarray | None:
    """The signs that the input's normals vote for [k, probes], or None if they conflict within or between patches."""

    def disagreement(signs: np.ndarray) -> float:
        return float(1 - signs @ agreement @ signs / (abs(agreement).sum() + 1e-9)) / 2

    if np.abs(votes.sum(1)).sum() < WINDING_MAJORITY * np.abs(votes).sum():
        return None
    excess = disagreement(signs := np.where(votes.sum(1) < 0, -1.0, 1.0)) - WINDING_TOLERANCE
    return signs if excess < 0 or excess < disagreement(propagate_orientation(agreement)[0]) else None


def orient_object(probes: Probes, agreement: csr_array, facing: np.ndarray, pixel: float) -> np.ndarray:
    """Signs [k] that face outwards, by visibility or else by volume."""
    front, back = group_sums(probes.token, visibility_votes(probes.points, probes.normals, pixel), agreement.shape[0]).T
    majority = (front - back) / (front + back + 0.5)
    one_sided = np.abs(majority) > VISIBILITY_MAJORITY
    signs, component, linked = _propagate(agreement, VISIBILITY_WEIGHT * one_sided * majority + facing)
    enough = probes.areas @ one_sided[probes.token] > LEAST_VISIBLE * probes.areas.sum()
    flips = np.where(convexity(probes, signs, component) < 0, -1, 1)
    return signs * np.where(linked & enough, 1, flips[component])


def orient_place(
    probes: Probes, agreement: csr_array, facing: np.ndarray, rods: np.ndarray, floor: np.ndarray, middle: np.ndarray
) -> np.ndarray:
    """Signs [k] that face up from the probes on the `floor`. A scanner stands near the `middle` of its points."""
    upwards = np.bincount(probes.token, floor * probes.normals[:, 2]) / np.bincount(probes.token)
    signs, component, linked = _propagate(agreement, FLOOR_WEIGHT * upwards + rods)
    towards = (unit(middle - probes.points) * probes.normals).sum(1)
    group, votes = component[probes.token], signs[probes.token] * (CENTRE_WEIGHT * towards + facing[probes.token])
    sums = group_sums(group, np.vstack([probes.areas * votes, probes.areas]), component.max() + 1)
    flips = np.where(convexity(probes, signs, component) + sums[:, 0] / (sums[:, 1] + 1e-30) < 0, -1, 1)
    return signs * np.where(linked, 1, flips[component])


def _wrapping(probes: Probes, count: int) -> np.ndarray:
    """Near 1 for a token whose normals point away from each other, -1 if towards, and 0 on a sheet or a crease."""
    flat = np.linalg.norm(unit(probes.normals).reshape(count, -1, 3).mean(1), axis=1)
    return convexity(probes, np.ones(count), np.arange(count)) * (1 - flat) ** 2


def _propagate(agreement: csr_array, outward: np.ndarray) -> tuple[np.ndarray, ...]:
    """Consistent signs [k], each token's connected component, and whether the votes `outward` [k] reached it."""
    outside = csr_array(outward[None])  # one more node, linked to every token that has a vote
    signs, component = propagate_orientation(csr_array(bmat([[agreement, outside.T], [outside, None]])))
    linked = component[:-1] == component[-1]
    return signs[:-1] * np.where(linked, signs[-1], 1), component[:-1], linked


def convexity(probes: Probes, signs: np.ndarray, component: np.ndarray) -> np.ndarray:
    """Each component's signed volume by the divergence theorem, scaled to be 1 for a ball and 0 for a plane."""
    group, count = component[probes.token], component.max() + 1
    sums = group_sums(group, np.vstack([probes.areas * probes.points.T, probes.areas]), count)
    arms = probes.points - (sums[:, :3] / (sums[:, 3:] + 1e-30))[group]
    flux = signs[probes.token] * (arms * probes.normals).sum(1)
    sums = group_sums(group, probes.areas * np.vstack([flux, np.linalg.norm(arms, axis=1)]), count)
    return sums[:, 0] / (sums[:, 1] + 1e-30)
