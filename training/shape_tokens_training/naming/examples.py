"""Each shape's words, tokens and embedded views."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from tqdm import tqdm

from shape_tokens import Cloud, Mesh, ShapeTokensError
from shape_tokens.naming.clip import Clip
from shape_tokens.naming.folders import fingerprint
from shape_tokens.naming.phrases import plain
from shape_tokens.operations import Model
from shape_tokens.options import NAMING_TOKENS

from ..data.catalog import Entry
from ..data.faults import report_faults, strays
from ..data.loading import load_shape, stand
from .cache import Cache
from .primitives import primitives
from .settings import HeadSettings
from .views import render_views
from .words import captions_of

# Token counts, with turns about the up axis in degrees. The first is the one that is scored.
LAYOUT_VERSIONS = [(NAMING_TOKENS, 0), (256, 0)]
ROW_VERSIONS = [(NAMING_TOKENS, turn) for turn in range(0, 360, 45)]  # such a head must learn to ignore the facing


@dataclass
class Example:
    split: str
    label: str  # may be empty
    captions: list[str]
    tokens: list[Tensor]  # several versions of the shape, standing on +z
    views: Tensor  # [views, d]


def make_examples(
    entries: list[Entry], root: Path, model: Model, clip: Clip, cache: Cache, settings: HeadSettings
) -> list[Example]:
    versions = ROW_VERSIONS if model.network.ordered_tokens else LAYOUT_VERSIONS

    def example(split: str, label: str, captions: list[str], shape: Mesh | Cloud) -> Example:
        key = fingerprint(shape)
        views = cache.get(f"{key} {settings.clip}", lambda: clip.embed_images(render_views(shape)).numpy())
        tokens = [
            cache.get(f"{key} {model.space} {count} {turn}", partial(_tokenize, model, shape, count, turn))
            for count, turn in versions
        ]
        return Example(split, label, captions, list(map(torch.from_numpy, tokens)), torch.from_numpy(views).float())

    examples, faults = [], strays(entries)
    for entry in tqdm([entry for entry in entries if entry.split], "Preparing", unit="shape", disable=None):
        label = "" if entry.category == root.absolute().name else plain(entry.category)
        try:
            shape = stand(load_shape(entry.path, settings.up), "z")
            captions = captions_of(entry.path)
        except ShapeTokensError as error:
            faults[entry.name] = str(error)
        else:
            examples.append(example(entry.split, label, captions, shape))
    report_faults(faults, len(entries))
    if not any(one.split == "train" for one in examples):
        raise ShapeTokensError("no usable shape is in the train split: put some in a folder called train")
    return examples + [example("train", "", [name], mesh) for name, mesh in primitives(settings.primitives)]


def _tokenize(model: Model, shape: Mesh | Cloud, count: int, degrees: float) -> np.ndarray:
    turn = Rotation.from_euler("z", degrees, degrees=True).as_matrix()
    if isinstance(shape, Mesh):
        return model.encode(replace(shape, vertices=shape.vertices @ turn.T), tokens=count).values
    return model.encode(shape.turned(turn, np.zeros(3)), tokens=count).values
