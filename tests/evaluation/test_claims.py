import numpy as np
import pandas as pd
import pytest

from medtokenbudget.evaluation.bootstrap import Bootstrap, estimate
from medtokenbudget.evaluation.claims import CLAIMS, holm, judge_claims

CLEAR = {"mean": 3, "low": 2, "high": 4, "p": 0.001}


def contrasts(protocol="strict", **changed):
    """Every comparison clearly in its claim's favour, but for those against the `changed`."""
    return pd.DataFrame(
        {"protocol": protocol, "method": claim.method, "against": against}
        | {"budget": claim.budget, "measure": claim.measure}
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


def test_with_no_real_effect_few_studies_support_any_claim():
    random, groups = np.random.default_rng(0), np.arange(100).repeat(2)
    bootstrap, plain, corrected = Bootstrap(groups, 1000), 0, 0
    for _ in range(1000):
        noise = random.normal(size=(5, 100))[:, groups]
        found = pd.DataFrame(estimate(bootstrap.mean(differences)) for differences in noise)
        p = found["p"].where(found["mean"] > 0, 1)  # a difference below zero supports nothing
        plain, corrected = (
            plain + (p.min() < 0.05) / 1000,
            corrected + (holm(p).min() < 0.05) / 1000,
        )
    assert corrected < 0.05 < plain
