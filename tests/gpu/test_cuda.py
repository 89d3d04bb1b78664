"""Every step that uses a card, on a real one. Without one these fail, so that none passes unrun.

With CARD=cpu, the CPU stands in for the card, which keeps the tests themselves in working order.
"""

import hashlib
import json
import os

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import load_file
from timm.models import save_for_hf

from medtokenbudget import hardware
from medtokenbudget.backbone.passes import Pass
from medtokenbudget.data.manifest.listings import PLACES
from medtokenbudget.data.manifest.targets import Targets
from medtokenbudget.data.synthetic import generate
from medtokenbudget.evaluation.speed import throughput_and_latency
from medtokenbudget.hardware.cards import CLAIMABLE, ask_torch, usable_card
from medtokenbudget.hardware.footprint import head_mb, pass_mb
from medtokenbudget.methods.registry import METHODS
from medtokenbudget.prediction.heads import apply_head
from medtokenbudget.runtime import Compute
from medtokenbudget.steps import encode, extract, train
from medtokenbudget.training.adamw import Optimiser
from medtokenbudget.training.classifier import Setup
from medtokenbudget.training.schedules import Schedule

from project import CANDIDATES, EVERY_STAGE, Project
from support import save_tiny_vit

pytestmark = pytest.mark.gpu

CARD, IMAGES = os.environ.get("CARD", "cuda"), 64
REAL_CARD = pytest.mark.skipif(CARD == "cpu", reason="the CPU cannot stand in for this")
AFTER = [name for name, spec in METHODS.items() if spec.after]
WITHIN = [name for name in METHODS if name not in AFTER]
PRECISIONS = pytest.mark.parametrize("precision", ["fp32", "bf16"])
CUDA_ITSELF_MB = 800


@pytest.fixture(scope="module", autouse=True)
def card():
    if CARD != "cpu" and not usable_card():
        pytest.fail(f"There is no card to test. {ask_torch()}", pytrace=False)


def save_data(folder, size, side):
    """Beside a backbone in `folder`: images, masks and targets."""
    (folder / "images").mkdir()
    listed, lesion = [], []
    for number, sample in enumerate(generate(IMAGES)):
        sample.image.save(file := folder / f"images/{number}.jpg")
        listed.append((file.name, hashlib.sha256(file.read_bytes()).hexdigest()))
        lesion.append(np.asarray(sample.mask.resize((side, side))).ravel())
    (folder / "listing.json").write_text(json.dumps(listed))
    (folder / PLACES).write_text(json.dumps({"listing.json": [str(folder / "images")]}))
    (folder / "shape.json").write_text(json.dumps({"image_size": size}))
    np.save(folder / "lesion.npy", [lesion])
    rows = np.arange(IMAGES)
    Targets(rows % 2, rows >= 0, rows < 16, rows, rows[32:], rows[32:]).save(folder / "targets")
    return folder


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    save_tiny_vit(folder := tmp_path_factory.mktemp("tiny"), depth=4)
    extracted(save_data(folder, 32, 8), folder / "features", Compute())
    return folder


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """DINOv2-B's shape at 518 pixels."""
    folder = tmp_path_factory.mktemp("large")
    save_for_hf(timm.create_model("vit_base_patch14_dinov2"), folder, safe_serialization=True)
    extracted(save_data(folder, 518, 37), folder / "features", Compute(CARD))
    return folder


def extracted(data, out, compute):
    out.mkdir()
    extract.run(out, Pass(data / "listing.json", data, compute), 0, "grid", "applied")
    return {file.stem: torch.from_numpy(np.load(file)) for file in out.glob("*.npy")}


def encoded(data, out, compute, name):
    out.mkdir()
    spec, shard = METHODS[name], Pass(data / "listing.json", data, compute)
    variants = [(0.5, dict.fromkeys(spec.priors, 0.2) | spec.options)]
    encode.run(out, shard, spec.target, variants, None, None, (), keep_head=False)
    return load_file(out / "encoded.safetensors")


def setup(data, compute, name):
    spec = METHODS[name]
    weights = {"mask_weight": 0.1, "diversity_weight": 0.05, "teacher_weight": 0.1}
    options = (weights if spec.is_lats else {}) | spec.options
    files = [data / "features"], data / "targets", spec.masks and data / "lesion.npy"
    return Setup(*files, 1, spec.masks, spec.target, options, compute, reads_labels=spec.labels)


def trained(data, out, compute, name):
    out.mkdir()
    schedule = Schedule(((0.3, 0.5),) * 3, cosine_decay=True, validation_budget=0.5)
    lender = METHODS[name].classifier
    lender = lender and trained(data, out / "lender", compute, lender)
    train.run(out, setup(data, compute, name), 1, schedule, Optimiser(1e-3, 1e-5, 64, 1), lender)
    return out / "model.safetensors"


def error(found, expected):
    """Relative, of each image. A near tie may fall the other way, so callers take the median."""
    found, expected = (torch.as_tensor(t).double().flatten(1) for t in (found, expected))
    return (found - expected).norm(dim=1) / expected.norm(dim=1)


@REAL_CARD
def test_auto_takes_the_card_that_torch_sees():
    assert hardware.resolve("auto", "fp32")[0] == "cuda"
    assert usable_card().name == torch.cuda.get_device_name(0)


@PRECISIONS
def test_features_are_the_cpus_and_repeat(tiny, tmp_path, precision):
    first, again = (extracted(tiny, tmp_path / n, Compute(CARD, precision)) for n in "ab")
    for name, expected in extracted(tiny, tmp_path / "cpu", Compute()).items():
        assert first[name].equal(again[name]), name
        assert error(first[name], expected).max() < {"fp32": 1e-3, "bf16": 5e-2}[precision], name


@PRECISIONS
@pytest.mark.parametrize("name", WITHIN)
def test_passes_are_the_cpus_and_repeat(tiny, tmp_path, name, precision):
    first, again = (encoded(tiny, tmp_path / n, Compute(CARD, precision), name) for n in "ab")
    expected = encoded(tiny, tmp_path / "cpu", Compute(), name)
    assert all(first[field].equal(again[field]) for field in expected)
    found = error(first["pooled"][0], expected["pooled"][0]).median()
    assert found < {"fp32": 1e-3, "bf16": 1e-1}[precision]


@PRECISIONS
@pytest.mark.parametrize("name", AFTER)
def test_training_repeats_and_its_model_predicts_as_on_the_cpu(tiny, tmp_path, name, precision):
    compute = Compute(CARD, precision)
    first, again = (trained(tiny, tmp_path / n, compute, name) for n in "ab")
    assert first.read_bytes() == again.read_bytes()
    found, expected = (
        apply_head(setup(tiny, where, name), 1, first, [0.3])["probabilities"][0]
        for where in (compute, Compute())
    )
    assert error(found, expected).median() < {"fp32": 1e-3, "bf16": 5e-2}[precision]


def peak_mb(work):
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    work()
    return CUDA_ITSELF_MB + (torch.cuda.max_memory_reserved() >> 20)


@REAL_CARD
@PRECISIONS
@pytest.mark.parametrize("name", ["extract", "spatial_tome", "lats_early"])
def test_a_pass_of_vit_b_at_518_pixels_fits_its_claim(large, tmp_path, name, precision):
    given = large, tmp_path / "out", Compute(CARD, precision)
    peak = peak_mb(lambda: extracted(*given) if name == "extract" else encoded(*given, name))
    assert CLAIMABLE * peak < pass_mb((large / "model.safetensors").stat().st_size)


@REAL_CARD
@PRECISIONS
@pytest.mark.parametrize("name", ["lats", "attention_pool", "tome_post"])
def test_training_on_its_features_fits_its_claim(large, tmp_path, name, precision):
    peak = peak_mb(lambda: trained(large, tmp_path / "out", Compute(CARD, precision), name))
    assert peak < head_mb(64, 37**2, 768)


@REAL_CARD
def test_timing_leaves_results_repeatable():
    Compute(CARD).activate()
    timings = throughput_and_latency({"sum": torch.sum}, torch.ones(4, 9, device=CARD), 3)
    assert timings["speed_up"].item() == 1
    assert torch.are_deterministic_algorithms_enabled()


def test_a_study_gives_the_same_bytes_whether_or_not_its_jobs_share_the_card(tmp_path):
    shared = Project.create(tmp_path / "shared")
    shared.configure_study(**EVERY_STAGE, fine_tuning=CANDIDATES, frontier=["tuned_short"])
    shared.configure(compute=shared.params["compute"] | {"device": CARD})
    alone = shared.copy(tmp_path / "alone")
    shared.run("snakemake all")
    alone.run("snakemake all --resources gpu=1")
    assert alone.differences_from(shared) == []
    record = json.loads((shared.results / "provenance.json").read_bytes())
    assert record["compute"]["device"] == CARD
    assert hardware.describe() in record["hardware"]
    shared.run("snakemake bench")
    assert f",{CARD}," in (shared.results / "speed.csv").read_text()
