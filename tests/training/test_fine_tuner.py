import numpy as np
import pytest
import timm
import torch

from medtokenbudget import accelerate
from medtokenbudget.data.manifest.pixels import PIXELS, Pixels
from medtokenbudget.data.manifest.targets import Targets
from medtokenbudget.errors import UserError
from medtokenbudget.runtime import Compute
from medtokenbudget.training.fine_tuning import FineTuner, Recipe

from support import TINY_VIT


def fitted(folder, lr):
    """On noise in which each of two classes lacks one colour."""
    rows = np.arange(48)
    pixels = np.random.default_rng(0).integers(256, size=(48, 32, 32, 3), dtype=np.uint8)
    pixels[rows, :, :, rows % 2] //= 2
    np.save(folder / PIXELS, pixels)
    targets = Targets(rows % 2, rows < 0, rows < 0, rows[:32], rows[32:], rows[32:])
    torch.manual_seed(0)
    fast = accelerate(timm.create_model("vit_tiny_patch16_224", **TINY_VIT), "tome", keep=0.5)
    recipe = Recipe(40, 8, lr, any_orientation=True, class_weighting=0.5, seed=0)
    tuner = FineTuner(fast, Pixels([folder]), targets, recipe, Compute())
    tuner.fit(folder / "checkpoint")
    return tuner


def test_it_learns_through_merging(tmp_path):
    last = fitted(tmp_path, 1e-3).history[-1]
    assert last.val_accuracy == 100
    assert last.val_loss < 0.5


def test_a_rate_that_is_far_too_high_is_named(tmp_path):
    with pytest.raises(UserError, match=r"not finite in step \d+. Try an lr below 1e\+30"):
        fitted(tmp_path, 1e30)
