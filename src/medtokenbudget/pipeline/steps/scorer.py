"""Teach `lats_early`'s scorer the masks of training images."""

import json
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import save
from torch import Tensor

from medtokenbudget.backbone.loading import load_backbone
from medtokenbudget.backbone.pixels import normalise
from medtokenbudget.data.files import ImageFiles
from medtokenbudget.data.images import read_batches
from medtokenbudget.merging.early import Scorer
from medtokenbudget.routing.schedules import half_cosine
from medtokenbudget.runtime import Compute, generator_for
from medtokenbudget.seeding import seed_for

STEPS, BATCH_SIZE, RATE = 400, 32, 0.01


def run(
    out: Path, images: Path, listing: Path, backbone: Path, image_size: int, masks: Path
) -> None:
    """`masks` has those of the images in `listing`, and no others."""
    Compute().activate()  # too small to gain from threads or a GPU
    model, files = load_backbone(backbone, image_size).requires_grad_(False), ImageFiles(images)
    lesion = torch.from_numpy(np.load(masks / "lesion.npy")[0]).float()
    embedded = torch.empty(*lesion.shape, model.embed_dim)
    for row, pixels in enumerate(
        read_batches(files, json.loads(listing.read_bytes()), image_size, 1)
    ):
        embedded[row] = model.patch_embed(normalise(torch.from_numpy(pixels), model))[0]
    scorer = fit_scorer(embedded, lesion)
    (out / "scorer.safetensors").write_bytes(save(scorer.state_dict()))


def fit_scorer(embedded: Tensor, lesion: Tensor) -> Scorer:
    """From patch embeddings [images, N, D], and masks [images, N] of 0 and 1."""
    with torch.random.fork_rng(devices=[]):  # layers draw their weights from the global state
        torch.manual_seed(seed_for("scorer"))
        scorer = Scorer(embedded.shape[2], embedded.shape[1])
    optimiser = torch.optim.AdamW(scorer.parameters())
    for step in range(STEPS):
        optimiser.param_groups[0]["lr"] = RATE * half_cosine(step / STEPS)
        batch = torch.randperm(len(lesion), generator=generator_for("scorer", step))[:BATCH_SIZE]
        optimiser.zero_grad()
        F.binary_cross_entropy_with_logits(scorer(embedded[batch]), lesion[batch]).backward()
        optimiser.step()
    return scorer
