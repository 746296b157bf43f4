"""The tiles of a scan as one surface. Each answers for its own box, and only one is unpacked at a time."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from ..errors import ShapeTokensError
from ..model.anchored.tokens import sizes_of
from ..model.surface import Surface
from ..progress import Progress, silent, stage, stages
from ..tokens import Tile, Tokens
from .boxes import inside, route

LEAST_SHARE = 0.25  # of the mean points a token: the small tiles around a scanner hold its finest detail
ATTEMPTS = 8  # to draw a tile's share, some of which falls in its margin


class TiledSurface(Surface):
    """In the unit coordinates of the overview, whose flow also gives UVW: it has one cube for the whole scan."""

    def __init__(self, tokens: Tokens, surface_of: Callable[[Tokens], Surface], even: bool = False) -> None:
        """An `even` sample is in proportion to area, however small a tile's tokens are."""
        self.overview = surface_of(tokens)
        super().__init__(self.overview.field, self.overview.device)
        self.tiles, self.boxes, self.even = tokens.tiles, np.array([tile.box for tile in tokens.tiles]), even
        self.surface_of = lambda tile: surface_of(replace(tokens, values=tile.values, tiles=()))
        sizes = np.array([_sizes(tile) for tile in self.tiles])
        self.counts, self.areas, self.kept = sizes.T
        if not self.areas.any():
            raise ShapeTokensError("the tokens are damaged: none lies in its own tile")

    def sample(
        self, count: int, steps: int, seed: int, progress: Progress, by_detail: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        by_area, by_tokens = self.areas / self.areas.sum(), self.counts / self.counts.sum()
        shares = by_tokens if by_detail else by_area if self.even else np.maximum(by_area, LEAST_SHARE * by_tokens)
        ends = (count * shares.cumsum() / shares.sum()).round().astype(int)
        points, normals, rng = np.empty((count, 3)), np.empty((count, 3), np.float32), np.random.default_rng(seed)
        done = 0
        for tile, kept, end in zip(self.tiles, self.kept, ends, strict=True):
            if done == end:
                continue
            surface, report = self.surface_of(tile), stage(progress, done / count, end / count)
            if by_detail:
                kept = inside(anchors_of(tile), tile.box).mean()
            for _ in range(ATTEMPTS):
                asked = int(1.02 * (end - done) / max(kept, 0.01)) + 32
                drawn, facing = surface.sample(asked, steps, int(rng.integers(2**31)), report, by_detail)
                drawn = tile.origin + tile.scale * drawn
                index = np.flatnonzero(inside(drawn, tile.box))
                index = np.sort(rng.permutation(index)[: end - done])
                points[done : done + len(index)], normals[done : done + len(index)] = drawn[index], facing[index]
                if (done := done + len(index)) == end:
                    break
                report = silent
        if done < count:
            raise ShapeTokensError("the tokens are damaged: a tile's surface lies outside it")
        return points, normals

    def project(self, points: np.ndarray, close: bool = False) -> tuple[np.ndarray, np.ndarray]:
        landed, normals = np.empty_like(points), np.empty((len(points), 3), np.float32)
        for number, index, local, _ in self._by_tile(points, silent):
            tile = self.tiles[number]
            on_surface, normals[index] = self.surface_of(tile).project(local, close)
            landed[index] = tile.origin + tile.scale * on_surface.astype(float)
        return landed, normals

    def zero_shot_normals(self, points: np.ndarray, progress: Progress = silent) -> np.ndarray:
        normals = np.empty((len(points), 3), np.float32)
        for number, index, local, report in self._by_tile(points, progress):
            normals[index] = self.surface_of(self.tiles[number]).zero_shot_normals(local, report)
        return normals

    def log_likelihood(self, points: np.ndarray, progress: Progress) -> np.ndarray:
        """A tile's own density, times its share of the area, and per the overview's cubic diagonal."""
        found = np.empty(len(points), np.float32)
        shares = np.maximum(self.areas, 1e-30) / self.areas.sum() / np.maximum(self.kept, 1e-30)
        for number, index, local, report in self._by_tile(points, progress):
            tile = self.tiles[number]
            own = self.surface_of(tile).log_likelihood(local.clip(-1e4, 1e4), report)
            found[index] = own + np.log(shares[number] / tile.scale**3)
        return found

    def to_uvw(self, points: np.ndarray, progress: Progress) -> np.ndarray:
        return self.overview.to_uvw(self.overview.project(points)[0], progress)

    def _by_tile(
        self, points: np.ndarray, progress: Progress
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray, Progress]]:
        """Each tile that holds any of the points, with their indices, and their places in its own coordinates."""
        held = dict(route(points, self.boxes))
        if sum(map(len, held.values())) != len(points):
            raise ShapeTokensError("the tokens are damaged: their tiles overlap or leave gaps")
        for (number, index), report in zip(held.items(), stages(progress, *map(len, held.values())), strict=True):
            yield number, index, (points[index] - self.tiles[number].origin) / self.tiles[number].scale, report


def anchors_of(tile: Tile) -> np.ndarray:
    """In the overview's coordinates."""
    return tile.origin + tile.scale * tile.values[:, :3].astype(float)


def _sizes(tile: Tile) -> tuple[float, float, float]:
    """Of the tokens in a tile's own box: their number, their area up to a constant, and their share of its points."""
    scales, shares = sizes_of(tile.values)
    own = inside(anchors_of(tile), tile.box)
    return own.sum(), np.square(tile.scale * scales[own]).sum(), shares[own].sum() / shares.sum()
