"""Peak memory, mapped files aside, of the steps that grow with the data, at ISIC 2019's size.

    python benchmarks/memory.py

One shard of DINOv2-B features, a few noise images repeated, stands in for each of the 51. Heads
train on all 20,264 rows; LATS, whose memory is a batch's, on a few batches.
"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from medtokenbudget import hardware, load_backbone
from medtokenbudget.backbone.extraction import Extractor
from medtokenbudget.backbone.features import write_shard
from medtokenbudget.data.manifest.targets import Targets
from medtokenbudget.methods.registry import METHODS
from medtokenbudget.prediction.heads import apply_head
from medtokenbudget.runtime import Compute
from medtokenbudget.steps import train
from medtokenbudget.training.adamw import Optimiser
from medtokenbudget.training.classifier import Setup
from medtokenbudget.training.schedules import Schedule

IMAGES, TRAIN, SHARD = 25_331, 20_264, 500
BUDGETS = [step / 10 for step in range(1, 11)]
COMPUTE = Compute(*hardware.resolve("cpu", "auto"))


def extraction(folder: Path) -> None:
    COMPUTE.activate()
    extractor = Extractor(load_backbone("facebook/dinov2-base", 224), COMPUTE)
    batch = extractor(torch.randint(256, (extractor.batch_size, 224, 224, 3), dtype=torch.uint8))
    write_shard(folder, [batch] * (SHARD // extractor.batch_size), SHARD)


def training(folder: Path, method: str, options: dict[str, float], used: int) -> None:
    rows = np.arange(IMAGES)
    held_out = rows[TRAIN:][:used]
    Targets(rows % 8, rows >= 0, rows < 617, rows[:used], held_out, held_out).save(folder / "rows")
    np.save(folder / "lesion.npy", np.ones((1, IMAGES, 256), bool))
    data = [folder] * -(-IMAGES // SHARD), folder / "rows", folder / "lesion.npy"
    setup = Setup(*data, 1, "shown", METHODS[method].target, options, COMPUTE)
    (out := folder / method).mkdir()
    train.run(out, setup, 0, Schedule((tuple(BUDGETS),), False, 0.5), Optimiser(1e-3, 0, 64, 1))
    apply_head(setup, 0, out / "model.safetensors", BUDGETS)


def head(folder: Path) -> None:
    training(folder, "centre", {}, TRAIN)


def lats(folder: Path) -> None:
    weights = {"mask_weight": 0.1, "diversity_weight": 0.05, "teacher_weight": 0.1}
    training(folder, "lats", weights, 256)


def peak(command: list[str], folder: Path) -> float:
    """The command's most anonymous memory, in GB. Linux only."""
    kilobytes = [0]
    with subprocess.Popen(command, cwd=folder) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            kilobytes += map(int, re.findall(r"RssAnon:\s+(\d+)", status))
            time.sleep(0.1)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return max(kilobytes) * 1024 / 1e9


STEPS = {step.__name__: step for step in (extraction, head, lats)}

if __name__ == "__main__":
    if sys.argv[1:]:
        STEPS[sys.argv[1]](Path())
    else:
        with tempfile.TemporaryDirectory() as scratch:
            for name in STEPS:
                command = [sys.executable, str(Path(__file__).resolve()), name]
                print(f"{name}: {peak(command, Path(scratch)):.2f} GB")
