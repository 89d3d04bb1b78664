"""How long a new study will take, from a few seconds of its own work on this machine's CPU."""

import math
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import timm
import torch

from medtokenbudget import hardware
from medtokenbudget.config import Candidate
from medtokenbudget.networks.base import Design
from medtokenbudget.networks.registry import build_network
from medtokenbudget.runtime import Compute
from medtokenbudget.settings import StudySettings
from medtokenbudget.training.fine_tuning import VALIDATIONS

BACKBONE = "vit_small_patch14_dinov2"  # a new study's, as timm names it
BATCH = 8
# In the time that it takes to start Python with torch and timm.
STARTS = {"study": 8.0, "job": 1.0, "deployed": 14.0}
# In passes of one image through the backbone.
PASSES = {"look": 0.3, "tokens": 0.75, "learned head": 0.03, "head": 0.002, "scored": 2.0}
TIMED_PASSES = 64  # of the stock backbone, for each model


def core_seconds(study: StudySettings, images: dict[str, int]) -> float:
    """`images` counts each split. Downloads are left out."""
    given, seeds, total = study.given, len(study.seeds), sum(images.values())
    compute = Compute("cpu", hardware.resolve("cpu", study.asked["precision"])[1])  # type: ignore[arg-type]
    compute.activate()
    one_pass, in_fp32 = (_pass(given.image_size, own.dtype) for own in (compute, Compute()))
    start, shards = _start(), math.ceil(total / given.shard_size)
    held_out = total - images["train"]
    seconds = STARTS["study"] * start + (total * one_pass + shards * start if study.after else 0)

    for name, spec in given.specs.items():
        jobs, work = seeds + 1, 0.0
        if candidate := given.fine_tuning.get(name):
            # A backward pass costs about two forward ones.
            seen = candidate.steps * candidate.batch_size + VALIDATIONS * images["val"] / 3
            work = seeds * seen * _training(candidate, compute)
            share = 0.1
        elif spec.after:
            seen = max(
                given.epochs.lats * images["train"], given.min_steps * (given.batch_size or 0)
            )
            learns = spec.is_lats or name == "attention_pool"
            work, share = (
                seeds * seen * PASSES["learned head" if learns else "head"] * one_pass,
                1.0,
            )
        else:
            share = 1.0 if spec.role == "reference" else PASSES["look" if spec.looks else "tokens"]
            encoded = held_out if spec.classifier else total
            encoded += images["train"] if spec.has_scorer else 0
            work, jobs = encoded * len(study.method(name).keeps) * share * one_pass, jobs + shards
        seconds += work + jobs * STARTS["job"] * start
        if study.timed and name in (given.frontier or given.deployable):
            passes = held_out * PASSES["scored"] * share + TIMED_PASSES
            seconds += STARTS["deployed"] * start + passes * in_fp32
    return seconds


def _start() -> float:
    command = [sys.executable, "-c", "import gc; gc.disable(); import timm, os; os._exit(0)"]
    return _seconds(lambda: subprocess.run(command, check=True), 1, time.perf_counter)


def _pass(size: int, dtype: torch.dtype) -> float:
    vit = timm.create_model(BACKBONE, img_size=size, depth=3).eval().to(dtype)
    with torch.no_grad():
        return 4 * _seconds(lambda: vit(torch.rand(2, 3, size, size, dtype=dtype))) / 2


def _training(candidate: Candidate, compute: Compute) -> float:
    """For one image."""
    assert candidate.backbone
    assert candidate.image_size
    backbone, size = timm.create_model(candidate.backbone, num_classes=0), candidate.image_size
    network = build_network(backbone, Design(2, size)).train()

    def step() -> None:
        with compute.autocast():
            logits = network(255 * torch.rand(BATCH, size, size, 3)).logits
        logits.sum().backward()

    return _seconds(step) / BATCH


def _seconds(
    work: Callable[[], Any], tries: int = 3, clock: Callable[[], float] = time.process_time
) -> float:
    def once() -> float:
        started = clock()
        work()
        return clock() - started

    return min(once() for _ in range(tries))
