"""Get a text-image model's files from the Hugging Face hub, once. A folder may stand in for a name."""

from contextlib import suppress
from importlib import invalidate_caches
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..errors import ShapeTokensError
from ..progress import Progress

PACKAGES = ("huggingface_hub", "sentencepiece", "transformers")
WANTED = ["*.json", "*.model", "*.txt", "*.safetensors"]  # never a pickle, and never code
ESSENTIAL = ("config.json", "tokenizer_config.json", "*.safetensors")


def has_packages() -> bool:
    invalidate_caches()  # Blender installs them while the backend runs
    return all(map(find_spec, PACKAGES))


def local_folder(name: str) -> Path | None:
    """Where the model is, if it is here already. This never uses the network."""
    if Path(name).is_absolute():
        return Path(name) if Path(name).is_dir() else None
    from huggingface_hub import snapshot_download

    with suppress(OSError, ValueError):
        folder = Path(snapshot_download(name, allow_patterns=WANTED, local_files_only=True))
        return folder if all(any(folder.glob(pattern)) for pattern in ESSENTIAL) else None
    return None


def fetch(name: str, progress: Progress) -> Path:
    if not has_packages():
        raise ShapeTokensError('words beyond the shipped names need an extra: pip install "shape-tokens[text]"')
    if folder := local_folder(name):
        return folder
    if Path(name).is_absolute():
        raise ShapeTokensError(f"this head was trained with the text model in {name}, and that folder is gone")
    from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError

    try:
        _download(name, progress)
    except (HFValidationError, RepositoryNotFoundError) as error:
        raise ShapeTokensError(f"{name} is neither a folder nor a public model on the Hugging Face hub") from error
    except (ShapeTokensError, MemoryError):
        raise
    except Exception as error:  # the hub, its HTTP client and its transfer library each have their own
        cause = str(error).strip().partition("\n")[0]
        raise ShapeTokensError(
            f"cannot download the text model {name}, which words beyond the shipped names need once. "
            f"Is this computer offline? ({cause:.160})"
        ) from error
    if folder := local_folder(name):
        return folder
    raise ShapeTokensError(f"{name} is not a text-image model with safetensors weights")


def _download(name: str, progress: Progress) -> None:
    from huggingface_hub import hf_hub_download, snapshot_download

    files = snapshot_download(name, allow_patterns=WANTED, dry_run=True, tqdm_class=_Quiet)
    sizes = {file.filename: file.will_download * (file.file_size or 0) for file in files}
    received, total = 0.0, sum(sizes.values()) or 1

    class Reporting(_Quiet):
        def update(self, count: float | None = 1) -> None:
            nonlocal received
            received += count or 0
            progress(min(received / total, 1))

    for filename in sorted(sizes, key=lambda file: file == "config.json"):  # last, to mark a whole download
        hf_hub_download(name, filename, tqdm_class=Reporting)


class _Quiet(tqdm):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, disable=True)
