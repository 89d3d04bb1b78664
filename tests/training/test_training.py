import dataclasses
import json

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from medtokenbudget.backbone.features import write_shard
from medtokenbudget.config import validate_params
from medtokenbudget.data.manifest.targets import Targets
from medtokenbudget.errors import UserError
from medtokenbudget.methods.registry import METHODS
from medtokenbudget.runtime import Compute
from medtokenbudget.steps import train
from medtokenbudget.training.adamw import AdamW, Optimiser
from medtokenbudget.training.classifier import Setup
from medtokenbudget.training.objectives import Objective
from medtokenbudget.training.protocols import schedule_for
from medtokenbudget.training.schedules import Schedule
from medtokenbudget.training.trainer import Trainer

from support import default_params, random_features

OPTIMISER = Optimiser(lr=1e-3, weight_decay=1e-5, batch_size=8, max_gradient_norm=1)
SCHEDULE = Schedule(((0.5, 0.7),) * 4, cosine_decay=True, validation_budget=0.5)
PARAMS = validate_params(default_params() | {"study": "isic2019"})


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """48 images in two views. The class shows only in a lesion of 3x3 patches."""
    folder, labels = tmp_path_factory.mktemp("data"), np.arange(48) % 2
    lesion = torch.zeros(48, 6, 6, dtype=torch.bool)
    for image in range(48):
        lesion[image, image % 3 : image % 3 + 3, 1:4] = True
    lesion = lesion.flatten(1)
    for view in range(2):
        features = random_features(48, seed=view)
        features.tokens[..., 0] += 6 * lesion
        features.tokens[..., 1] += lesion * torch.tensor(12 * labels - 6)[:, None]
        (folder / f"view{view}").mkdir()
        write_shard(folder / f"view{view}", [features], 48)
    np.save(folder / "lesion.npy", np.stack([lesion] * 2))
    rows = np.arange(48)
    Targets(labels, rows >= 0, rows < 16, rows[:32], rows[32:], rows[32:]).save(folder / "targets")
    return folder


def setup_for(name, data):
    spec = METHODS[name]
    weights = {"mask_weight": 1, "diversity_weight": 0.05, "teacher_weight": 0.1}
    options = weights if spec.is_lats else spec.options
    shards, masks = [data / "view0", data / "view1"], spec.masks and data / "lesion.npy"
    return Setup(shards, data / "targets", masks, 2, spec.masks, spec.target, options, Compute())


def fit(out, setup, schedule=SCHEDULE, optimiser=OPTIMISER, seed=1):
    out.mkdir(exist_ok=True)
    train.run(out, setup, seed, schedule, optimiser)
    return (out / "model.safetensors").read_bytes(), json.loads((out / "history.json").read_text())


@pytest.mark.parametrize("name", ["lats", "attention_pool", "random", "oracle"])
def test_training_learns_the_classes(name, data, tmp_path):
    _, history = fit(tmp_path, setup_for(name, data))
    assert max(epoch["val_accuracy"] for epoch in history) > 90


def test_lats_learns_to_keep_the_lesion_of_unseen_images(data, tmp_path):
    fit(tmp_path, setup_for("lats", data), dataclasses.replace(SCHEDULE, min_gain=-101))
    model, store, _ = setup_for("lats", data).open(1)
    model.load_state_dict(load_file(tmp_path / "model.safetensors"))
    kept = model.eval().method.reduce(store.read(torch.arange(32, 48)), [16], None).kept[:, 0]
    assert kept.numpy()[np.load(data / "lesion.npy")[0, 32:]].mean() > 0.95


def test_lats_sees_only_the_shown_masks_and_the_mask_free_variant_none(data):
    features = setup_for("lats", data).open(1)[1].read(torch.tensor([15, 16, 40]))
    assert features.has_mask.tolist() == [True, False, False]
    assert features.lesion.sum(1).tolist() == [9, 0, 0]
    assert setup_for("lats_mask_free", data).open(1)[1].read(torch.tensor([15])).lesion is None


@pytest.mark.parametrize("name", ["lats", "random"])
def test_an_interrupted_run_resumes_to_the_same_bytes(name, data, tmp_path, monkeypatch):
    whole = fit(tmp_path / "whole", setup_for(name, data))
    original, epochs = Trainer.train_epoch, []

    def interrupted_once(trainer, epoch):
        epochs.append(epoch)
        if epochs == [0, 1, 2]:
            raise KeyboardInterrupt
        return original(trainer, epoch)

    monkeypatch.setattr(Trainer, "train_epoch", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        fit(tmp_path / "resumed", setup_for(name, data))
    torch.rand(1)  # the global generator must not matter
    assert fit(tmp_path / "resumed", setup_for(name, data)) == whole
    assert epochs == [0, 1, 2, 2, 3]
    assert fit(tmp_path / "other", setup_for(name, data), seed=2) != whole


def test_the_papers_rule_needs_a_real_gain_and_stops_after_twelve_epochs(
    data, tmp_path, monkeypatch
):
    accuracies = iter([50, 60, 60.2, 60.3, *[60.5] * 30])
    monkeypatch.setattr(Objective, "validate", lambda _: (1.0, next(accuracies)))
    schedule = schedule_for("paper", METHODS["lats"], PARAMS)
    _, history = fit(tmp_path, setup_for("centre", data), schedule)
    assert [epoch["epoch"] for epoch in history if epoch["chosen"]] == [0, 2, 6]
    assert history[-1]["epoch"] == 18


def test_strict_can_choose_by_log_loss(data, tmp_path, monkeypatch):
    scores = iter([(0.9, 50), (0.4, 60), (0.5, 99), (0.6, 70)])
    monkeypatch.setattr(Objective, "validate", lambda _: next(scores))
    schedule = dataclasses.replace(SCHEDULE, by_log_loss=True)
    _, history = fit(tmp_path, setup_for("centre", data), schedule)
    assert [epoch["chosen"] for epoch in history] == [True, True, False, False]


@pytest.mark.parametrize(("least", "steps"), [(0, 16), (10, 16), (41, 44)])
def test_small_data_still_gets_the_least_number_of_steps(least, steps, data, tmp_path):
    schedule = dataclasses.replace(SCHEDULE, min_steps=least)
    _, history = fit(tmp_path, setup_for("centre", data), schedule)
    assert sum(epoch["steps"] for epoch in history) == steps


def test_the_amendments_leave_the_papers_protocol_alone():
    released = default_params() | {"study": "isic2019"}
    released["studies"]["isic2019"] |= {"min_steps": 0, "checkpoint": "accuracy"}
    del released["studies"]["isic2019"]["class_weighting"]
    for protocol, alike in {"paper": True, "strict": False}.items():
        before = schedule_for(protocol, METHODS["lats"], validate_params(released))
        assert (schedule_for(protocol, METHODS["lats"], PARAMS) == before) == alike


@pytest.mark.parametrize("name", ["redi", "redi_oracle"])
def test_redi_keeps_its_lenders_head_and_ranks_by_the_class(name, data, tmp_path):
    fit(tmp_path / "lender", setup_for("no_pruning", data))
    lender = tmp_path / "lender/model.safetensors"
    train.run(tmp_path, setup_for(name, data), 1, SCHEDULE, OPTIMISER, lender)
    lent, own = (load_file(at / "model.safetensors") for at in (tmp_path / "lender", tmp_path))
    assert all(own[key].equal(weights) for key, weights in lent.items())

    model, store, targets = setup_for(name, data).open(1)
    model.load_state_dict(own)
    features, labels = store.read(torch.arange(32, 48)), torch.from_numpy(targets.labels[32:])
    right, wrong = (
        model.eval().method.reduce(dataclasses.replace(features, label=label), [16], None).kept
        for label in (labels, 1 - labels)
    )
    lesion = np.load(data / "lesion.npy")[0, 32:]
    assert right[:, 0].numpy()[lesion].mean() > 0.6
    assert right.equal(wrong) == (name == "redi")


def test_a_diverging_run_is_an_error_and_leaves_no_model(data, tmp_path):
    with pytest.raises(UserError, match="not finite"):
        fit(tmp_path, setup_for("lats", data), optimiser=dataclasses.replace(OPTIMISER, lr=1e30))
    assert not (tmp_path / "model.safetensors").exists()


def test_the_papers_schedules():
    lats, fixed, baseline = (
        schedule_for("paper", METHODS[name], PARAMS)
        for name in ("lats", "lats_fixed_budget", "norm")
    )
    assert [lats.budgets[epoch] for epoch in (0, 10, 20, 49)] == [
        (0.5,),
        (0.375,),
        (0.25,),
        (0.25,),
    ]
    assert [lats.rate_factor(epoch) for epoch in (0, 25)] == pytest.approx([1, 0.5])
    assert [epoch for epoch in range(45, 50) if lats.validates(epoch)] == [46, 48, 49]
    assert (lats.validation_budget, fixed.budgets) == (0.5, ((0.5,),) * 50)
    assert (baseline.epochs, baseline.rate_factor(29), baseline.validation_budget) == (30, 1, 0.1)
    assert baseline.budgets[0] == tuple(PARAMS.budgets)


def test_strict_trains_every_method_alike():
    schedules = {
        schedule_for("strict", m, PARAMS) for m in METHODS.values() if m.curriculum and m.after
    }
    assert len(schedules) == 1


def test_our_adamw_is_torchs_to_the_bit():
    ours, theirs = ([torch.linspace(-3, 3, 7).requires_grad_() for _ in "ab"] for _ in "12")
    optimiser = AdamW(ours, OPTIMISER)
    reference = torch.optim.AdamW(theirs, 1e-3 / 2, weight_decay=1e-5, fused=True)
    for step in range(4):  # the second parameter gets a gradient only in every other step
        optimiser.step(sum(p.pow(3).sum() for p in ours[: 1 + step % 2]), 1 / 2)
        reference.zero_grad()
        sum(p.pow(3).sum() for p in theirs[: 1 + step % 2]).backward()
        torch.nn.utils.clip_grad_norm_(theirs, 1)
        reference.step()
    assert all(map(torch.equal, ours, theirs))
