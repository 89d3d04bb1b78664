import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from medtokenbudget.data.manifest.targets import Targets
from medtokenbudget.errors import UserError
from medtokenbudget.training.adamw import Optimiser
from medtokenbudget.training.loss import ClassLoss
from medtokenbudget.training.probe import Recipe, fit_probe

RANDOM = np.random.default_rng(0)
LABELS = RANDOM.integers(3, size=900)
POOLED = (np.eye(3, 4)[LABELS] + RANDOM.normal(size=(900, 4))) * [1, 50, 0.1, 0] + 7
NO_MASK, ROWS = np.zeros(900, bool), np.arange(900)
TARGETS = Targets(LABELS, NO_MASK, NO_MASK, ROWS[:600], ROWS[:600], ROWS[600:])


def fit(pooled=POOLED, lr=0.02, seed=0, targets=TARGETS, **recipe):
    recipe = Recipe(Optimiser(lr, 0, 64, 1), 30, seed, **recipe)
    return fit_probe(torch.tensor(pooled).float(), targets, recipe)[0]


def test_the_probe_is_logistic_regression_on_features_of_any_scale():
    layer = fit()
    ours = (torch.tensor(POOLED[600:]).float() @ layer["weight"].T + layer["bias"]).softmax(-1)
    reference = LogisticRegression(C=1e6, solver="newton-cg").fit(POOLED[:600], LABELS[:600])
    assert np.abs(ours.numpy() - reference.predict_proba(POOLED[600:])).max() < 0.03


def test_the_penalty_is_scikit_learns_on_standardised_features():
    recipe = Recipe(Optimiser(0.02, 0, 600, 1), 1, 0, min_steps=400, penalty=100)
    layer = fit_probe(torch.tensor(POOLED).float(), TARGETS, recipe)[0]
    scaler = StandardScaler().fit(POOLED[:600])
    reference = LogisticRegression(C=0.01).fit(scaler.transform(POOLED[:600]), LABELS[:600])
    assert layer["weight"].numpy() * scaler.scale_ == pytest.approx(reference.coef_, abs=0.02)


def test_the_seed_matters_and_the_test_images_do_not():
    other = np.where(ROWS[:, None] < 600, POOLED, 0)
    assert fit(other)["weight"].equal(fit()["weight"])
    assert not fit(seed=1)["weight"].equal(fit()["weight"])


def test_a_loss_that_is_not_finite_is_an_error():
    with pytest.raises(UserError, match="not finite"):
        fit(lr=1e38)


def test_weighted_classes_leave_the_probabilities_at_the_datas_priors():
    rows = ROWS[(LABELS > 0) | (ROWS % 8 == 0)]
    targets = Targets(LABELS, NO_MASK, NO_MASK, rows, rows, rows)
    plain, weighted = (fit(targets=targets, class_weighting=power) for power in (0, 1))
    assert not plain["weight"].equal(weighted["weight"])
    logits = torch.tensor(POOLED[rows]).float() @ weighted["weight"].T + weighted["bias"]
    assert logits.softmax(-1)[:, 0].mean() == pytest.approx((LABELS[rows] == 0).mean(), abs=0.01)


def test_weights_do_not_depend_on_what_else_is_in_the_batch():
    rows = ROWS[(LABELS > 0) | (ROWS % 8 == 0)]
    loss = ClassLoss(Targets(LABELS, NO_MASK, NO_MASK, rows, rows, rows), 1)
    logits, labels = torch.tensor(POOLED[rows, :3] / 50), torch.from_numpy(LABELS[rows])
    alone = [
        loss(one[None].float(), label[None]) for one, label in zip(logits, labels, strict=True)
    ]
    torch.testing.assert_close(torch.stack(alone).mean(), loss(logits.float(), labels))
