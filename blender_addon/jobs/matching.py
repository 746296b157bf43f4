"""Preview Matching and Add as Shape Key."""

import numpy as np

from shape_tokens.errors import ShapeTokensError
from shape_tokens.geometry.transforms import transform_points
from shape_tokens.wording import counted

from ..backend.manager import Backend
from ..scene import previews, reading, record, shape_keys, writing
from ..scene.reading import Source
from ..tasks import Outcome, Task, stage
from .calls import Options, warnings_of
from .stops import records_of, stop_of


def preview(
    backend: Backend, sources: list[Source], landmarks: np.ndarray, encoding: Options, options: Options
) -> Task[Outcome]:
    records = yield from stage(records_of(backend, sources, encoding), 0, 0.4)
    stops = list(map(stop_of, sources, records, landmarks, map(Source.shape, sources)))
    clouds = yield from stage(backend.call("Matching the shapes", "preview_morph", stops, **options), 0.4, 1)

    writing.leave_edit_mode()
    objects = reading.find(source.uid for source in sources)
    for source, stored in zip(sources, records, strict=True):
        if record.can_hold(obj := objects.get(source.uid)):
            record.store(obj, stored)  # so that the morph need not encode it again
    previews.show([source.name for source in sources], clouds)
    return Outcome(f"Matched {counted(len(sources), 'shape')}: like colors go to each other", warnings_of(sources))


def add_shape_key(
    backend: Backend, sources: list[Source], landmarks: np.ndarray, travel: bool, encoding: Options, options: Options
) -> Task[Outcome]:
    """`sources` are the mesh's basis, and the shape to wrap it onto."""
    records = yield from stage(records_of(backend, sources, encoding), 0, 0.3)
    own, other = sources
    stops = map(stop_of, sources, records, landmarks, map(Source.shape, sources))
    wrapped = yield from stage(backend.call(f"Wrapping {own.name}", "wrap", *stops, **options), 0.3, 1)

    writing.leave_edit_mode()
    obj, (basis,) = reading.find([own.uid]).get(own.uid), own.parts
    if not shape_keys.can_take_key(obj) or not np.array_equal(basis.shape.positions, shape_keys.basis_of(obj).vertices):
        raise ShapeTokensError(f"{own.name} was edited or deleted meanwhile")
    in_world = wrapped.vertices if travel else transform_points(wrapped.shape_key, own.frame)
    key = shape_keys.add_key(obj, other.name, transform_points(in_world, np.linalg.pinv(basis.matrix)))
    return Outcome(f"Added the shape key {key.name}, with a {wrapped.deviation}", warnings_of(sources))
