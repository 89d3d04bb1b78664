import numpy as np
import pandas as pd
import pytest

from medtokenbudget.evaluation.bootstrap import Bootstrap
from medtokenbudget.evaluation.claims import CLAIMS, holm, judge_claims

CLEAR = {"mean": 3, "low": 2, "high": 4, "p": 0.001, "seeds": 3, "still_improving": False}


def contrasts(protocol="strict", **changed):
    """Every comparison clearly in its claim's favour, but for those against the `changed`."""
    return pd.DataFrame(
        {"protocol": protocol, "method": claim.method, "against": against}
        | {"budget": claim.budget or 0.3, "measure": claim.measure}
        | CLEAR
        | changed.get(against, {})
        for claim in CLAIMS.values()
        for against in claim.against
    )


def verdicts(table, synthetic=False, masks_shown=True):
    return judge_claims(table, synthetic, masks_shown).groupby("claim")["verdict"].first().to_dict()


def test_holm_by_hand():
    adjusted = holm(pd.Series([0.01, 0.04, 0.03, 0.005, 0.6]))
    assert adjusted.tolist() == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.6])


@pytest.mark.parametrize(
    ("figures", "verdict"),
    [
        (CLEAR, "supported"),
        ({"mean": 0.5, "low": 0.3, "high": 0.7}, "supported"),
        ({"mean": 0.1, "low": -0.5, "high": 0.9, "p": 0.7}, "not supported"),
        ({"mean": -3, "low": -4, "high": -2}, "not supported"),
        ({"mean": 0.5, "low": -0.5, "high": 1.5, "p": 0.3}, "inconclusive"),
    ],
)
def test_a_claim_is_as_strong_as_its_weakest_comparison(figures, verdict):
    found = verdicts(contrasts(tome_post=figures))
    assert found.pop("beats_baselines") == verdict
    assert set(found.values()) == {"supported"}


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [
        (-3, 3, "equivalent"),
        (-2, 0.5, "equivalent"),
        (-3.1, 0.5, "not supported"),
        (-3.1, 3, "inconclusive"),
        (-1, 3.1, "inconclusive"),
    ],
)
def test_methods_are_equivalent_if_they_are_within_three_points(low, high, verdict):
    figures = {"mean": 0.2, "low": low, "high": high, "p": 0.5}
    assert verdicts(contrasts(tome=figures))["improves_on_tome"] == verdict


def test_each_paper_is_corrected_over_its_own_claims():
    weak = {"p": 0.03}
    found = verdicts(contrasts(lats_mask_free=weak, lats_fixed_budget=weak, tome=weak))
    assert found["needs_masks"] == found["curriculum_helps"] == "inconclusive"
    assert found["improves_on_tome"] == "supported"


def test_no_verdict_from_synthetic_images_the_paper_protocol_or_half_the_evidence():
    assert set(verdicts(contrasts(), synthetic=True).values()) == {"not judged"}
    assert set(verdicts(contrasts("paper")).values()) == {"not judged"}
    found = verdicts(contrasts().query("against != 'tome_post'"))
    assert [name for name in found if found[name] == "not judged"] == ["beats_baselines"]
    assert verdicts(contrasts(), masks_shown=False)["needs_masks"] == "not judged"


@pytest.mark.parametrize(
    ("training", "reason"), [({"seeds": 1}, "one seed"), ({"still_improving": True}, "improving")]
)
def test_no_verdict_rests_on_one_seed_or_an_unfinished_run(training, reason):
    found = judge_claims(contrasts(tome_post=training), False, True).set_index("claim")
    assert set(found.index[found["verdict"] == "not judged"]) == {"beats_baselines"}
    assert found.loc["beats_baselines", "reason"].str.contains(reason).all()


def test_a_studys_own_budget_moves_only_the_claims_about_routing_after_the_backbone():
    budgets = judge_claims(contrasts(), False, True, 0.1).groupby("method")["budget"].agg(set)
    assert budgets.to_dict() == {"lats": {0.1}, "spatial_tome": {0.3}, "lats_zoom": {0.5}}


def test_with_no_real_effect_few_studies_support_any_claim():
    random, groups = np.random.default_rng(0), np.arange(100).repeat(2)
    bootstrap, plain, corrected = Bootstrap(groups, 1000), 0, 0
    level = bootstrap.mean(np.full(200, 50.0))[None]
    for _ in range(1000):
        noise = random.normal(50, 10, (5, 100))[:, groups]
        found = pd.DataFrame(bootstrap.estimate(bootstrap.mean(own)[None], level) for own in noise)
        p = found["p"].where(found["mean"] > 0, 1)  # a difference below zero supports nothing
        plain, corrected = (
            plain + (p.min() < 0.05) / 1000,
            corrected + (holm(p).min() < 0.05) / 1000,
        )
    assert corrected < 0.05 < plain
