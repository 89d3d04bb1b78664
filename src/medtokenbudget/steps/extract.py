"""Extract features."""

from pathlib import Path

from medtokenbudget.backbone.extraction import Attention, Extractor, Neighbours
from medtokenbudget.backbone.features import write_shard
from medtokenbudget.backbone.passes import Pass


def run(out: Path, shard: Pass, view: int, neighbours: Neighbours, attention: Attention) -> None:
    extractor = Extractor(shard.vit, shard.compute, neighbours, attention)
    write_shard(out, map(extractor, shard.batches(extractor.batch_size, view)), len(shard.listed))
