import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats

from medtokenbudget.evaluation import preservation

# 0 0 1      Token 0 is an L, token 1 has two corners, and token 2 is a diagonal pair.
# 0 2 3
# 2 4 1
OWNERS = np.array([[0, 0, 1, 0, 2, 3, 2, 4, 1], list(range(9))])
LESION = np.array([[1, 1, 0, 0, 1, 1, 0, 0, 0], [0] * 9], bool)


def test_spread_by_hand():
    squared = 4 / 3 + 2 + 1  # per token, in patches
    assert preservation.spread(OWNERS) == pytest.approx([math.sqrt(squared / 9) / 3, 0])


def test_connectedness_by_hand():
    assert preservation.connectedness(OWNERS) == pytest.approx([100 / 3, np.nan], nan_ok=True)


@given(st.integers(2, 6), st.integers(0, 99))
def test_connectedness_agrees_with_scipy(side, seed):
    owners = np.random.default_rng(seed).integers(side**2 // 2, size=(3, side**2))
    for image, found in zip(owners, preservation.connectedness(owners), strict=True):
        merged = np.flatnonzero(np.bincount(image) > 1)
        whole = [ndimage.label(image.reshape(side, side) == token)[1] == 1 for token in merged]
        assert found == pytest.approx(100 * np.mean(whole))


def test_attention_agreement_is_spearmans_with_ties():
    first, second = np.random.default_rng(0).integers(5, size=(2, 4, 16)) / 10
    expected = [stats.spearmanr(a, b).statistic for a, b in zip(first, second, strict=True)]
    assert preservation.attention_agreement(first, second) == pytest.approx(expected)


def test_salient_resolution_looks_at_the_most_attended_tenth():
    owners, attention = np.arange(25)[None], np.linspace(1, 0, 25)[None]
    owners[0, [0, 10, 11, 12]] = 0
    assert preservation.salient_resolution(owners, attention) == pytest.approx([(25 + 100) / 2])


def test_lesion_share_and_purity_by_hand():
    share = 100 * (2 / 3 + 1 / 2 + 1) / 5
    assert preservation.lesion_share(OWNERS, LESION) == pytest.approx([share, 0])
    purity = 100 * (2 / 3 + 2 / 3 + 1 / 2 + 1) / 4
    assert preservation.lesion_purity(OWNERS, LESION) == pytest.approx(
        [purity, np.nan], nan_ok=True
    )


def test_dropped_patches_are_no_token():
    owners = np.array([[0, -1, -1, 1, -1, -1, 2, -1, 3]])
    assert preservation.lesion_share(owners, LESION[:1]) == pytest.approx([25])
