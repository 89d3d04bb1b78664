import math

import pytest
import torch
import torch.nn.functional as F

from medtokenbudget.methods.after import lats
from medtokenbudget.methods.after.lats import diversity_loss, mask_loss
from medtokenbudget.methods.dropout import WindowedDropout
from medtokenbudget.runtime import Compute

from support import random_features


def seeded():
    return torch.Generator().manual_seed(0)


def as_published(scorer, features):
    """The scorer layer by layer, with nothing folded or chunked."""
    projected = scorer.project(features.tokens) * features.contrast[..., None]
    signals = torch.stack([features.entropy, features.norm], -1)
    hidden = scorer.embed(torch.cat([features.tokens, signals, projected], -1))
    for linear, norm in zip(scorer.linears, scorer.norms, strict=True):
        hidden = F.gelu(norm(linear(hidden)))
    return scorer.out(hidden)[..., 0]


def test_the_fast_scorer_has_the_published_ones_values_and_gradients(monkeypatch):
    monkeypatch.setattr(lats, "CPU_CHUNK", 7)
    torch.manual_seed(0)
    scorer, features = lats.Scorer(32).eval(), random_features()
    fast, plain = scorer(features, seeded()), as_published(scorer, features)
    gradients = [torch.autograd.grad(y.square().mean(), scorer.parameters()) for y in (fast, plain)]
    torch.testing.assert_close(fast, plain)
    torch.testing.assert_close(*gradients)


def test_the_scorer_has_the_published_size():
    weights = (768 + 1) * 48 + (818 + 1) * 256 + 4 * (257 * 256 + 2 * 256) + 257
    assert sum(p.numel() for p in lats.Scorer(768).parameters()) == weights


def test_bf16_training_follows_fp32():
    torch.manual_seed(0)
    model, features, gradients = lats.Lats(32, 0.1, 0.05, 0.1), random_features(), []
    for precision in ("fp32", "bf16"):
        with Compute(precision=precision).autocast():
            pooled, loss = model(features, 16, seeded())
        assert pooled.dtype == loss.dtype == torch.float32
        gradients.append(
            torch.cat([g.flatten() for g in torch.autograd.grad(loss, model.parameters())])
        )
    assert not gradients[0].equal(gradients[1])
    assert torch.cosine_similarity(*gradients, dim=0) > 0.99


def test_smoothing_counts_the_padding():
    expected = torch.tensor([[4.0, 6, 4, 6, 9, 6, 4, 6, 4]]) / 9
    torch.testing.assert_close(lats.smooth(torch.ones(1, 9), 3), expected)


def test_the_router_is_hard_forward_and_soft_backward():
    scores = torch.tensor([[0.5, 2 / 3, 0.75]], requires_grad=True)  # odds 1, 2 and 3
    selection = lats.straight_through_top_k(scores, torch.zeros(1, 3), 2)
    assert selection.tolist() == [[0, 1, 1]]
    # The softmax is 1/14, 4/14 and 9/14. Twice the last exceeds 1, so it passes no gradient.
    first, last = (
        torch.autograd.grad(selection[0, i], scores, retain_graph=True)[0] for i in (0, 2)
    )
    logit_slope, temperature = 4, 0.5
    assert first[0, 0] == pytest.approx(2 * (1 / 14) * (13 / 14) * logit_slope / temperature)
    assert not last.any()


def test_the_noise_is_gumbel():
    noise = lats.gumbel_noise(torch.Size([200_000]), seeded())
    assert noise.mean() == pytest.approx(0.5772, abs=0.01)
    assert noise.var() == pytest.approx(math.pi**2 / 6, abs=0.03)


def test_the_mask_loss_counts_only_masked_images():
    logits, lesion = torch.tensor([[0, math.log(3)], [9, 9]]), torch.tensor([[0.0, 1], [0, 0]])
    expected = (math.log(2) + math.log(4 / 3)) / 2
    assert mask_loss(logits, lesion, torch.tensor([True, False])) == pytest.approx(expected)
    assert mask_loss(logits, lesion, torch.tensor([False, False])) == 0


def test_diversity_is_the_mean_cosine_between_different_images():
    scores = torch.tensor([[1.0, 0], [0, 2], [3, 3]])
    assert diversity_loss(scores) == pytest.approx(2 * math.sqrt(0.5) / 3)
    assert diversity_loss(scores[:1]) == 0


def test_the_auxiliary_loss_weighs_its_three_terms_on_unsmoothed_scores():
    lesion = (torch.rand(3, 36, generator=seeded()) > 0.5).float()
    features = random_features(lesion=lesion, has_mask=torch.tensor([True, False, True]))
    model = lats.Lats(32, mask_weight=2, diversity_weight=3, teacher_weight=5).eval()
    scores = as_published(model.scorer, features).sigmoid()
    cosines = [torch.cosine_similarity(scores[i], scores[i - 1], 0) for i in range(3)]
    mask_free = 3 * sum(cosines) / 3 + 5 * (scores - features.teacher).square().mean()
    supervised = 2 * F.binary_cross_entropy(scores[::2], lesion[::2])
    torch.testing.assert_close(model(features, 16, seeded())[1], mask_free + supervised)
    torch.testing.assert_close(model(random_features(), 16, seeded())[1], mask_free)


def test_classification_alone_trains_the_scorer():
    model = lats.Lats(32, 0, 0, 0)
    model(random_features(), 16, seeded())[0].square().sum().backward()
    assert model.scorer.embed.weight.grad.abs().sum() > 0


def test_windowed_dropout_drops_a_tenth_and_differs_each_time():
    dropout = WindowedDropout((400, 256), seeded())
    first, second = (dropout(torch.ones(400, 256)) for _ in range(2))
    assert first.unique().tolist() == pytest.approx([0, 1 / 0.9])
    assert (first == 0).float().mean() == pytest.approx(0.1, abs=0.005)
    assert ((first == 0) & (second == 0)).float().mean() == pytest.approx(0.01, abs=0.002)
