"""Write this release's files into a folder named by its version. Run it once, when a release changes a format."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import torch
import trimesh

import shape_tokens
from shape_tokens import Mesh, Tokens
from shape_tokens.files import write_ply
from shape_tokens.naming.head import SHARPNESS, Head, HeadConfig
from shape_tokens.naming.lexicon import Lexicon
from shape_tokens.naming.namer import Namer
from shape_tokens.naming.storage import head_beside
from shape_tokens.operations import Model
from shape_tokens_training.commands.train import main as train

TINY = {
    "anchored": "--preset default --batch-size 128 --generated-share 0 --examples.min-tokens 48 "
    "--examples.max-tokens 256 --network.code 6 --network.token-width 32 --network.tokenizer-width 16 "
    "--network.denoiser-width 16 --network.seeds 4",
    "global": "--preset laptop --batch-size 4 --examples.points 128 --examples.turns none --examples.stretch 0.1 "
    "--network.width 32 --network.heads 2 --network.tokens 8 --network.token-width 8 --network.points 512 "
    "--network.tokenizer-blocks 1 --network.estimator-blocks 1 --network.frequencies 4 --network.max-frequency 4",
}
BOXES = {  # by two corners, +Z up
    "chair": [[[0, 0, 0], [1, 1, 0.8]], [[0, 0.8, 0.8], [1, 1, 2]], [[0.9, 0, 0.8], [1, 0.8, 1.2]]],
    "table": [[[0, 0, 1], [2, 2, 1.1]], [[0.8, 0.8, 0], [1.2, 1.2, 1]]],
}


def shape(name: str) -> Mesh:
    mesh = trimesh.util.concatenate([trimesh.creation.box(bounds=corners) for corners in BOXES[name]])
    return Mesh(mesh.vertices + np.array([100, -20, 3]), mesh.faces)


def train_head(checkpoint: Path) -> None:
    """Each name is an axis of the embedding, so no text model is needed."""
    torch.manual_seed(0)
    model = shape_tokens.load(checkpoint, "cpu")
    tokens = [torch.tensor(model.encode(shape(name), tokens=128).values) for name in BOXES]
    rows = (model.space, *tokens[0].shape) if model.network.ordered_tokens else ()
    head = Head(HeadConfig(8, 16, 1, 16, *rows))
    batch = torch.stack([head.reader.prepare(values, "z")[0] for values in tokens])
    optimizer, names = torch.optim.Adam(head.parameters(), 3e-3), torch.eye(len(BOXES), 8)
    for _ in range(60):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(SHARPNESS * head(batch) @ names.T, torch.arange(len(BOXES))).backward()
        optimizer.step()
    lexicon = Lexicon("none/none", "{}", list(BOXES), names.numpy(), np.zeros(8, np.float32))
    Namer(head, lexicon).save(head_beside(checkpoint))


def answers(model: Model, tokens: Tokens) -> dict[str, np.ndarray]:
    uvw = np.random.default_rng(0).uniform(0.02, 0.98, (500, 3))
    found = {"uvw": uvw, "landed": model.from_uvw(tokens, uvw), "points": model.decode(tokens, points=3000).points}
    return {name: values.astype(np.float32) for name, values in found.items()}


def freeze(folder: Path, scratch: Path) -> None:
    write_ply(folder / "chair.ply", shape("chair"))
    for name in BOXES:
        write_ply(scratch / "data" / "train" / f"{name}.ply", shape(name))
    for name, flags in TINY.items():
        run = f"{flags} --max-steps 600 --device cpu --no-tensorboard".split()
        assert train([*run, f"--data={scratch / 'data'}", f"--out={scratch / name}"]) == 0
        train_head(Path(shutil.copy(scratch / name / "best.safetensors", folder / f"{name}.safetensors")))
    for name in ("shipped", *TINY):
        model = shape_tokens.load(folder / f"{name}.safetensors" if name in TINY else None, "cpu")
        tokens = model.encode(folder / "chair.ply", tokens=128)
        tokens.save(folder / f"{name}.tokens")
        embedding = {"embedding": model.embed(tokens)} if name in TINY else {}
        np.savez_compressed(folder / f"{name}.npz", **answers(model, tokens), **embedding)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        freeze(Path(__file__).parent / shape_tokens.__version__, Path(scratch))
