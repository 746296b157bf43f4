"""The files that a run may use, and an account of those that it may not."""

import logging
from pathlib import Path

from tqdm import tqdm

from shape_tokens import ShapeTokensError

from ..loop.team import Team
from .catalog import Entry
from .loading import fault_of
from .workers import map_ahead

log = logging.getLogger(__name__)


def find_faults(entries: list[Entry], team: Team) -> dict[str, str]:
    """Read every file once, so that none fails hours into a run. The faults are by name."""
    mine = entries[team.rank :: team.size]
    with map_ahead(fault_of, [entry.path for entry in mine], team.workers) as faults:
        shown = tqdm(faults, "Checking", len(mine), leave=False, unit="file", disable=team.quiet)
        found = {entry.name: fault for entry, fault in zip(mine, shown, strict=True) if fault}
    return dict(sorted(item for part in team.gather(found) for item in part.items())) | strays(entries)


def strays(entries: list[Entry]) -> dict[str, str]:
    return {
        entry.name: f"{entry.path} is outside the train, val and test folders" for entry in entries if not entry.split
    }


def report_faults(faults: dict[str, str], total: int) -> None:
    for fault in faults.values():
        log.warning("Skipped: %s", fault)
    if faults:
        log.warning("Skipped %d of %d files", len(faults), total)


def training_paths(entries: list[Entry], faults: dict[str, str]) -> tuple[list[Path], list[Path]]:
    """The files to train on, and those to validate on."""
    usable = [entry for entry in entries if entry.name not in faults]
    train, val = ([entry.path for entry in usable if entry.split == split] for split in ("train", "val"))
    if entries and not train:
        raise ShapeTokensError("no usable shape is in the train split: put some in a folder called train")
    if train and not val:
        log.warning("No shape is in the val split, so validation uses training shapes and cannot see overfitting")
    return train, val or train
