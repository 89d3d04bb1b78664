from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F

from medtokenbudget import accelerate
from medtokenbudget.errors import UserError
from medtokenbudget.methods.accelerated import Accelerated
from medtokenbudget.methods.before.downscale_matched import MatchedDownscale
from medtokenbudget.methods.before.lats_early import EarlyLats
from medtokenbudget.methods.observation import observe
from medtokenbudget.runtime import seeded

from support import save_tiny_vit


@pytest.fixture(params=[0, 2], ids=["plain", "registers"])
def model(tmp_path, request):
    return save_tiny_vit(tmp_path, img_size=64, reg_tokens=request.param)  # a 16 x 16 grid


@pytest.fixture
def top_first(model):
    """A scorer that prefers patches in raster order, whatever they show."""
    method = EarlyLats(model)
    weights = {name: 0 * value for name, value in method.state_dict().items()}
    method.load_state_dict(weights | {"position": -torch.arange(256.0) / 50})
    return method


@pytest.fixture
def images():
    return torch.randn(2, 3, 64, 64, generator=torch.Generator().manual_seed(0))


def first_input(fast, images):
    seen = []
    with fast.model.blocks[0].norm1.register_forward_pre_hook(lambda _, x: seen.extend(x)):
        fast(images)
    return seen[0]


def test_the_blocks_see_the_best_patches_and_coarse_patches_of_the_rest(model, top_first, images):
    prefix, fast = model.num_prefix_tokens, Accelerated(model, top_first, 0.5)
    fine = model._pos_embed(model.patch_embed(images))
    coarse = first_input(accelerate(model, "downscale", keep=36 / 256), images)
    expected = torch.cat([fine[:, : prefix + 128], coarse[:, prefix + 18 :]], dim=1)
    assert torch.equal(first_input(fast, images), expected)
    assert fast.trace(images).tolist() == [[*range(128), *[-1] * 128]] * 2
    assert observe(fast, images).attention.isfinite().all()


def test_keeping_everything_is_the_unreduced_model(model, top_first, images):
    torch.testing.assert_close(Accelerated(model, top_first, 1.0)(images), model(images))


@pytest.mark.parametrize(("keep", "ours", "control"), [(0.1, 57, 64), (0.3, 101, 100)])
def test_the_control_has_the_nearest_square_of_tokens(
    model, top_first, images, keep, ours, control
):
    methods = Accelerated(model, top_first, keep), accelerate(model, MatchedDownscale, keep=keep)
    lengths = [first_input(fast, images).shape[1] - model.num_prefix_tokens for fast in methods]
    assert lengths == [ours, control]


def test_the_scorer_finds_lesions_in_new_images_wherever_they_lie():
    generator = torch.Generator().manual_seed(0)
    lesion = (torch.rand(40, 16, generator=generator) < 0.3).float()
    skin = torch.randn(40, 1, 8, generator=generator)
    embedded = skin + lesion[..., None] * 3 * F.one_hot(torch.tensor(0), 8)
    vit = SimpleNamespace(embed_dim=8, patch_embed=torch.nn.Identity())
    vit.patch_embed.num_patches = 16
    with seeded("test"):
        method = EarlyLats(vit)
    method.fit(vit, embedded[:30].split, lesion[:30], 1.0)
    found = method.score(embedded[30:]) > 0
    assert (found == lesion[30:]).float().mean() > 0.95


def test_accelerate_says_where_the_trained_model_comes_from(model):
    with pytest.raises(UserError, match=r"trained weights.*models/lats_early"):
        accelerate(model, "lats_early", keep=0.3)
