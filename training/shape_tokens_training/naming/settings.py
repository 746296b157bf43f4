"""Everything that a head's run can be told. The defaults made the shipped head."""

from dataclasses import dataclass

from shape_tokens import ShapeTokensError

from ..settings import UP_CHOICES, setting


@dataclass(frozen=True)
class HeadSettings:
    clip: str = setting("google/siglip-base-patch16-224", "A text-image model: its name on the hub, or its folder")
    prompt: str = setting("a 3d model of a {}.", "The sentence that each name is put in")
    up: str = setting("auto", "The data's up axis; auto is that of each file's format", choices=UP_CHOICES)
    categories: str = setting("", "Names or synsets, with commas between them; all of them if empty")
    withhold: str = setting("", "Labels whose shapes and words are kept out of training, to measure zero-shot naming")
    primitives: int = setting(16, "How many of each plain form to generate, such as cube and torus")
    steps: int = setting(6000, "How long to train", low=1)
    batch_size: int = setting(32, "Shapes a step, each in two versions", low=2)
    learning_rate: float = setting(4e-3, "Of Muon and AdamW")
    weight_decay: float = setting(0.1, "Of the large matrices only")
    width: int = setting(160, "Of the head; a multiple of 4", low=4)
    layers: int = setting(3, "Of attention")
    seed: int = setting(0, "The same seed gives the same run", high=2**31 - 1)
    device: str = setting("auto", "auto, cpu, mps, cuda or cuda:N")

    def __post_init__(self) -> None:
        if "{}" not in self.prompt:
            raise ShapeTokensError("the prompt must hold {} where the name goes")
        if self.width % 4:
            raise ShapeTokensError(f"width must be a multiple of 4, not {self.width}")
