"""The signed fields between two shapes, whose zero levels become the key meshes."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ...geometry.fields.grid import Grid
from ...geometry.fields.poisson import winding_number
from ...geometry.neighbours import nearest
from ...geometry.transforms import unit
from ..frames import lerp
from ..poisson_blend import PoissonBlend
from ..transition import Transition
from .joints import joined

PHANTOM_SUPPORT, PHANTOM_WINDING = 0.3, 0.35  # where both are lower than these, the field is pushed outwards
# A shape with less of the blend weight than the first leaves no membranes. Distances take over gradually from there,
# or all that they hide, such as the stem of a D, would appear at once.
MEMBRANE_WEIGHTS = 0.04, 0.2
THICK, REACH, FALLOFF = 0.09, 0.17, 0.15  # half the width of a thick difference, and how far around it distances rule
SLOPE, SMOOTHING = 8.0, 1.2  # about that of the Poisson field; and in coarse cells, which distances would show
ROUNDING = 1.8  # in coarse cells; without it a dimple ends as a wide, thin web, which then bursts all at once
ONE_SIDED = 0.35  # the mean normal of a sheet is longer than this: it is 1 on a plane, and 1/2 on a hemisphere
SLAB, THINNEST = (
    0.25,
    1.4,
)  # half a sheet's thickness at the body's end; and in cells at its own, or the grid would show
DEALIASING = 0.7  # in cells, since the distance has a kink within the sheet
SHEET_WEIGHTS = 0, 0.08, 0.3, 0.55, 0.76, 0.9, 0.97, 1, 1  # at even times; the corners of a slab come out last
SOFTNESS, THINNING = 0.6, 4  # the body's blur; and one in so many samples is enough for distances on the coarse grid


class Field(NamedTuple):
    values: np.ndarray  # [x, y, z] on the grid of `surface`, negative inside
    surface: PoissonBlend  # it knows where samples support the zero level
    closed: bool  # or else the zero level ends with its support


class Blend:
    """The point morph's surfaces, made fit to be the boundaries of solids."""

    sheet: int | None = None

    def __init__(self, transition: Transition, closed: list[bool]) -> None:
        """`closed` says which of the two shapes enclose a volume."""
        self.transition, self.closed = transition, closed
        self._is_first = transition.samples_at(0)[2] > 0.5

    @staticmethod
    def of(transition: Transition, closed: list[bool]) -> "Blend":
        sheets = []
        for side in 0, 1:
            _, vector_areas, weights = transition.samples_at(side)
            area = weights @ np.linalg.norm(vector_areas, axis=1)
            sheets.append(not closed[side] and np.linalg.norm(weights @ vector_areas) > ONE_SIDED * area)
        return Flattening(transition, sheets.index(True)) if sum(sheets) == 1 else Blend(transition, closed)

    def samples_at(self, time: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.transition.samples_at(time)

    def field(self, time: float) -> Field:
        surface, closed = self.transition.surface(time), any(self.closed) if time == 0.5 else self.closed[time > 0.5]
        values = _without_phantoms(surface) if closed else surface.field.values
        if (
            all(self.closed)
            and (blend := _distance_blend(self.samples_at(time), self._is_first, surface.coarse)) is not None
        ):
            distance, share = surface.grid.resample(blend, surface.coarse)
            values = lerp(values, (SLOPE * distance).clip(-0.5, 0.5), share)
        if closed:
            leading = self._is_first ^ (side := time > 0.5)
            values = joined(values, surface.grid, *(self.samples_at(it)[0][leading] for it in (side, time)))
        return Field(values, surface, closed)


class Flattening(Blend):
    """Between a body and a sheet, which is given a thickness that wanes. The body flattens, and never tears open."""

    def __init__(self, transition: Transition, sheet: int) -> None:
        super().__init__(transition, [True, True])
        self.sheet, self._on_sheet, self._end = sheet, self._is_first ^ bool(sheet), transition.samples_at(sheet)

    def samples_at(self, time: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        positions, vector_areas, weights = super().samples_at(time)
        still = self._on_sheet[:, None]  # wrapped around a body, a sheet would ripple
        return np.where(still, self._end[0], positions), np.where(still, self._end[1], vector_areas), weights

    def field(self, time: float) -> Field:
        positions, vector_areas, _ = self.samples_at(time)
        surface = PoissonBlend(positions, vector_areas, (~self._on_sheet).astype("f4"), SOFTNESS)
        grid, coarse, body = surface.grid, surface.coarse, _without_phantoms(surface)
        nodes = coarse.positions(np.ones(coarse.shape, bool))
        discs = [(positions[side], unit(vector_areas[side])) for side in (~self._on_sheet, self._on_sheet)]
        radius = self.transition.spacing
        far = np.stack(
            [_to_discs(nodes, at[::THINNING], facing[::THINNING], THINNING * radius) for at, facing in discs]
        )
        far[0] *= np.sign(grid.sample(body[None], nodes)[:, 0])
        to_body, to_sheet = grid.resample(far.reshape(2, *coarse.shape), coarse)
        to_body = lerp(body / SLOPE, to_body, (np.abs(to_body) / coarse.cell - 0.5).clip(0, 1))
        way = time if self.sheet else 1 - time
        thickness = max(THINNEST * grid.cell, lerp(SLAB, grid.cell / 2, way))
        near = to_sheet < thickness + 2 * coarse.cell
        to_sheet[near] = _to_discs(grid.positions(near), *discs[1], radius)
        weight = float(np.interp(way, np.linspace(0, 1, len(SHEET_WEIGHTS)), SHEET_WEIGHTS))
        return Field(
            ndimage.gaussian_filter(SLOPE * lerp(to_body, to_sheet - thickness, weight), DEALIASING), surface, True
        )


def _to_discs(points: np.ndarray, centres: np.ndarray, normals: np.ndarray, radius: float) -> np.ndarray:
    distance, index = (column[:, 0] for column in nearest(points, centres))
    height = np.einsum("ij,ij->i", points - centres[index], normals[index])
    return np.hypot(height, (np.sqrt((distance**2 - height**2).clip(0)) - radius).clip(0))


def _without_phantoms(surface: PoissonBlend) -> np.ndarray:
    """Phantom sheets grow far from every sample. An open surface is cut short of them instead."""
    unsupported = (1 - surface.grid.resample(surface.support, surface.coarse)[0] / PHANTOM_SUPPORT).clip(0)
    return surface.field.values + unsupported * (PHANTOM_WINDING - surface.winding).clip(0)


def _distance_blend(samples: tuple[np.ndarray, ...], is_first: np.ndarray, grid: Grid) -> np.ndarray | None:
    """[2, x, y, z]: a blend of both shapes' signed distances, and how far to trust it over the Poisson field.

    That field keeps thin parts, which this loses. But where one shape has a thick part and the other none, as in the
    hole of a torus, it keeps the skins of both, around a cavity. Distances make a dimple there, which deepens.
    """
    positions, vector_areas, weights = samples
    weight = weights[~is_first].mean()
    if not (need := np.interp(min(weight, 1 - weight), MEMBRANE_WEIGHTS, (0, 1))):
        return None
    insides = (winding_number(grid, positions[side], vector_areas[side], 0.5) > 0.5 for side in (is_first, ~is_first))
    first, second = (_distance(inside, grid) - _distance(~inside, grid) for inside in insides)
    if not (thick := (first * second < 0) & (np.minimum(np.abs(first), np.abs(second)) > THICK)).any():
        return None
    share = need * (1 - (_distance(thick, grid) - REACH) / FALLOFF).clip(0, 1)
    for distance in first, second:
        if (thin := (distance < 0) & (_distance(distance < -THICK, grid) > THICK + 2 * grid.cell)).any():
            share *= (_distance(thin, grid) / grid.cell - SMOOTHING).clip(0, 1)
    blend = ndimage.gaussian_filter(lerp(first, second, weight), ROUNDING)
    return np.stack([blend, ndimage.gaussian_filter(share, SMOOTHING)]).astype("f4")


def _distance(region: np.ndarray, grid: Grid) -> np.ndarray:
    """From the region's boundary, which lies half a cell from its nodes; 0 within it."""
    return grid.cell * (ndimage.distance_transform_edt(~region) - 0.5).clip(0)
