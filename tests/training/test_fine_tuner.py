import numpy as np
import pytest
import timm
import torch

from medtokenbudget.data.manifest.pixels import PIXELS, Pixels
from medtokenbudget.data.manifest.targets import Targets
from medtokenbudget.errors import UserError
from medtokenbudget.methods.registry import METHODS
from medtokenbudget.networks.base import Design
from medtokenbudget.networks.registry import build_network
from medtokenbudget.runtime import Compute
from medtokenbudget.training import fine_tuning
from medtokenbudget.training.augmentation import Views
from medtokenbudget.training.fine_tuning import FineTuner, Recipe

from support import TINY_VIT

ROWS = np.arange(48)
VIT, CNN = "vit_tiny_patch16_224", "test_resnet"


def tuner_on(folder, pixels, name, lr, steps=40, lesion=None, precision="fp32", **design):
    np.save(folder / PIXELS, pixels)
    targets = Targets(ROWS % 2, ROWS >= 0, ROWS < 32, ROWS[:32], ROWS[32:], ROWS[32:])
    torch.manual_seed(0)
    size = pixels.shape[1]
    backbone = timm.create_model(name, **TINY_VIT | {"img_size": size} if name == VIT else {})
    network = build_network(backbone, Design(2, size, lesion is not None, **design))
    recipe = Recipe(steps, 8, lr, any_orientation=True, class_weighting=0.5, seed=0)
    return FineTuner(network, Pixels([folder]), targets, recipe, Compute("cpu", precision), lesion)


def tinted():
    """Noise in which each of two classes lacks one colour."""
    pixels = np.random.default_rng(0).integers(256, size=(48, 32, 32, 3), dtype=np.uint8)
    pixels[ROWS, :, :, ROWS % 2] //= 2
    return pixels


@pytest.mark.parametrize(
    ("name", "design"), [(VIT, {"method": METHODS["tome"].target, "keep": 0.5}), (CNN, {})]
)
def test_it_learns(tmp_path, name, design):
    tuner = tuner_on(tmp_path, tinted(), name, 1e-3 if name == VIT else 1e-2, 80, **design)
    tuner.fit(tmp_path / "checkpoint")
    assert tuner.history[-1].val_accuracy == 100
    assert tuner.history[-1].val_loss < 0.5


def test_a_rate_that_is_far_too_high_is_named(tmp_path):
    with pytest.raises(UserError, match=r"not finite in step \d+. Try an lr below 1e\+30"):
        tuner_on(tmp_path, tinted(), VIT, 1e30).fit(tmp_path / "checkpoint")


@pytest.mark.parametrize(("name", "size", "side"), [(VIT, 16, 4), (CNN, 96, 3)])
def test_masks_teach_the_pooling_where_the_lesion_is(tmp_path, name, size, side):
    """The lesion tells nothing of the class, and the held-out images' masks are withheld."""
    lesion = np.eye(side**2, dtype=bool)[np.random.default_rng(0).integers(side**2, size=48)]
    spots = lesion.reshape(-1, side, side).repeat(size // side, 1).repeat(size // side, 2)
    pixels = np.uint8(spots[..., None] * [200, 0, 0] + 30)
    misleading = np.where(ROWS[:, None] < 32, lesion, ~lesion)
    tuner = tuner_on(tmp_path, pixels, name, 3e-3, 100, misleading)
    tuner.fit(tmp_path / "checkpoint")
    picture = tuner.network(torch.from_numpy(pixels[32:])).picture.numpy() >= 0
    assert picture[lesion[32:]].mean() > 0.9
    assert picture[~lesion[32:]].mean() < 0.3


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_a_cnn_resumes_to_the_same_bytes(tmp_path, monkeypatch, precision):
    monkeypatch.setattr(fine_tuning, "SAVE_EVERY", 5)
    weights = []
    for _ in range(2):  # the second finds the state of step 5
        tuner = tuner_on(tmp_path, tinted(), "test_efficientnet", None, 8, precision=precision)
        tuner.fit(tmp_path / "checkpoint")
        weights.append(tuner.network.weights())
    torch.testing.assert_close(*weights, rtol=0, atol=0)


@pytest.mark.parametrize("any_orientation", [False, True])
def test_a_mask_moves_with_its_view_and_left_stays_left_by_default(any_orientation):
    masks = torch.zeros(64, 32, 32, dtype=torch.bool)
    masks[:, :, :12] = True
    views = Views(64, torch.Generator().manual_seed(0), any_orientation)
    images = views.of_images(masks[..., None].expand(-1, -1, -1, 3).byte() * 200)
    bright = torch.nn.functional.avg_pool2d((images[..., 0] > 100).float(), 8).flatten(1)
    shares = views.of_masks(masks, 4)
    assert (shares - bright).abs().max() < 0.15
    left, right = shares.view(-1, 4, 4)[..., [0, 3]].sum(1).T
    assert bool((left > right).all()) != any_orientation
