"""Identify, Find and Select Similar."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

import bpy
import numpy as np

from shape_tokens.errors import ShapeTokensError
from shape_tokens.naming import Label
from shape_tokens.naming.matches import CONFIDENCE_NAMES, is_confident, phrase_matches, similar_matches
from shape_tokens.options import NAMING_TOKENS
from shape_tokens.tokens import Tokens
from shape_tokens.wording import counted

from ..backend.manager import Backend
from ..scene import looks, names, reading, writing
from ..scene.looks import Look
from ..scene.reading import Source
from ..tasks import Outcome, Step, Task, stage
from . import text
from .calls import NO_SHAPE, as_one, encoded, skipping

FEWEST_TOKENS = 256  # fewer blur the shape, so it is encoded afresh
KEPT_TOKENS = 512  # shapes; 64 MB
LISTED_NAMES = 5
LONGEST_STEP = 0.03  # seconds


@dataclass
class NameCache:
    """The results of one model and head, so that no shape is encoded or named twice."""

    tokens: dict[bytes, Tokens] = field(default_factory=dict)  # of the latest shapes
    answers: dict[tuple[str, Look], Any] = field(default_factory=dict)  # by operation
    invariants: dict[bytes, np.ndarray] = field(default_factory=dict)  # by the shape's digest


@lru_cache(1)
def cache_of(space: str, head: str) -> NameCache:
    return NameCache()


def identify(backend: Backend, uids: list[int], combine: bool, rename: bool) -> Task[Outcome]:
    cache, warnings = (yield from connect(backend)), list[str]()
    if combine and len(uids) > 1:
        sources = reading.read_sources(reading.find(uids).values())
        seen = {source.uid: look for source, look in zip(sources, looks.of(sources), strict=True)}
        whole = yield from as_one(backend, sources)
        labels = dict.fromkeys(seen, (yield from ask(backend, cache, "classify", whole, *looks.of([whole]))))
    else:
        seen = yield from ask_each(backend, cache, "classify", uids, warnings)
        labels = {uid: cache.answers["classify", look] for uid, look in seen.items()}
    sure = (yield from confident_names(backend, labels)) if rename else {}

    if not (objects := reading.find(labels)):
        raise ShapeTokensError(warnings[0] if warnings else "the objects are no longer in the scene")
    writing.leave_edit_mode()
    for uid, obj in objects.items():
        names.store(obj, labels[uid][:LISTED_NAMES], str(seen[uid]))
    message, listed = f"Identified {counted(len(objects), 'object')}", [labels[uid][0].label for uid in objects]
    if rename:
        nameless = {uid: obj for uid, obj in objects.items() if names.can_rename(obj)}
        renamed = {obj: sure[uid] for uid, obj in nameless.items() if uid in sure}
        names.rename(renamed)
        message, listed = f"{message} and renamed {len(renamed):,}", list(map(names.title, renamed.values()))
        if unsure := len(nameless) - len(renamed):
            warnings.append(f"too unsure to rename {counted(unsure, 'object')}")
    return Outcome(f"{message}: {', '.join(list(dict.fromkeys(listed))[:LISTED_NAMES])}".removesuffix(": "), warnings)


def confident_names(backend: Backend, labels: dict[int | None, list[Label]]) -> Task[dict[int | None, str]]:
    """The best name of each object for which it is safe to apply. A wrong name is worse than Cube.047."""
    words = sorted({it.label for ranked in labels.values() for it in ranked})
    vectors = dict(zip(words, (yield from backend.call("Checking the names", "embed_text", words)), strict=True))
    return {
        uid: ranked[0].label
        for uid, ranked in labels.items()
        if is_confident(ranked, np.array([vectors[it.label] for it in ranked]))
    }


def find(backend: Backend, uids: list[int], phrase: str, download: bool) -> Task[Outcome]:
    cache = yield from connect(backend)
    query = yield from text.embed(backend, phrase, download)

    def score(look: Look) -> float:
        return cache.answers["embed", look] @ query

    return (yield from select(backend, cache, uids, score, phrase_matches, f'for "{phrase}"'))


def select_similar(backend: Backend, uids: list[int], threshold: float) -> Task[Outcome]:
    """The first object is the example."""
    cache, warnings = (yield from connect(backend)), list[str]()
    found = yield from stage(ask_each(backend, cache, "embed", uids[:1], warnings), 0, 0)
    if not (example := reading.find(found)):
        raise ShapeTokensError(warnings[0] if warnings else "the active object is no longer in the scene")
    matches, wanted = partial(similar_matches, threshold=threshold), f"like {example[uids[0]].name}"
    own = found[uids[0]]

    def score(look: Look) -> float:
        """An embedding depends on which way is up, so a copy that has fallen over is recognized by its geometry."""
        if look.shape == own.shape or looks.congruent(*(cache.invariants.get(it.shape) for it in (own, look))):
            return 1
        return cache.answers["embed", look] @ cache.answers["embed", own]

    return (yield from select(backend, cache, uids, score, matches, wanted))


def select(
    backend: Backend,
    cache: NameCache,
    uids: list[int],
    score: Callable[[Look], float],
    matches: Callable[[np.ndarray], np.ndarray],
    wanted: str,
) -> Task[Outcome]:
    """Select the objects whose scores match. The best is made active; among equals, the first."""
    warnings: list[str] = []
    seen = yield from ask_each(backend, cache, "embed", uids, warnings)
    present = reading.find(uid for uid in uids if uid in seen)
    objects = [obj for obj in present.values() if obj.visible_get()]
    scores = np.array([score(seen[obj.session_uid]) for obj in objects])
    matched = matches(scores)
    writing.leave_edit_mode()
    writing.select_only([objects[index] for index in np.argsort(-scores.round(4), kind="stable") if matched[index]])
    message = f"Selected {matched.sum():,} of {counted(len(objects), 'object')} {wanted}"
    if objects and not matched.any():
        message += f"; the nearest is {objects[scores.argmax()].name}"
    return Outcome(message, [it for it in warnings if not it.endswith(NO_SHAPE)])  # paths and wires are no surprise


def connect(backend: Backend) -> Task[NameCache]:
    status = yield from backend.connect()
    if not status["head"]:
        raise ShapeTokensError("this checkpoint cannot name shapes: train a naming head for it, or use the shipped one")
    return cache_of(status["space"], status["head"])


def ask_each(
    backend: Backend, cache: NameCache, operation: str, uids: Sequence[int], warnings: list[str]
) -> Task[dict[int | None, Look]]:
    """Put each object's answer in `cache`, and return the looks of those that have one.

    Objects are read a few at a time, and not at all if the scene is unchanged since the last search.
    """
    bpy.context.view_layer.update()  # a script's latest edits are announced here
    seen: dict = {uid: looks.known[uid] for uid in uids if (operation, looks.known.get(uid)) in cache.answers}
    done, rested = len(seen), time.monotonic()
    for batch in looks.batches(reading.find(uid for uid in uids if uid not in seen).values()):
        sources = reading.read_sources(reading.find(batch).values())
        for source, look in zip(sources, looks.of(sources), strict=True):
            task = stage(ask(backend, cache, operation, source, look), done / len(uids), (done + 1) / len(uids))
            if (yield from skipping(task, source.name, warnings)) is not None:
                seen[source.uid] = look
            done += 1
            if time.monotonic() - rested > LONGEST_STEP:
                yield Step(f"Looking at {source.name}", done / len(uids))
                rested = time.monotonic()
    return seen


def ask(backend: Backend, cache: NameCache, operation: str, source: Source, look: Look) -> Task[Any]:
    """`operation` is embed, or classify among the shipped names."""
    if (operation, look) not in cache.answers:
        tokens = yield from stage(tokens_to_name(backend, cache, source, look), 0, 0.9)
        doing, up = f"Looking at {source.name}", np.array(look.up)
        if operation == "classify":
            asking = backend.call(doing, operation, tokens, [], up, top=CONFIDENCE_NAMES)
        else:
            asking = backend.call(doing, operation, tokens, up)
        cache.answers[operation, look] = yield from stage(asking, 0.9, 1)
    return cache.answers[operation, look]


def tokens_to_name(backend: Backend, cache: NameCache, source: Source, look: Look) -> Task[Tokens]:
    """The source's own if they will do. New ones are not stored, so that a search leaves the file as it was."""
    if look.shape in cache.tokens:
        return cache.tokens[look.shape]
    shape, stored = source.shape(), source.stored
    if shape is not None:
        cache.invariants[look.shape] = looks.invariants_of(shape)
    usable = stored and len(stored.tokens) >= FEWEST_TOKENS and stored.tokens.space == backend.status["space"]
    if stored and (usable or shape is None) and stored.describes(shape):
        return stored.tokens
    tokens = (yield from encoded(backend, source, shape, {"tokens": NAMING_TOKENS})).tokens
    cache.tokens[look.shape] = tokens
    if len(cache.tokens) > KEPT_TOKENS:
        del cache.tokens[next(iter(cache.tokens))]
    return tokens
