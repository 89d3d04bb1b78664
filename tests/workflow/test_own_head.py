"""A study of a model that the user trained, head and all."""

import json

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from PIL import Image

from medtokenbudget.data.synthetic import KINDS
from medtokenbudget.errors import UserError
from medtokenbudget.serving.batch import predict_files

from project import EVERY_STAGE, Project
from support import TINY_VIT

VIT = "vit_tiny_patch16_224"


@pytest.mark.slow
@torch.no_grad()
def test_a_study_scores_the_users_own_model(tmp_path):
    project, order = Project.create(tmp_path / "project"), np.roll(sorted(KINDS), 1).tolist()
    torch.manual_seed(0)
    theirs = timm.create_model(VIT, num_classes=len(order), **TINY_VIT).eval()
    for parameter in theirs.parameters():
        parameter.add_(0.2 * torch.randn_like(parameter))
    torch.save({"model": theirs.state_dict(), "epoch": 9}, project.root / "data/best.pth")
    arguments = TINY_VIT | {"architecture": VIT, "mean": 0.4, "std": 0.2}
    own = {"backbone": "data/best.pth", "backbone_args": arguments, "keep_head": True}
    project.configure(seeds=[42, 43], compute=project.params["compute"] | {"precision": "fp32"})

    project.configure_study(**EVERY_STAGE, **own, head_classes=["other", *order[1:]])
    refused = project.run("snakemake --cores 2 all", fails=True)
    assert "Only the head has: 'other'" in refused.output
    assert refused.output.count("test images") == 1
    assert refused.steps == {"backbone", "manifest"}

    project.configure_study(head_classes=order)
    project = project.from_scratch()
    assert not [*project.work.glob("probe/*")]
    assert json.loads((project.results / "provenance.json").read_text())["study"]["keep_head"]
    assert "own head" in (project.results / "report.html").read_text()

    files = pd.read_csv(project.work / "manifest/strict.csv").query("split == 'test'")["file"]
    photos = [project.root / "data/photos" / file for file in files]
    pixels = [Image.open(photo).resize((32, 32), Image.Resampling.BILINEAR) for photo in photos]
    images = (torch.from_numpy(np.stack(pixels)).permute(0, 3, 1, 2) / 255 - 0.4) / 0.2
    expected = pd.DataFrame(theirs(images).softmax(1).numpy(), columns=order)[sorted(order)]
    for of_seed in project.predictions("vanilla")[1].probabilities:
        assert of_seed == pytest.approx(expected.to_numpy(), abs=1e-5)

    def predicted(model, backbone=None):
        table = pd.read_csv(predict_files(model, photos, tmp_path / "out", backbone))
        return table.filter(regex="^p_").to_numpy()

    models = project.results / "models"
    for method in EVERY_STAGE["methods"]:
        stored = project.predictions(method)[0.3].probabilities[0]
        assert predicted(models / method) == pytest.approx(stored, abs=2e-4)
        card = json.loads((models / method / "model.json").read_text())
        assert (card["format"], card["keep_head"]) == (3, method != "lats")
    moved = (project.root / "data/best.pth").rename(tmp_path / "renamed.pt")
    with pytest.raises(UserError, match=r"best\.pth does not exist"):
        predicted(models / "vanilla")
    assert predicted(models / "vanilla", moved) == pytest.approx(expected.to_numpy(), abs=1e-4)
