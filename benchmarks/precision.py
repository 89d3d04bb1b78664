"""How far bf16 moves a finished study's features, predictions and gradients from fp32's.

    python benchmarks/precision.py results/ham10000_paper IMAGES

IMAGES is the study's folder or zip. Its first LATS model is applied to the first reported images
in both precisions. A CPU without bf16 emulates it, slowly.
"""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
import typer
from safetensors.torch import load_file
from torch import Tensor

from medtokenbudget import load_backbone
from medtokenbudget.backbone.extraction import Extractor
from medtokenbudget.data.decoding import decode
from medtokenbudget.data.files import ImageFiles
from medtokenbudget.data.images import to_pixels
from medtokenbudget.evaluation.provenance import read_provenance
from medtokenbudget.methods.after.lats import Lats
from medtokenbudget.methods.budgets import token_count
from medtokenbudget.result_files import PROVENANCE
from medtokenbudget.runtime import Compute, generator_for
from medtokenbudget.spreadsheets import read_csv
from medtokenbudget.training.classifier import Classifier, Head


def outputs(
    extractor: Extractor, model: Classifier, pixels: Tensor, labels: Tensor, budget: float
) -> dict[str, Tensor]:
    compute, generator = extractor.compute, generator_for("precision")
    features = extractor(pixels)
    features = type(features)(**{k: v.clone() for k, v in vars(features).items() if v is not None})
    count = token_count(budget, features.tokens.shape[1])
    with torch.no_grad(), compute.autocast():
        reduced = model.method.reduce(features, [count], generator)
    found = {"tokens": features.tokens, "kept": reduced.kept[:, 0]}
    found["probabilities"] = model.head(reduced.pooled[:, 0], generator).softmax(-1).detach()

    few = type(features)(**{k: v[:8] for k, v in vars(features).items() if v is not None})
    with compute.autocast():
        pooled, auxiliary = model.method(few, count, generator)
    loss = F.cross_entropy(model.head(pooled, generator), labels[:8]) + auxiliary
    gradients = torch.autograd.grad(loss, list(model.parameters()))
    return found | {"gradient": torch.cat([gradient.flatten() for gradient in gradients])}


def main(results: Path, images: Path, count: int = 64) -> None:
    record, artifacts = read_provenance(results / PROVENANCE), results / "artifacts"
    study, params = record["study"], record["params"]
    protocol, size = study["protocols"][0], study["image_size"]
    manifest = read_csv(artifacts / f"manifest/{protocol}.csv")
    checkpoint = Path("work", results.name, "backbone")
    split = "test" if record["reported_split"][protocol] == "test" else "val"
    rows, files = manifest[manifest["split"] == split][:count], ImageFiles(images)
    pixels = torch.from_numpy(np.stack([to_pixels(decode(files, f), size) for f in rows["file"]]))
    labels = torch.tensor([record["classes"].index(label) for label in rows["label"]])

    backbone = load_backbone(checkpoint, size)
    weights = {key: value for key, value in params["lats"].items() if key.endswith("weight")}
    head = Head(backbone.embed_dim, len(record["classes"]))
    model = Classifier(Lats(backbone.embed_dim, **weights), head).eval()
    trained = artifacts / f"train/{protocol}-lats-{params['seeds'][0]}/model.safetensors"
    model.load_state_dict(load_file(trained))

    signals = params["features"]["neighbours"], study["attention"]
    extractors = (Extractor(backbone, Compute(precision=p), *signals) for p in ("fp32", "bf16"))
    full, half = (outputs(own, model, pixels, labels, params["budget"]) for own in extractors)
    gap = (full["probabilities"] - half["probabilities"]).abs().amax(-1)
    same = full["probabilities"].argmax(-1) == half["probabilities"].argmax(-1)
    print(
        f"Mean token cosine: {F.cosine_similarity(full['tokens'], half['tokens'], -1).mean():.5f}"
    )
    print(f"Kept patches in common: {(full['kept'] & half['kept']).sum() / full['kept'].sum():.1%}")
    print(f"Largest change in an image's probabilities: mean {gap.mean():.4f}, max {gap.max():.4f}")
    print(f"Same predicted class: {same.sum()} of {len(same)}")
    print(f"Gradient cosine: {F.cosine_similarity(full['gradient'], half['gradient'], 0):.4f}")


if __name__ == "__main__":
    typer.run(main)
