import numpy as np
import pytest
import torch
import torch.nn.functional as F
from safetensors.numpy import load_file, save_file

from medtokenbudget import accelerate
from medtokenbudget.data.manifest.targets import Targets
from medtokenbudget.errors import UserError
from medtokenbudget.methods.before.boxes import Box
from medtokenbudget.methods.observation import build, count_gflops, observe
from medtokenbudget.methods.registry import METHODS
from medtokenbudget.steps import probe
from medtokenbudget.training.adamw import Optimiser
from medtokenbudget.training.probe import Recipe

from support import save_tiny_vit

LOOKERS = [name for name, spec in METHODS.items() if spec.looks]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Its grid is 16 x 16."""
    folder = tmp_path_factory.mktemp("vit")
    return save_tiny_vit(folder, img_size=64, reg_tokens=2, depth=6).requires_grad_(False)


def built(model, name, keep=0.5):
    return build(model, METHODS[name].target, keep, {})


def spotted(count, seed, size=64):
    """Images with a small bright square anywhere, and their masks [count, 64 * 64]."""
    generator, masks = torch.Generator().manual_seed(seed), torch.zeros(count, 1, 64, 64)
    for mask, (y, x) in zip(masks, torch.randint(54, (count, 2), generator=generator), strict=True):
        mask[0, y : y + 10, x : x + 10] = 1
    images = 0.2 * torch.randn(count, 3, size, size, generator=generator) - 1
    return images + 3 * F.interpolate(masks, size), masks.flatten(1)


@pytest.mark.parametrize("name", LOOKERS)
def test_keep_counts_the_tokens_of_every_look(model, name):
    fast, lengths = built(model, name), []
    with model.blocks[0].register_forward_pre_hook(lambda _, x: lengths.append(x[0].shape[1] - 3)):
        seen = observe(fast, spotted(2, 0)[0])
    assert lengths == [[121], [64, 64]][METHODS[name].looks - 1]
    assert seen.pooled.shape == (2, 2 * 32 * len(lengths))
    assert count_gflops(fast.trace, 64) < 0.4 * count_gflops(built(model, "vanilla", 1).trace, 64)


@pytest.mark.parametrize("name", ["lats_glance", "lats_zoom"])
@pytest.mark.parametrize("size", [64, 160])
def test_a_taught_scorer_looks_at_new_lesions_wherever_they_lie(model, name, size):
    fast, (images, masks) = built(model, name), spotted(40, 0, size)
    fast.method.fit(model, images.split, masks, 0.5)
    images, masks = spotted(20, 1, size)
    kept = observe(fast, images).owners >= 0
    lesion = F.avg_pool2d(masks.view(-1, 64, 64), 4).flatten(1) > 0.5
    assert kept[lesion].float().mean() > 0.85
    assert kept.float().mean() < 0.25


def test_a_crop_is_the_part_of_the_image_that_its_box_names():
    images = torch.randn(1, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    box = Box(torch.tensor([[0.75, 0.25]]), torch.tensor([[0.5]]))
    torch.testing.assert_close(box.crop(images, 16), images[..., :16, 16:], atol=1e-4, rtol=0)
    assert box.holds(2).tolist() == [[False, True, False, False]]
    whole = Box(torch.tensor([[0.5, 0.5]]), torch.ones(1, 1))  # every pixel counts
    torch.testing.assert_close(whole.crop(images, 4), F.avg_pool2d(images, 8), atol=1e-4, rtol=0)


@pytest.mark.parametrize("telling", [True, False])
def test_a_control_gets_learned_pooling_only_where_validation_prefers_it(tmp_path, telling):
    """The class shows in one marked token, or faintly in all while the mark misleads."""
    random, rows = np.random.default_rng(0), np.arange(300)
    labels, tokens = rows % 2, random.normal(size=(300, 17, 8))
    marked = 1 + random.integers(16, size=300)
    tokens[rows, marked, 0] += 8
    tokens[rows, marked, 1] += (4 * labels - 2) * (telling | (rows < 200))
    tokens[..., 2] += (labels[:, None] - 0.5) * (0 if telling else 0.4)
    pooled = np.hstack([tokens[:, 0], tokens[:, 1:].mean(1)]).astype(np.float16)
    stored = {"pooled": pooled[None], "look-0-0": tokens.astype(np.float16)}
    save_file(stored, tmp_path / "encoded.safetensors")
    Targets(labels, rows < 0, rows < 0, rows[:200], rows[200:], rows[200:]).save(tmp_path / "t")
    probe.run(tmp_path, [tmp_path], tmp_path / "t", [0.5], Recipe(Optimiser(0.01, 0, 32, 1), 20, 0))
    (query,) = load_file(tmp_path / "probe.safetensors")["queries"][0]
    assert (query.argmax() == 0 and query[0] > 0) if telling else not query.any()


def test_a_controls_trace_shows_what_its_pooling_passes_over(model):
    fast, images = built(model, "downscale_refitted"), spotted(2, 0)[0]
    assert (fast.trace(images) >= 0).all()
    fast.method.queries += torch.linspace(-1, 1, 32)
    assert 0 < (fast.trace(images) >= 0).float().mean() < 0.9


def test_accelerate_says_where_a_control_comes_from(model):
    with pytest.raises(UserError, match="models/centre_zoom"):
        accelerate(model, "centre_zoom", keep=0.5)
