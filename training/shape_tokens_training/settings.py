"""Everything that a run can be told, declared once for presets, the command line and the run's record."""

import math
from dataclasses import asdict, dataclass, field, fields
from difflib import get_close_matches
from typing import Any, TypeVar

from shape_tokens import ShapeTokensError
from shape_tokens.geometry.shapes import UP_AXES

T = TypeVar("T")
UP_CHOICES = ("auto", *UP_AXES)


def setting(default: Any, help: str, *, low: float = 0, high: float = math.inf, choices: tuple[str, ...] = ()) -> Any:
    return field(default=default, metadata={"help": help, "low": low, "high": high, "choices": choices})


@dataclass(frozen=True)
class Settings:
    architecture: str = setting("anchored", "Which model to train", choices=("anchored", "global"))
    seed: int = setting(0, "The same seed gives the same run", high=2**31 - 1)

    categories: str = setting("", "Names or synsets, with commas between them; all of them if empty")
    up: str = setting("auto", "The data's up axis; auto is that of each file's format", choices=UP_CHOICES)
    generated_share: float = setting(0.0, "Share of shapes that are generated; all of them without --data", high=1)
    batch_size: int = setting(512, "Rows a step in each process: tokens (anchored) or shapes (global)", low=1)
    pool_rows: int = setting(150_000, "About how many rows each process holds in memory and shuffles", low=1)
    reuse: int = setting(1, "How many times a pool is gone through before the next is made", low=1)

    max_steps: int = setting(0, "Stop after this many steps; 0 leaves it to epochs")
    epochs: int = setting(1000, "Passes over the training shapes, when max_steps is 0", low=1)
    optimizer: str = setting("muon", "muon uses AdamW for all but the large matrices", choices=("muon", "adamw"))
    schedule: str = setting(
        "linear",
        "After warm-up, linear holds the rate and then lowers it to 0; transformer multiplies it by "
        "width^-0.5 * min(step^-0.5, step * warmup_steps^-1.5)",
        choices=("linear", "transformer"),
    )
    learning_rate: float = setting(4e-3, "The rate that the schedule multiplies")
    finetune_scale: float = setting(0.1, "With --finetune, the rate is multiplied by this too")
    warmup_steps: int = setting(100, "The rate rises over this many steps")
    decay_share: float = setting(0.7, "The last share of the run, over which the linear schedule falls", high=1)
    weight_decay: float = setting(0.01, "Of the large matrices only")
    clip: float = setting(1.0, "The largest norm of a gradient; 0 for no limit")
    consistency_weight: float = setting(1e-3, "Of the distance between the tokens of two samples of a shape")
    prior_weight: float = setting(1e-4, "Of the squared size of the tokens")

    validate_every: int = setting(0, "Steps between validations; 0 for once an epoch")
    validation_shapes: int = setting(32, "The most shapes to validate on", low=1)
    patience: int = setting(0, "Stop after this many validations past warm-up with no gain; 0 never does")
    checkpoint_every: int = setting(500, "Steps between checkpoints; each validation writes one too", low=1)

    device: str = setting("auto", "auto, cpu, mps, cuda or cuda:N")
    workers: int = setting(-1, "Processes that make the next pool; -1 is none on a CPU, else a core each", low=-1)
    compile: bool = setting(False, "Run the losses through torch.compile, which needs a compiler")
    tensorboard: bool = setting(True, "Write curves and pictures for TensorBoard, if it is installed")


# These may change when a run is resumed, since they leave the steps already taken as they would have been.
RESUMABLE = {"max_steps", "epochs", "patience", "checkpoint_every", "device", "workers", "compile", "tensorboard"}


@dataclass(frozen=True)
class Plan:
    """A preset with its overrides."""

    settings: Settings
    network: Any  # the architecture's `config_type`
    examples: Any  # the recipe's `config_type`

    def tables(self) -> dict[str, Any]:
        return {"": self.settings, "network.": self.network, "examples.": self.examples}

    def flat(self) -> dict[str, Any]:
        tables = self.tables().items()
        return {prefix + name: value for prefix, table in tables for name, value in asdict(table).items()}


def build(kind: type[T], values: dict[str, Any], prefix: str = "") -> T:
    """The dataclass `kind`, once every name and value has been checked against its fields."""
    specs = {spec.name: spec for spec in fields(kind)}  # type: ignore[arg-type]
    for name, value in values.items():
        if name not in specs:
            hint = "".join(f": did you mean {prefix}{close}?" for close in get_close_matches(name, specs, 1))
            raise ShapeTokensError(f"there is no setting called {prefix}{name}{hint}")
        if expected := _expected(value, specs[name].default, **specs[name].metadata):
            raise ShapeTokensError(f"{prefix}{name} must be {expected}, not {value!r}")
    return kind(**values)


def _expected(
    value: Any, default: Any, low: float | None = None, high: float = math.inf, choices: tuple = (), help: str = ""
) -> str:
    """What `value` should have been, or nothing if it is valid."""
    if choices:
        return "" if value in choices else " or ".join(choices)
    if isinstance(default, bool | str):
        return "" if type(value) is type(default) else "text" if isinstance(default, str) else "true or false"
    whole = isinstance(default, int)
    if low is None:  # a network's sizes declare no limits
        low = min(default, 1) if whole else 0
    if type(value) in (int, type(default)) and math.isfinite(value) and low <= value <= high:
        return ""
    limits = f"of at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
    return f"a {'whole number' if whole else 'number'} {limits}"
