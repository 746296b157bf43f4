"""An account of the files that are skipped. Faults are messages, by the name of their entry."""

import logging

from shape_tokens.wording import counted

from .catalog import Entry

log = logging.getLogger(__name__)


def strays(entries: list[Entry]) -> dict[str, str]:
    return {
        entry.name: f"{entry.path} is outside the train, val and test folders" for entry in entries if not entry.split
    }


def report_faults(faults: dict[str, str], total: int) -> None:
    for fault in faults.values():
        log.warning("Skipped: %s", fault)
    if faults:
        log.warning("Skipped %d of %s", len(faults), counted(total, "file"))
