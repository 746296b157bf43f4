"""From a raw cloud to what a tokenizer reads: points on the surface, each with a normal and an area."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from ...geometry.neighbours import local_planes
from ...geometry.normalization import LEAST_POINTS
from ...geometry.scan_lines import across_lines
from ...geometry.shapes import Cloud, tilt
from ...progress import Progress, stage
from ..spatial import NeighbourSearch
from .beliefs import Beliefs
from .hierarchy import cut_levels, kd_order
from .network import ScanNetwork
from .walls import onto_faces

PLANE_POINTS = 16  # for the normals that the tokenizer reads: it learned from planes through this many
DOUBT = 3.0  # times the network's expected error. The tokenizer averages too, so some noise does less harm than blur
MOST_NOISE = 0.3  # in spacings, that a point may keep: the tokenizer can average no more
ROUGH = 0.8  # in spacings, of the error that is left. Beyond it, planes through few points give poor normals
AREA_POINTS = 9
SPARSE_LOGIT = 3.0  # keeps a whole region, however sparse it is
GRAZING, LEVEL, ONE_WAY = 0.1, 0.9, 0.7  # cosines: of a normal to its ray and to the up axis, and of rays to their mean
EXACT_SLOPE = 0.02  # of the line between two neighbours, against their tangent planes
EXACT_SHARE = 0.995  # of the points of a sampled mesh; the rest lie on corners
TRUSTED_COSINE = 0.7  # the median between a scan's own normals and the network's; it is 0.5 by chance


class Cleaned(NamedTuple):
    # Each point has an "area". If the network placed it, it also has the "noise" that it had, in spacings, and the
    # "error" that is left. If the network chose its normal's sign, "facing" is the confidence in that, up to 1.
    cloud: Cloud
    inliers: np.ndarray  # [n] bool, for each point that went in


def clean_scan(network: ScanNetwork, cloud: Cloud, most: int, progress: Progress) -> Cleaned:
    """Of a shuffled cloud of unit size. Neighbours are averaged first if there are more than `most` points."""
    if cloud.normals is not None and (exact := _if_exact(cloud, network.device)):
        return exact
    upright = tilt(cloud.up, "z")  # so that the result does not depend on which axis is up
    group, merged = _merge_neighbours(cloud.transformed(upright), most)
    beliefs = _judge(network, merged, stage(progress, 0, 0.9))
    inliers = _inliers(beliefs, merged)
    kept, beliefs = merged.take(inliers), beliefs.take(torch.from_numpy(inliers).to(network.device))
    # The steps of a depth camera have two peaks as a thin wall has, and so do the means of groups within thick noise.
    walls = "viewpoint" not in cloud.attributes and len(merged) == len(cloud)
    return Cleaned(_denoised(*_rearranged(kept, beliefs, walls)).transformed(upright.T), inliers[group])


def _rearranged(cloud: Cloud, beliefs: Beliefs, walls: bool) -> tuple[Cloud, Beliefs]:
    """What takes a wider view than a patch's: the two faces of a thin wall, and the gaps between scan lines."""
    measured, (predicted, normals) = cloud.points.astype(np.float32), (part.cpu().numpy() for part in beliefs[:2])
    if walls:
        parting = onto_faces(measured, predicted, normals)
        predicted = predicted + parting
        measured = np.where(parting.any(1, keepdims=True), predicted, measured)  # or the tokenizer would merge them
    shifts = across_lines(predicted)
    beliefs = beliefs._replace(points=beliefs.points.new_tensor(predicted + shifts))
    return cloud.with_positions(measured + shifts), beliefs


def _inliers(beliefs: Beliefs, cloud: Cloud) -> np.ndarray:
    """A point with few neighbours would stand for much surface, so the odds for it must be higher in proportion."""
    logits = beliefs.inlier.cpu().numpy()
    inliers = (logits > 0) & ~_edge_on(beliefs.normals.cpu().numpy(), cloud)
    if inliers.sum() < LEAST_POINTS:  # with no surface to tell them from, no points are outliers
        return np.ones(len(logits), bool)
    offsets, near = _neighbours(beliefs.points[torch.from_numpy(inliers).to(beliefs.points.device)], AREA_POINTS)
    areas = np.log(_areas(offsets) + 1e-20)
    sparse = (areas - np.median(areas)).clip(max=SPARSE_LOGIT)
    alone = (areas - np.median(areas[near.cpu().numpy()], 1) - 1).clip(min=0)  # sparser than its own neighbours
    inliers[inliers] = logits[inliers] > sparse + alone
    return inliers


def _edge_on(normals: np.ndarray, cloud: Cloud) -> np.ndarray:
    """The flying pixels around an outline can form a whole sheet, but along the rays, where no camera measures depth.

    A scanner that looks all round does reach walls at such angles, and any scanner may reach the ground.
    """
    if (rays := cloud.attributes.get("viewpoint")) is None or np.linalg.norm(rays.mean(0)) < ONE_WAY:
        return np.zeros(len(normals), bool)
    return (np.abs((normals * rays).sum(1)) < GRAZING) & (np.abs(normals[:, 2]) < LEVEL)


def _denoised(cloud: Cloud, beliefs: Beliefs) -> Cloud:
    """Each point lies between its measured and its predicted place, weighted by their inverse variances.

    So a clean scan stays as it is, even where it is too sparse for the network.
    """
    offsets, indices = _neighbours(beliefs.points, PLANE_POINTS)
    areas, near = _areas(offsets), indices.cpu().numpy()
    predicted, normals, facing, _, log_error, _ = (column.cpu().numpy() for column in beliefs)
    residuals = cloud.points.astype(np.float32) - predicted
    noise, error = np.abs((residuals * normals).sum(1))[near].mean(1), np.exp(log_error)[near].mean(1)
    spacing = np.sqrt(areas[near].mean(1)) + 1e-20
    measured = np.minimum(1 / (1 + (noise / (DOUBT * error + 1e-20)) ** 2), MOST_NOISE * spacing / (noise + 1e-20))
    points, error = predicted + measured[:, None] * residuals, error + measured * (noise - error)
    attributes = {"area": areas, "noise": noise / spacing, "error": error}
    if (known := _known_facing(normals, cloud)) is None:
        attributes["facing"] = np.tanh(np.abs(facing) / 2)
    fitted = np.where((error > ROUGH * spacing)[:, None], normals, local_planes(points, near)[1])
    side = (fitted * normals).sum(1) * (facing if known is None else known)
    return Cloud(points, np.where(side[:, None] < 0, -fitted, fitted), attributes, up=cloud.up)


def _if_exact(cloud: Cloud, device: torch.device) -> Cleaned | None:
    """Points that lie in their neighbours' tangent planes were sampled from a mesh, and need no network."""
    points, normals = (torch.tensor(part, dtype=torch.float32, device=device) for part in (cloud.points, cloud.normals))
    offsets, near = (part[:, 1:] for part in _neighbours(points, AREA_POINTS))
    # The chord of a smooth curve is square to the mean of the normals at its ends.
    others = normals[near] * torch.einsum("nki,ni->nk", normals[near], normals).sign()[..., None]
    slopes = (normalize(offsets, dim=2) * (others + normals[:, None])).sum(2).abs() / 2
    fits = (slopes.amin(1) < EXACT_SLOPE) & normals.any(1)
    if slopes.median() > EXACT_SLOPE or fits.float().mean() < EXACT_SHARE:
        return None
    inliers = fits.cpu().numpy()
    kept = cloud.take(inliers)
    return Cleaned(Cloud(kept.points, kept.normals, {"area": _areas(offsets)[inliers]}, up=cloud.up), inliers)


def _merge_neighbours(cloud: Cloud, most: int) -> tuple[np.ndarray, Cloud]:
    """Each point's group, and the groups' means. Groups of equal size keep the density, which shows the surface."""
    size = 1 << ((len(cloud) - 1) // most).bit_length()
    if size == 1:
        return np.arange(len(cloud)), cloud
    members = kd_order(cloud.points.astype(np.float32), size, size).reshape(-1, size)
    members = members[members.min(1).argsort()]  # shuffled again
    group = np.empty(len(cloud), int)
    group[members] = np.arange(len(members))[:, None]
    return group, cloud.take(members[:, 0]).with_positions(cloud.points[members].mean(1))


def _judge(network: ScanNetwork, cloud: Cloud, progress: Progress) -> Beliefs:
    """The network's beliefs about the points, in their own order."""
    order = kd_order(points := cloud.points.astype(np.float32))
    normals = np.zeros_like(points) if cloud.normals is None else cloud.normals
    place = np.empty(len(cloud), int)
    place[order] = np.arange(len(order))
    ordered, given, back = (
        torch.from_numpy(part).to(network.device) for part in (points[order], normals[order], place)
    )
    return network(ordered, given, cut_levels(ordered), progress)[-1][1].take(back)


def _known_facing(normals: np.ndarray, cloud: Cloud) -> np.ndarray | None:
    """Positive where `normals` point to the scanner's side, if the file says which side that is."""
    if "viewpoint" in cloud.attributes:
        return np.einsum("ij,ij->i", normals, cloud.attributes["viewpoint"])
    if cloud.normals is None:
        return None
    cosines = np.einsum("ij,ij->i", normals, cloud.normals)
    return cosines if np.median(np.abs(cosines)) > TRUSTED_COSINE else None


def _neighbours(points: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The offsets [n, count, 3] to each point's nearest points, itself first, and their indices."""
    near = NeighbourSearch(points).nearest(points, count)
    return points[near] - points[:, None], near


def _areas(offsets: Tensor) -> np.ndarray:
    """The nearest of random points, with an area of 1 each, lie at squared distances of about 1/π, 2/π and so on."""
    return (2 * torch.pi / offsets.shape[1] * offsets.square().sum(2).mean(1)).cpu().numpy()
