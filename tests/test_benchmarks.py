"""Each benchmark runs at toy size, and prints its figures. No figure is judged."""

import re
import sys
from functools import partial
from importlib import import_module

import pytest
import timm

from project import warm_server
from support import ROOT, save_own_data

pytestmark = pytest.mark.slow
RATIO = r"\d+\.\d\dx? \(\d+\.\d\d to \d+\.\d\d\)"


@pytest.fixture
def benchmark(monkeypatch):
    """Imports one by its name, with a toy in place of every ViT."""
    toy = partial(timm.create_model, embed_dim=48, depth=2, num_heads=2, img_size=224)
    monkeypatch.syspath_prepend(ROOT / "benchmarks")

    def imported(name):
        module = import_module(name)
        if hasattr(module, "timm"):
            monkeypatch.setattr(timm, "create_model", toy)
        if hasattr(module, "load_backbone"):
            backbone = toy("vit_small_patch14_dinov2").eval()
            monkeypatch.setattr(module, "load_backbone", lambda *_: backbone)
        return module

    return imported


def test_break_even(benchmark, capsys):
    benchmark("break_even").main(threads=1, repeats=1)
    assert len(re.findall(RATIO, capsys.readouterr().out)) == 20


def test_latency(benchmark, capsys):
    benchmark("latency").main(repeats=1)
    assert len(re.findall(RATIO, capsys.readouterr().out)) == 9


def test_speed(benchmark, capsys, tmp_path):
    save_own_data(tmp_path, 64)
    benchmark("speed").main(tmp_path / "photos", rounds=1, precision="fp32")
    printed = capsys.readouterr().out
    assert "stock fp32 timm: 1.000" in printed
    assert len(re.findall(RATIO, printed)) == 3


def test_whole_way(benchmark, capsys, tmp_path):
    save_own_data(tmp_path, 1)
    image, model = next(tmp_path.glob("photos/*")), next(ROOT.glob("tests/released/**/*.onnx"))
    benchmark("whole_way").main(image, [model], repeats=1)
    assert capsys.readouterr().out.count(" ms) |") == 4


def test_intervals(benchmark, capsys):
    benchmark("intervals").main(sets=1)
    assert len(re.findall(r"\d+\.\d \(\d+\.\d\)", capsys.readouterr().out)) == 2 * 7 * 4


def test_memory(benchmark, monkeypatch, tmp_path):
    memory = benchmark("memory")
    for name, images in {"IMAGES": 1000, "TRAIN": 700}.items():
        monkeypatch.setattr(memory, name, images)
    for step in memory.STEPS.values():
        step(tmp_path)
    assert len([*tmp_path.glob("*/model.safetensors")]) == 2
    holding = "import time; held = b'x' * 10**8; time.sleep(1)"
    assert 0.1 < memory.peak([sys.executable, "-c", holding], tmp_path) < 0.2


def test_gpu(benchmark, capsys, monkeypatch):
    monkeypatch.setenv("BASH_ENV", warm_server()[1])
    benchmark("gpu").main(images=40, device="cpu", tiny=True)
    printed = capsys.readouterr().out
    assert printed.count("images a second") == 5
    assert "The whole study:" in printed
