import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from medtokenbudget.methods.base import Method
from medtokenbudget.methods.budgets import token_count
from medtokenbudget.methods.loading import resolve
from medtokenbudget.methods.registry import METHODS

from support import random_features


def reduce(name, features, counts):
    spec = METHODS[name]
    method = resolve(spec.target, Method)(features.tokens.shape[-1], **spec.options)
    return method.reduce(features, counts, torch.Generator().manual_seed(0))


def kept_patches(name, features, count):
    return reduce(name, features, [count]).kept[0, 0].nonzero().flatten().tolist()


@pytest.mark.parametrize(
    ("budget", "patches", "count"),
    [(0.3, 256, 76), (0.1, 256, 25), (0.01, 256, 16), (1, 256, 256), (0.5, 9, 9), (0.29, 100, 29)],
)
def test_token_count(budget, patches, count):
    assert token_count(budget, patches) == count


@pytest.mark.parametrize(
    ("name", "signal"),
    [
        ("norm", "norm"),
        ("attention_entropy", "entropy"),
        ("local_contrast", "contrast"),
        ("cls_attention", "teacher"),
    ],
)
def test_a_signal_keeps_its_top_patches_and_averages_them(name, signal):
    features = random_features(1, side=2, **{signal: torch.tensor([[0.1, 0.9, 0.2, 0.8]])})
    assert kept_patches(name, features, 2) == [1, 3]
    pooled = reduce(name, features, [2]).pooled
    torch.testing.assert_close(pooled[0, 0], features.tokens[0, [1, 3]].mean(0))


def test_centre_breaks_ties_in_raster_order():
    assert kept_patches("centre", random_features(1, side=4), 6) == [1, 2, 5, 6, 9, 10]


def test_oracle_takes_the_lesion_first_and_each_group_from_the_centre():
    lesion = torch.zeros(1, 16).index_fill(1, torch.tensor([0, 14]), 1)
    features = random_features(1, side=4, lesion=lesion)
    assert kept_patches("oracle", features, 1) == [14]
    assert kept_patches("oracle", features, 3) == [0, 5, 14]


def test_random_keeps_each_patch_equally_often():
    kept = reduce("random", random_features(2000, side=4, width=1), [4]).kept[:, 0]
    assert (kept.sum(1) == 4).all()
    torch.testing.assert_close(kept.float().mean(0), torch.full((16,), 0.25), atol=0.04, rtol=0)


@pytest.mark.parametrize("name", ["no_pruning", "random", "tome_post", "centre", "attention_pool"])
def test_the_full_budget_gives_the_plain_mean(name):
    features = random_features()
    torch.testing.assert_close(reduce(name, features, [36]).pooled[:, 0], features.tokens.mean(1))


def test_the_probe_is_the_class_token():
    features = random_features()
    assert reduce("cls_probe", features, [16, 20]).pooled[:, 1].equal(features.class_token)


def test_tome_merges_the_most_similar_pair_and_takes_an_unweighted_mean():
    tokens = torch.tensor([[[1.0, 0], [0, 1], [0, 3], [1, 1]]])
    pooled = reduce("tome_post", random_features(1, side=2, tokens=tokens), [3]).pooled
    # Token 2 joins token 1 at (0, 2); (1, 0) and (1, 1) remain.
    torch.testing.assert_close(pooled[0, 0], torch.tensor([2 / 3, 1]))


def merge_one_by_one(tokens, count):
    groups = [[token] for token in tokens]

    def mean(group):
        return torch.stack(group).mean(0)

    while len(groups) > count:
        a, b = groups[::2], groups[1::2]
        cosines = [[torch.cosine_similarity(mean(x), mean(y), 0).item() for y in b] for x in a]
        best = sorted(range(len(a)), key=lambda i: -max(cosines[i]))[: len(groups) - count]
        for i in best:
            b[cosines[i].index(max(cosines[i]))] += a[i]
        groups = b + [group for i, group in enumerate(a) if i not in best]
    return mean([mean(group) for group in groups])


@given(st.integers(3, 5), st.lists(st.integers(2, 9), min_size=1, max_size=3), st.integers(0, 99))
def test_tome_equals_merging_one_pair_at_a_time(side, counts, seed):
    features = random_features(2, side, width=8, seed=seed)
    expected = [torch.stack([merge_one_by_one(t, c) for c in counts]) for t in features.tokens]
    torch.testing.assert_close(reduce("tome_post", features, counts).pooled, torch.stack(expected))
