"""Shapes beside their reconstructions."""

from typing import Any, NamedTuple

from shape_tokens import Cloud, Mesh


class Pair(NamedTuple):
    source: Mesh | Cloud  # of unit diagonal, so that one camera suits them all
    result: Cloud
    labels: tuple[str, str] = ("input", "reconstruction")


def draw_sheet(pairs: list[Pair], up: str, size: int) -> Any:
    """A Pillow image, three pairs wide."""
    from shape_tokens.picture import draw  # training with no pictures needs no Pillow

    shapes = [shape for pair in pairs for shape in (pair.source, pair.result)]
    labels = [label for pair in pairs for label in pair.labels]
    return draw(shapes, labels=labels, size=size, columns=min(len(shapes), 6), up=up)
