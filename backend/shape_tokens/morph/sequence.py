"""A morph through any number of stops, put together from the legs between them."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from ..geometry.shapes import Cloud
from ..options import EncodeOptions, MorphOptions
from ..progress import Progress, stages
from ..tokens import Tokens
from .frames import frame_at, lerp, locate, unit
from .pairing import pair_up
from .stops import Stop

if TYPE_CHECKING:
    from ..operations import Model

SPANS = 8  # between the key frames of one leg
NO_COLOR = 0.8  # the grey of a shape without colours, beside one that has them


def morph(model: Model, stops: list[Stop], chosen: MorphOptions, progress: Progress) -> list[Cloud]:
    clouds = []
    for stop, report in zip(stops, stages(progress, *[1] * len(stops)), strict=True):
        cloud = model.decode(stop.tokens, points=chosen.points, seed=chosen.seed, progress=report)
        clouds.append(Cloud(stop.to_morph(cloud.points), unit(cloud.normals @ np.linalg.inv(stop.transform[:3, :3]))))
    frames = clouds[:1]
    for cloud in clouds[1:]:
        ends = [(end.points - end.points.mean(0)) / end.points.std(0).mean() for end in (frames[-1], cloud)]
        pair = [frames[-1], cloud.take(pair_up(*ends, np.random.default_rng(chosen.seed)))]
        frames += [frame_at(pair, key / SPANS) for key in range(1, SPANS + 1)]
    _paint(model, stops, frames)
    return frames


def interpolate(model: Model, stops: list[Stop], factor: float, chosen: EncodeOptions, progress: Progress) -> Tokens:
    leg, part = locate(factor, len(stops) - 1)
    if part in (0, 1) and (stops[leg + int(part)].transform == np.eye(4)).all():
        return stops[leg + int(part)].tokens
    frames = morph(model, stops[leg : leg + 2], MorphOptions(seed=chosen.seed), progress)
    return model.encode(replace(frame_at(frames, part), exact=True), tokens=chosen.tokens, seed=chosen.seed)


def _paint(model: Model, stops: list[Stop], frames: list[Cloud]) -> None:
    """If any stop has colours, give every frame a blend of those at the stops on either side."""
    found = [
        {} if stop.source is None else model.compare(Cloud(stop.from_morph(frame.points)), stop.source).attributes
        for stop, frame in zip(stops, frames[::SPANS], strict=True)
    ]
    if any("color" in attributes for attributes in found):
        grey = np.full(frames[0].points.shape, NO_COLOR, np.float32)
        for leg, (start, end) in enumerate(pairwise(attributes.get("color", grey) for attributes in found)):
            for key in range(SPANS + 1):
                frames[leg * SPANS + key].attributes["color"] = lerp(start, end, key / SPANS)
