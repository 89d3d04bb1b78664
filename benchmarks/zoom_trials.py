"""Try designs of the zoom on a study's explored groups. docs/zoom-design.md has the results.

    python benchmarks/zoom_trials.py MANIFEST IMAGES... --masks MASKS < designs.txt

MANIFEST is the study's manifest folder. Each line of the input is a YAML mapping of what differs
from `Design`, and gives one line of JSON. R images, n patches of a look, D channels.
"""

import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Annotated
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
import typer
import yaml
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, log_loss
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import Tensor, nn

from medtokenbudget import load_backbone
from medtokenbudget.backbone.loading import normalise
from medtokenbudget.data.files import ImageFiles
from medtokenbudget.data.images import read_lesions
from medtokenbudget.data.manifest.batches import read_batches
from medtokenbudget.data.manifest.targets import Targets
from medtokenbudget.methods.before import lats_glance
from medtokenbudget.methods.before.boxes import Box, cell_centres
from medtokenbudget.methods.before.downscale import shrunken
from medtokenbudget.methods.blocks import run_blocks
from medtokenbudget.methods.budgets import half_cosine
from medtokenbudget.runtime import Compute, generator_for
from medtokenbudget.spreadsheets import read_csv
from medtokenbudget.training import pooling
from medtokenbudget.training.adamw import Optimiser
from medtokenbudget.training.probe import Recipe, fit_probe

BACKBONE, SIZE, MASK_SIDE, EVERY, FOLDS = "facebook/dinov2-small", 224, 64, 3, 5
DEPTHS = (3, 4, 5, 6, 7, 8, 10, 12)


@dataclass(frozen=True)
class Design:
    sides: tuple[int, ...] = (8, 8)  # of each look's grid
    depths: tuple[int, ...] = (8, 8)  # of each look, in blocks
    aim: str = "scorer"  # or centre, or mask
    again: str = "inside"  # where a second crop goes: inside the first, or elsewhere
    sharpness: float = 1.0  # of the softmax that places the crop
    size: float | None = None  # a fixed side of the crop, in place of the next two
    margin: float = 2.0
    smallest: float = 0.25
    pool: str = "scorer"  # or mean, learned, or best
    focus: float = 1.0  # of the softmax that pools
    best: int = 6  # tokens, if `pool` is best
    read: str = "both"  # or class, patches, or last for the last look alone
    hard: bool = False  # whether the scorer learns yes or no, in place of shares
    hidden: int = 0  # units of a scorer with two layers
    scorer_steps: int = 400
    masks: int = 1000  # the most that a scorer sees
    pooling_steps: int = 200
    pooling_rate: float = 1e-3
    classifier: str = "logistic"  # or study, for the study's own recipe
    penalty: float = 100.0  # of either classifier
    scorer_seed: int = 0  # if it has two layers
    deal: int = 0  # of the groups into folds


class Explored:
    """Every third group of a study. No other image is read."""

    def __init__(self, manifest: Path, images: list[Path], masks: list[Path]) -> None:
        table = read_csv(manifest / "strict.csv")
        groups = pd.factorize(table["group"])[0]
        rows = np.flatnonzero(groups % EVERY == 0)
        self.groups, self.labels = groups[rows], pd.factorize(table["label"], sort=True)[0][rows]
        self.vit = load_backbone(BACKBONE, SIZE).requires_grad_(False)
        listed = table[["file", "checksum"]].to_numpy()[rows].tolist()
        batches = read_batches(ImageFiles(images), listed, SIZE, 16, threads=1)
        self.pixels = torch.from_numpy(np.concatenate([*batches]))
        outlines = json.loads((manifest / "masks.json").read_bytes())
        lesion = read_lesions(masks, [outlines[row] for row in rows], MASK_SIDE, 1, True)[0]
        self.masks = torch.from_numpy(lesion).float().unflatten(1, (1, MASK_SIDE, MASK_SIDE))
        self.tokens = lru_cache(12)(self._tokens)
        self.scores = cache(self._scores)

    def folds(self, deal: int) -> list[tuple[np.ndarray, np.ndarray]]:
        dealer = StratifiedGroupKFold(FOLDS, shuffle=True, random_state=deal)
        return [*dealer.split(self.labels, self.labels, self.groups)]

    def _tokens(self, side: int, depth: int, boxes: bytes | None) -> dict[int, Tensor]:
        """By depth up to `depth`, [R, 1 + n, D]."""
        depths, found = [own for own in DEPTHS if own <= depth], []
        for rows in torch.arange(len(self.pixels)).split(16):
            images = normalise(self.pixels[rows], self.vit)
            if boxes:
                pixels = side * self.vit.patch_embed.patch_size[0]
                images = Box(*(own[rows] for own in unpacked(boxes))).crop(images, pixels)
            start = shrunken(self.vit, images, (side, side))
            taken = run_blocks(self.vit, start, {}, depth, depths).taken
            found.append(torch.stack([self.vit.norm(own.features).half() for own in taken]))
        return dict(zip(depths, torch.cat(found, dim=1), strict=True))

    def look(self, side: int, depth: int, boxes: bytes | None) -> Tensor:
        return self.tokens(side, max(depth, 8) if boxes else DEPTHS[-1], boxes)[depth].float()

    def cover(self, side: int, boxes: bytes | None) -> Tensor:
        return lats_glance._cover(self.masks, side, unpacked(boxes) if boxes else None)

    def _scores(self, side: int, depth: int, boxes: bytes | None, design: Design) -> Tensor:
        """[folds, R, n], by each fold's scorer."""
        patches, cover, found = self.look(side, depth, boxes)[:, 1:], self.cover(side, boxes), []
        cover = (cover > 0.5).float() if design.hard else cover
        for train, _ in self.folds(design.deal):
            shown = np.random.default_rng(0).permutation(train)[: design.masks]
            if design.hidden:
                found.append(two_layers(patches[shown], cover[shown], design)(patches)[..., 0])
                continue
            weight, bias = one_layer(patches[shown], cover[shown], design.scorer_steps)
            found.append(patches @ weight + bias)
        return torch.stack(found)


def one_layer(patches: Tensor, cover: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """Logistic regression of [R, n] on [R, n, D]: its weights [D], and its bias."""
    sd, mean = torch.std_mean(patches, dim=(0, 1), correction=0)
    standard = (patches - mean) / sd
    weight, bias = torch.zeros_like(sd).requires_grad_(), cover.mean().logit(1e-4)
    optimiser = torch.optim.Adam([weight, bias.requires_grad_()])
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = 0.01 * half_cosine(step / steps)
        rows = torch.randperm(len(cover), generator=generator_for("scorer", step))[:32]
        optimiser.zero_grad()
        nn.BCEWithLogitsLoss()(standard[rows] @ weight + bias, cover[rows]).backward()
        optimiser.step()
    return (weight / sd).detach(), (bias - weight @ (mean / sd)).detach()


def two_layers(patches: Tensor, cover: Tensor, design: Design) -> nn.Module:
    torch.manual_seed(design.scorer_seed)
    first = nn.Linear(patches.shape[-1], design.hidden)
    scorer = nn.Sequential(first, nn.GELU(), nn.Linear(design.hidden, 1))
    optimiser = torch.optim.AdamW(scorer.parameters())
    for step in range(design.scorer_steps):
        optimiser.param_groups[0]["lr"] = 3e-3 * half_cosine(step / design.scorer_steps)
        rows = torch.randperm(len(cover))[:32]
        optimiser.zero_grad()
        nn.BCEWithLogitsLoss()(scorer(patches[rows])[..., 0], cover[rows]).backward()
        optimiser.step()
    return scorer.requires_grad_(False)


def packed(box: Box) -> bytes:
    return torch.cat([*box], dim=1).numpy().tobytes()


def unpacked(boxes: bytes) -> Box:
    return Box(*torch.frombuffer(bytearray(boxes), dtype=torch.float32).view(-1, 3).split(2, 1))


def aimed(scores: Tensor, side: int, design: Design) -> Box:
    places = cell_centres(side, scores.device).flatten(0, 1)
    centre = (design.sharpness * scores).softmax(1) @ places
    size = (design.margin * scores.sigmoid().mean(1, keepdim=True).sqrt()).clamp(design.smallest, 1)
    size = torch.full_like(size, design.size) if design.size else size
    return Box(centre.clamp(size / 2, 1 - size / 2), size)


def looks(data: Explored, design: Design) -> Iterator[tuple[Tensor, Tensor | None, bytes | None]]:
    """Tokens, scores and boxes. To save passes, an image is cropped by the scorer that tests it."""
    names = "hard", "hidden", "scorer_steps", "masks", "deal", "scorer_seed"
    of_scorer = {name: getattr(design, name) for name in names}
    boxes, whole = None, None
    for side, depth in zip(design.sides, design.depths, strict=True):
        scored = design.aim == "scorer" or design.pool in ("scorer", "best")
        scores = data.scores(side, depth, boxes, Design(**of_scorer)) if scored else None
        yield data.look(side, depth, boxes), scores, boxes
        guide = torch.zeros(len(data.labels), side**2)
        if design.aim == "mask":
            guide = data.cover(side, boxes).logit(1e-3)
        elif design.aim == "scorer":
            for own, (_, test) in zip(scores, data.folds(design.deal), strict=True):
                guide[test] = own[test]
        if boxes is None:
            box, whole = aimed(guide, side, design), guide
        elif design.again == "inside":
            outer, inner = unpacked(boxes), aimed(guide, side, replace(design, size=0.5))
            box = Box(outer.centre + outer.size * (inner.centre - 0.5), outer.size * inner.size)
        else:
            seen = unpacked(boxes).holds(design.sides[0])
            box = aimed(whole - 30 * seen, design.sides[0], replace(design, size=0.375))
        boxes = packed(box)


def recipe(design: Design) -> Recipe:
    return Recipe(Optimiser(1e-3, 1e-5, 16, 1.0), 50, design.deal, 1000, penalty=design.penalty)


def pooling_in_two_layers(looks: list[Tensor], targets: Targets, design: Design) -> list[Tensor]:
    """Each look's scores [R, n], by a scorer like the zoom's that learns from the labels."""
    torch.manual_seed(0)
    train, labels, width = targets.train, torch.from_numpy(targets.labels), looks[0].shape[-1]
    standard = []
    for tokens in looks:
        sd, mean = pooling._scales(tokens[train])
        standard.append((tokens - mean) / sd)
    scorers = nn.ModuleList(
        nn.Sequential(nn.Linear(width, design.hidden), nn.GELU(), nn.Linear(design.hidden, 1))
        for _ in looks
    )
    head = nn.Linear(2 * width * len(looks), targets.class_count)
    optimiser = torch.optim.AdamW([*scorers.parameters(), *head.parameters()])
    for step in range(steps := design.pooling_steps):
        optimiser.param_groups[0]["lr"] = design.pooling_rate * half_cosine(step / steps)
        rows, pooled = train[torch.randperm(len(train))[:32]], []
        for scorer, tokens in zip(scorers, (own[rows] for own in standard), strict=True):
            pooled += [tokens[:, 0], (scorer(tokens[:, 1:]).softmax(1) * tokens[:, 1:]).sum(1)]
        optimiser.zero_grad()
        nn.CrossEntropyLoss()(head(torch.cat(pooled, dim=1)), labels[rows]).backward()
        optimiser.step()
    scorers.requires_grad_(False)
    return [scorer(own[:, 1:])[..., 0] for scorer, own in zip(scorers, standard, strict=True)]


def features(seen: list, fold: int, targets: Targets, design: Design) -> Tensor:
    """[R, F]"""
    every = [tokens for tokens, *_ in seen]
    if design.pool == "learned" and design.hidden:
        learned = pooling_in_two_layers(every, targets, design)
    elif design.pool == "learned":
        with patch.multiple(pooling, STEPS=design.pooling_steps, RATE=design.pooling_rate):
            stored = [[tokens.numpy() for tokens in every]]
            queries = pooling.fit_queries(stored, targets, recipe(design))
        learned = [tokens[:, 1:] @ query for tokens, query in zip(every, queries, strict=True)]
    parts = []
    for number, (tokens, scores, _) in enumerate(seen):
        own = torch.zeros(tokens[:, 1:].shape[:2]) if design.pool == "mean" else None
        if design.pool == "learned":
            own = learned[number]
        elif design.pool == "scorer":
            own = design.focus * scores[fold]
        elif design.pool == "best":
            own = (scores[fold] >= scores[fold].topk(design.best).values[:, -1:]).log()
        parts += [tokens[:, 0], (own.softmax(1)[:, None] @ tokens[:, 1:])[:, 0]]
    chosen = {"both": parts, "class": parts[::2], "patches": parts[1::2], "last": parts[-2:]}
    return torch.cat(chosen[design.read], dim=1)


def trial(data: Explored, design: Design) -> dict[str, float]:
    seen, labels = [*looks(data, design)], data.labels
    probabilities, none = np.zeros((len(labels), labels.max() + 1)), np.zeros(len(labels), bool)
    for fold, (train, test) in enumerate(data.folds(design.deal)):
        val = train[:0]
        if design.classifier == "study":
            dealer = StratifiedGroupKFold(8, shuffle=True, random_state=fold)
            inner = next(dealer.split(train, labels[train], data.groups[train]))
            train, val = (train[own] for own in inner)
        targets = Targets(labels, none, none, train, val, test)
        pooled = features(seen, fold, targets, design)
        if design.classifier == "study":
            layer = fit_probe(pooled, targets, recipe(design))[0]
            probabilities[test] = (pooled[test] @ layer["weight"].T + layer["bias"]).softmax(1)
        else:
            model = make_pipeline(
                StandardScaler(), LogisticRegression(C=1 / design.penalty, max_iter=500)
            )
            model.fit(pooled[train].numpy(), labels[train])
            probabilities[test] = model.predict_proba(pooled[test].numpy())
    probabilities /= probabilities.sum(1, keepdims=True)
    return {
        "macro_f1": round(100 * f1_score(labels, probabilities.argmax(1), average="macro"), 1),
        "log_loss": round(log_loss(labels, probabilities), 3),
    }


def main(
    manifest: Path, images: list[Path], masks: Annotated[list[Path], typer.Option()] = ()
) -> None:
    Compute().activate()
    data = Explored(manifest, images, masks)
    for line in filter(str.strip, sys.stdin):
        given = yaml.safe_load(line)
        design = Design(**{k: tuple(v) if isinstance(v, list) else v for k, v in given.items()})
        print(json.dumps({"design": line.strip()} | trial(data, design)), flush=True)


if __name__ == "__main__":
    typer.run(main)
