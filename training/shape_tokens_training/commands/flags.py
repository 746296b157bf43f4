"""Command-line flags from a dataclass of settings."""

import argparse
from contextlib import suppress
from dataclasses import fields
from typing import Any


def add_settings(group: argparse._ArgumentGroup, table: Any, prefix: str = "") -> None:
    """A flag that is not given is left out of the parsed arguments."""
    for spec in fields(table):
        name, value = prefix + spec.name, getattr(table, spec.name)
        kind = "|".join(spec.metadata.get("choices", ())) or type(spec.default).__name__.upper()
        how: dict[str, Any] = {"type": str if isinstance(value, str) else _number, "metavar": kind}
        if isinstance(value, bool):
            how = {"action": argparse.BooleanOptionalAction}
        flag, text = "--" + name.replace("_", "-"), f"{spec.metadata.get('help', '')} ({value!r})"
        group.add_argument(flag, dest=name, default=argparse.SUPPRESS, help=text, **how)


def _number(text: str) -> int | float | str:
    """Text that is no number is left for the settings to refuse."""
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return text
