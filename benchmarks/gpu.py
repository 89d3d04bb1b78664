"""How well a card is used: extraction against the model's own throughput, and a whole study's time.

    python benchmarks/gpu.py
    python benchmarks/gpu.py --images 2000 --no-study             # extraction alone
    python benchmarks/gpu.py --images 80 --tiny --device cpu      # only shows that it runs

The study is a stand-in for `isic2019`. At full size it takes 25 GB of TMPDIR.
"""

import hashlib
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import psutil
import torch
import typer
from stand_in import IMAGES, ROOT, write_study

from medtokenbudget import hardware
from medtokenbudget.backbone.extraction import Extractor
from medtokenbudget.backbone.features import write_shard
from medtokenbudget.backbone.passes import Pass
from medtokenbudget.data.files import ImageFiles
from medtokenbudget.data.manifest.listings import PLACES
from medtokenbudget.evaluation.speed import throughput_and_latency
from medtokenbudget.hardware.cards import usable_card
from medtokenbudget.runtime import Compute

SAMPLE = 2000  # images, for the rates within one process


def extraction_rates(folder: Path, compute: Compute) -> dict[str, float]:
    """Images a second, once the model is loaded and warm."""
    files = ImageFiles(folder / "images.zip")
    listed = [(n, hashlib.sha256(files.read(n)).hexdigest()) for n in files.names()[:SAMPLE]]
    (folder / "sample.json").write_text(json.dumps(listed))
    (folder / "vit/shape.json").write_text(json.dumps({"image_size": 224}))
    (folder / PLACES).write_text(json.dumps({"sample.json": [str(folder / "images.zip")]}))
    shard = Pass(folder / "sample.json", folder / "vit", compute)
    (folder / "vit/shape.json").unlink()
    extractor = Extractor(shard.vit, compute)
    decoded = [*shard.batches(extractor.batch_size)]
    extractor(decoded[0])

    def rate(work: Callable[[], object]) -> float:
        start = time.perf_counter()
        work()
        return len(listed) / (time.perf_counter() - start)

    stock = shard.vit.to(compute.device, compute.dtype).forward_features
    images = torch.randn(extractor.batch_size, 3, 224, 224).to(compute.device, compute.dtype)
    own = throughput_and_latency({"timm": stock}, images, repeats=21)["images_per_second"].item()
    with tempfile.TemporaryDirectory(dir=folder) as out:
        return {
            "The model alone, in stock timm": own,
            "Decoding alone, one job": rate(lambda: [*shard.batches(extractor.batch_size)]),
            "Extraction of decoded images, one job": rate(
                lambda: write_shard(Path(out), map(extractor, decoded), len(listed))
            ),
            "Extraction of JPEGs, one job": rate(
                lambda: write_shard(
                    Path(out), map(extractor, shard.batches(extractor.batch_size)), len(listed)
                )
            ),
        }


def run_study(folder: Path, compute: Compute) -> dict[str, float]:
    """The seconds after which each step's last job had ended, in order, and then the whole run."""
    command = [sys.executable, "-m", "snakemake", "all", "--snakefile", str(ROOT / "Snakefile")]
    command += ["--config", f"compute={json.dumps(vars(compute))}"]
    start = time.time()
    subprocess.run(command, cwd=folder, check=True)
    stamps = sorted((log.stat().st_mtime, log.parent.name) for log in folder.glob("logs/*/*.log"))
    ends = {step: end - start for end, step in stamps} | {"all": time.time() - start}
    return dict(sorted(ends.items(), key=lambda item: item[1]))


def main(
    images: int = IMAGES, device: str = "cuda", tiny: bool = False, study: bool = True
) -> None:
    compute = Compute(*hardware.resolve(device, "auto"))
    if compute.device == "cuda" and not usable_card():
        sys.exit("Error: there is no card that torch can use.")
    compute.activate()
    with tempfile.TemporaryDirectory() as scratch:
        write_study(folder := Path(scratch), images, tiny)
        kilobytes = (folder / "images.zip").stat().st_size / images / 1000
        print(f"{hardware.describe()}; {psutil.cpu_count()} cores; {compute}")
        print(f"{images:,} JPEGs of {kilobytes:.0f} kB on average" + "; a toy backbone" * tiny)
        rates = extraction_rates(folder, compute)
        own = next(iter(rates.values()))

        def show(title: str, rate: float) -> None:
            print(f"{title}: {rate:,.0f} images a second, {rate / own:.0%}", flush=True)

        for title, rate in rates.items():
            show(title, rate)
        if study:
            torch.cuda.empty_cache()
            ends = run_study(folder, compute)
            print("Ended after:", ", ".join(f"{step} {end:.0f} s" for step, end in ends.items()))
            seconds = ends["extract"] - ends["manifest"]
            show("Extraction in the study, with the start of every job", images / seconds)
            print(f"The whole study: {ends['all'] / 60:.1f} minutes")


if __name__ == "__main__":
    typer.run(main)
