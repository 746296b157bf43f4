"""Write the packed corpus that trained the shipped weights as a data folder: SPLIT/LABEL/NAME_NUMBER.ply, +Z up."""

import argparse
import csv
import re
from pathlib import Path

import numpy as np

from shape_tokens import Mesh
from shape_tokens.files import write_ply

LONGEST_SIDE = 65520


def unpack(corpus: Path, out: Path) -> None:
    packs = {path.stem: dict(np.load(path)) for path in corpus.glob("*.npz")}
    with (corpus / "index.csv").open(encoding="utf-8", newline="") as index:
        for number, row in enumerate(csv.DictReader(index)):
            pack, item = packs[row["pack"]], int(row["item"])
            vertices = pack["vertices"][slice(*pack["vertex_start"][item : item + 2])] / LONGEST_SIDE
            faces = pack["faces"][slice(*pack["face_start"][item : item + 2])]
            name = re.sub(r"\W+", "_", row["name"])
            write_ply(out / row["split"] / row["label"] / f"{name}_{number}.ply", Mesh(vertices, faces))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="holds index.csv and the .npz packs")
    parser.add_argument("out", type=Path)
    unpack(**vars(parser.parse_args()))
