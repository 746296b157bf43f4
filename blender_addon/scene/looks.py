"""What a shape's name depends on, in a form that its copies share wherever they stand and face."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import bpy
import numpy as np

from shape_tokens import Cloud, Mesh

from . import changes
from .reading import Source
from .space import upward

FACES_A_BATCH = 100_000  # read in a few hundredths of a second
FACES_AN_OBJECT = 1000  # what it costs to read one that has none


class Look(NamedTuple):
    shape: bytes  # a digest
    up: tuple[float, ...]  # in the source's frame

    def __str__(self) -> str:
        return " ".join([self.shape.hex()[:16], *(f"{part:.2f}" for part in self.up)])


# By object, until the scene is edited: then objects are read again, but only new looks go to the backend.
known: dict[int | None, Look] = {}
changes.listeners.append(known.clear)


def of(sources: Sequence[Source]) -> list[Look]:
    """The looks of sources that were just read, which become `known`."""
    digests = {shape: digest_of(shape) for shape in {part.shape for source in sources for part in source.parts}}
    for source in sources:
        digest, to_frame = hashlib.sha256(), np.linalg.inv(source.frame)
        if source.stored and not source.parts:
            digest.update(source.stored.tokens.to_bytes())
        for part in source.parts:
            digest.update(digests[part.shape] + rounded(to_frame @ part.matrix, 5).tobytes())
        known[source.uid] = Look(digest.digest(), tuple(rounded(upward(source.frame), 2)))
    return [known[source.uid] for source in sources]


def digest_of(shape: Mesh | Cloud) -> bytes:
    digest = hashlib.sha256()
    for array in (shape.vertices, shape.faces) if isinstance(shape, Mesh) else (shape.points,):
        digest.update(np.ascontiguousarray(array).data)
    return digest.digest()


def rounded(values: np.ndarray, decimals: int) -> np.ndarray:
    return values.round(decimals) + 0.0  # -0.0 has other bytes


def batches(objects: Iterable[bpy.types.Object]) -> Iterator[list[int]]:
    """Their uids, in batches that are quick to read. Linked duplicates stay together, and so are read once."""
    depsgraph, families = bpy.context.evaluated_depsgraph_get(), defaultdict(list)
    for obj in objects:
        shown = obj.evaluated_get(depsgraph).data or obj.instance_collection or obj
        families[shown.as_pointer(), len(getattr(shown, "polygons", ()))].append(obj.session_uid)
    batch, cost = [], 0
    for (_, faces), uids in families.items():
        batch += uids
        cost += faces + FACES_AN_OBJECT * len(uids)
        if cost >= FACES_A_BATCH:
            yield batch
            batch, cost = [], 0
    if batch:
        yield batch
