"""Encoding text and photographs, beside what a user would otherwise run.

python benchmarks/encoders_speed.py [--texts 2000] [--images 64]

Needs sentence-transformers. Models are loaded before the clock starts, and all cores are used.
"""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
import timm
import torch
from common import best_time, data_folder, print_table
from PIL import Image
from sentence_transformers import SentenceTransformer
from sklearn.datasets import load_sample_image

from labelsieve import load_dataset
from labelsieve.encoders import Encoder
from labelsieve.encoders.cache import FOLDER_VARIABLE

MINILM, RESNET = "sentence-transformers/all-MiniLM-L6-v2", "timm/resnet18.a1_in1k"


def race(what, name, cells, peer):
    encoder, found = Encoder(name), {}
    encoder.encode(cells[-2:])
    peer(cells[-2:])
    theirs = best_time(lambda: found.update(theirs=peer(cells[:-2])), 1)
    first = best_time(lambda: found.update(ours=encoder.encode(cells[:-2])), 1)
    again = best_time(lambda: encoder.encode(cells[:-2]))
    cosines = np.einsum("ij,ij->i", found["ours"], found["theirs"])
    return [what, theirs, first, theirs / first, again, f"{cosines.min():.6f}"]


def timm_peer():
    """timm's own recipe, with a loader process for each core."""
    model = timm.create_model(f"hf-hub:{RESNET}", pretrained=True, num_classes=0).eval()
    settings = timm.data.resolve_model_data_config(model) | {"crop_mode": "squash", "crop_pct": 1}
    prepare = timm.data.create_transform(**settings)

    def load(paths):
        return torch.stack([prepare(Image.open(path).convert("RGB")) for path in paths])

    def encode(paths):
        batches = torch.utils.data.DataLoader(
            paths, 16, collate_fn=load, num_workers=os.cpu_count()
        )
        with torch.inference_mode():
            return torch.nn.functional.normalize(torch.cat([model(own) for own in batches])).numpy()

    return encode


def photographs(folder, n, size):
    """Different crops of a photograph, enlarged to a camera's size."""
    source = Image.fromarray(load_sample_image("china.jpg"))
    paths = [folder / f"{size[0]}-{number}.jpg" for number in range(n)]
    for number, path in enumerate(paths):
        box = (number % 100, number // 100, 530 + number % 100, 400)
        source.resize(size, Image.Resampling.BILINEAR, box).save(path, quality=90)
    return paths


def lines(options, folder):
    texts = load_dataset(data_folder() / "goemotions-dev.csv").texts[: options.texts + 2]
    yield race(f"{options.texts:,} comments", MINILM, texts, SentenceTransformer(MINILM).encode)
    for size in ((640, 480), (4000, 3000)):
        paths = photographs(folder, options.images + 2, size)
        yield race(f"{options.images} JPEGs, {size[0]} × {size[1]}", RESNET, paths, timm_peer())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--texts", type=int, default=2000)
    parser.add_argument("--images", type=int, default=64)
    options = parser.parse_args()
    header = ["Input", "Peer, s", "First run, s", "Ratio", "Cached, s", "Least cosine with peer"]
    with tempfile.TemporaryDirectory() as folder:
        os.environ[FOLDER_VARIABLE] = folder
        print_table(header, lines(options, Path(folder)))


if __name__ == "__main__":
    main()
