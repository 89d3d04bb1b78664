"""Extraction and LATS training against their plain counterparts, as ratios within one run.

    python benchmarks/speed.py IMAGES

IMAGES is a folder or zip of at least 64 images. Rounds alternate between the two sides.
"""

import statistics
import tempfile
import time
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
import typer
from torch import Tensor

from medtokenbudget import hardware, load_backbone
from medtokenbudget.backbone.extraction import Extractor
from medtokenbudget.backbone.features import Features, write_shard
from medtokenbudget.backbone.loading import normalise
from medtokenbudget.data.decoding import decode
from medtokenbudget.data.files import ImageFiles
from medtokenbudget.data.images import to_pixels
from medtokenbudget.data.manifest.batches import read_batches
from medtokenbudget.data.manifest.targets import Targets
from medtokenbudget.methods.after.lats import Scorer
from medtokenbudget.methods.registry import METHODS
from medtokenbudget.runtime import Compute
from medtokenbudget.training.adamw import Optimiser
from medtokenbudget.training.classifier import Setup
from medtokenbudget.training.objectives import Objective
from medtokenbudget.training.schedules import Schedule
from medtokenbudget.training.trainer import Trainer

BATCH, SIZE = 64, 224
CACHED_BATCHES, EXTRACTED = 4, 16

Timed = tuple[Callable[[], object], int]  # work, and the images that it covers


class PlainScorer(Scorer):
    """Layer by layer, on the whole batch, with torch's own dropout."""

    def forward(self, features: Features, generator: torch.Generator) -> Tensor:
        signals = torch.stack([features.entropy, features.norm], dim=-1)
        projected = self.project(features.tokens) * features.contrast[..., None]
        hidden = self.embed(torch.cat([features.tokens, signals, projected], dim=-1))
        for linear, norm in zip(self.linears, self.norms, strict=True):
            hidden = F.dropout(F.gelu(norm(linear(hidden))), 0.1)
        return self.out(hidden)[..., 0]


def compare(title: str, plain: Timed, ours: Timed, rounds: int) -> None:
    def rate(work: Callable[[], object], images: int) -> float:
        start = time.perf_counter()
        work()
        return images / (time.perf_counter() - start)

    rates = [(rate(*plain), rate(*ours)) for _ in range(rounds)]
    ratios = [fast / slow for slow, fast in rates]
    slow, fast = map(statistics.median, zip(*rates, strict=True))
    print(
        f"{title}: {statistics.median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f}), "
        f"{fast:.1f} against {slow:.1f} images a second"
    )


def trainer(folder: Path, batches: int, compute: Compute) -> Trainer:
    """LATS on the shard in `folder`. Labels and masks are made up: they do not affect speed."""
    rows = np.arange(batches * BATCH)
    Targets(rows % 8, rows >= 0, rows % 13 == 0, rows, rows, rows).save(folder / "targets")
    np.save(folder / "lesion.npy", np.broadcast_to(np.arange(256) < 80, (1, len(rows), 256)))
    weights = {"mask_weight": 0.1, "diversity_weight": 0.05, "teacher_weight": 0.1}
    data = [folder] * batches, folder / "targets", folder / "lesion.npy"
    setup = Setup(*data, 1, "shown", METHODS["lats"].target, weights, compute)
    schedule = Schedule(((0.3,),), cosine_decay=False, validation_budget=0.5)
    return Trainer(Objective(*setup.open(0), schedule, compute, 0), Optimiser(1e-3, 1e-5, BATCH, 1))


def main(images: Path, threads: int = 1, rounds: int = 3, precision: str = "auto") -> None:
    compute = Compute(*hardware.resolve("cpu", precision), threads)
    compute.activate()
    print(f"{hardware.describe()}; {compute.precision}, {threads} thread(s)")
    files = ImageFiles(images)
    listed = [(name, sha256(files.read(name)).hexdigest()) for name in files.names()[-BATCH:]]
    model = load_backbone("facebook/dinov2-small", SIZE)
    extractor = Extractor(model, compute)

    @torch.no_grad()
    def stock(count: int) -> Tensor:
        pixels = np.stack([to_pixels(decode(files, name), SIZE) for name, _ in listed[:count]])
        return model.forward_features(normalise(torch.from_numpy(pixels), model))[:, 1:]

    def ours(count: int) -> list[Features]:
        batches = read_batches(files, listed[:count], SIZE, extractor.batch_size, threads=threads)
        return [extractor(torch.from_numpy(pixels)) for pixels in batches]

    features = ours(BATCH)
    tokens = torch.cat([batch.tokens for batch in features])[:EXTRACTED]
    cosine = F.cosine_similarity(tokens, stock(EXTRACTED), dim=-1).mean()
    print(f"Mean token cosine to stock fp32 timm: {cosine:.5f}")
    sides = (lambda: stock(EXTRACTED), EXTRACTED), (lambda: ours(EXTRACTED), EXTRACTED)
    compare("Extraction against stock fp32 timm", *sides, rounds)

    with tempfile.TemporaryDirectory() as scratch:
        write_shard(Path(scratch), features, BATCH)
        plain = trainer(Path(scratch), 1, Compute(threads=threads))
        plain.model.method.scorer.__class__ = PlainScorer
        cached = trainer(Path(scratch), CACHED_BATCHES, compute)
        fast = (lambda: cached.train_epoch(0), CACHED_BATCHES * BATCH)
        for warming in (plain, cached):
            warming.train_epoch(0)
        slow = (lambda: (stock(BATCH), plain.train_epoch(0)), BATCH)
        compare("LATS against the backbone on every batch", slow, fast, rounds)
        slow = (lambda: plain.train_epoch(0), BATCH)
        compare("LATS against a plain loop on cached tokens", slow, fast, rounds)


if __name__ == "__main__":
    typer.run(main)
