"""The way from one stop to the next. Tokens with an order are blended, and shapes without one are matched."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from ..errors import ShapeTokensError
from ..geometry.shapes import Cloud, tilt
from ..geometry.spacing import spread_evenly
from ..options import EncodeOptions, MorphOptions
from ..progress import Progress, stages
from ..tokens import Tokens
from .alignment import Alignment, align
from .ends import End, Points
from .frames import frame_at, lerp, locate, nearer
from .stops import landmark_pairs
from .warps import Crossing

SPANS = 8  # between the key frames of a leg
EVEN_STRETCH = 1.15  # more than this thins the points out in places


class Leg(ABC):
    def __init__(self, first: End, second: End) -> None:
        self.first, self.second, self.model = first, second, first.model
        self.landmarks = landmark_pairs(first.stop, second.stop)

    @abstractmethod
    def start(self, count: int, progress: Progress) -> Cloud:
        """The first frame of a morph that begins with this leg."""

    @abstractmethod
    def frames(self, start: Cloud, keys: list[int], progress: Progress) -> list[Cloud]:
        """Where the points of `start` are at each of `keys`, from 0 to `SPANS`."""

    @abstractmethod
    def tokens(self, part: float, chosen: EncodeOptions, progress: Progress) -> Tokens: ...


def leg_between(first: End, second: End) -> Leg:
    return (BlendedLeg if first.model.network.ordered_tokens else MatchedLeg)(first, second)


class BlendedLeg(Leg):
    """A point keeps its identity by flowing from the same noise in every frame."""

    def __init__(self, first: End, second: End) -> None:
        super().__init__(first, second)
        if self.landmarks.size:
            raise ShapeTokensError("this model blends its tokens directly, so it cannot follow landmarks")
        self.ends = first.tokens(), second.tokens()
        if len(self.ends[0]) != len(self.ends[1]):
            raise ShapeTokensError("this model can only blend equally many tokens")

    def start(self, count: int, progress: Progress) -> Cloud:
        return self.model.decode(self.ends[0], points=count, seed=self.first.seed, progress=progress)

    def frames(self, start: Cloud, keys: list[int], progress: Progress) -> list[Cloud]:
        frames, (first, second) = [start], self.ends
        for key, report in zip(keys, stages(progress, *[1] * len(keys)), strict=True):
            tokens = self._blend(key / SPANS)
            frame = self.model.decode(tokens, points=len(start), seed=self.first.seed, progress=report)
            # Tokens stand on one axis or the other, and frames tilt evenly from the first to the second.
            frame = frame.turned(tilt(first.up, second.up, key / SPANS) @ tilt(tokens.up, first.up), tokens.origin)
            # Normals without a side would flip at random, and blend to nothing.
            agree = np.einsum("ij,ij->i", np.asarray(frame.normals), np.asarray(frames[-1].normals)) >= 0
            frames.append(Cloud(frame.points, frame.normals * np.where(agree, 1, -1)[:, None], up=frame.up))
        return frames[1:]

    def tokens(self, part: float, chosen: EncodeOptions, progress: Progress) -> Tokens:
        return self._blend(part)

    def _blend(self, part: float) -> Tokens:
        first, second = self.ends
        values, origin = lerp(first.values, second.values, part), lerp(first.origin, second.origin, part)
        return Tokens(
            values, origin, lerp(first.scale, second.scale, part), first.space, nearer(first.up, second.up, part)
        )


class MatchedLeg(Leg):
    def start(self, count: int, progress: Progress) -> Cloud:
        return self.first.draw(count, progress)

    def frames(self, start: Cloud, keys: list[int], progress: Progress) -> list[Cloud]:
        first, second = ends = self.first, self.second
        aligning, moving = stages(progress, 2, 7 + len(keys))
        aligning(0)
        landmarks = np.stack([end.snap(marks) for end, marks in zip(ends, self.landmarks, strict=True)])
        alignment, same = align(first.samples, second.samples, landmarks, tilt(first.up, second.up), aligning)
        if same:
            return self._follow(start, alignment, keys, moving)
        return self._cross(start, alignment, landmarks, keys, moving)

    def _follow(self, start: Cloud, alignment: Alignment, keys: list[int], progress: Progress) -> list[Cloud]:
        """To a copy, every point keeps its place on the shape."""
        points = self.first.to_unit(start)
        end = self.second.project(alignment.apply(points).positions)
        if np.linalg.cond(alignment.matrix) > EVEN_STRETCH:
            end = Points(*spread_evenly(end.positions, end.normals, self.second.project, progress))
        end = alignment.undo(end)
        return [self._place(points.towards(end, key / SPANS), alignment, key) for key in keys]

    def _cross(
        self, start: Cloud, alignment: Alignment, landmarks: np.ndarray, keys: list[int], progress: Progress
    ) -> list[Cloud]:
        first, second = self.first, self.second
        drawing, matching, *reports = stages(progress, 1, 6, *[1] * len(keys))
        end, samples = second.draw(len(start), drawing), alignment.undo(second.samples)
        side, other_side = _outward(first.samples, samples)
        crossing = Crossing(
            [first.samples.facing(side), samples.facing(other_side)],
            np.stack([landmarks[0], alignment.undo(Points(landmarks[1], landmarks[1])).positions]),
            first.to_unit(start).facing(side),
            alignment.undo(second.to_unit(end)).facing(other_side),
            first.seed,
            matching,
        )

        def frame(key: int, report: Progress) -> Cloud:
            if key in (0, SPANS):
                return end.take(crossing.partners) if key else start
            between = crossing.at(key / SPANS, report)
            return self._place(between.facing(side if 2 * key < SPANS else other_side), alignment, key)

        return list(map(frame, keys, reports))

    def tokens(self, part: float, chosen: EncodeOptions, progress: Progress) -> Tokens:
        drawing, morphing, encoding = stages(progress, 1, 10, 1)
        key, rest = locate(part, SPANS)
        start = self.start(max(MorphOptions.points, chosen.samples // 3), drawing)
        shown = frame_at(self.frames(start, [key, key + 1], morphing), rest)
        return self.model.encode(shown, tokens=chosen.tokens, seed=chosen.seed, progress=encoding)

    def _place(self, points: Points, alignment: Alignment, key: int) -> Cloud:
        first, second, part = self.first, self.second, key / SPANS
        points = alignment.apply(points, part)
        size, centre = lerp(first.size, second.size, part), lerp(first.centre, second.centre, part)
        return Cloud(
            centre + size * points.positions.astype(float), points.normals, up=nearer(first.up, second.up, part)
        )


def _outward(first: Points, second: Points) -> tuple[int, int]:
    """Signs that make a shape that is inside out enclose a volume, and two sheets face the same way."""
    one, other = (
        np.append(shape.normals.mean(0), 3 * np.einsum("ij,ij->i", *shape).mean()) for shape in (first, second)
    )
    agree = 1 if one @ other >= 0 else -1
    side = 1 if one[3] + agree * other[3] >= 0 else -1
    return side, side * agree
