import runpy

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import accuracy_score, f1_score

from medtokenbudget.evaluation.bootstrap import Bootstrap, over_classes

from support import ROOT

SIMULATION = runpy.run_path(str(ROOT / "benchmarks/intervals.py"))
Setting, Plain = SIMULATION["Setting"], SIMULATION["Plain"]


def test_a_draw_is_the_measure_on_repeated_lesions():
    random = np.random.default_rng(0)
    groups, labels = random.integers(20, size=60), random.integers(3, size=60)
    predicted = random.integers(4, size=60)
    bootstrap = Plain(groups, draws=5)
    accuracy = bootstrap.ratio(predicted == labels, 1)[0]
    f1 = over_classes(bootstrap.f1(labels, predicted, 4))[0]
    times = bootstrap._total(bootstrap._by_group(1, np.arange(60), 60)).astype(int)
    assert (times[:, 0] == 1).all()
    for draw, repeats in enumerate(times.T):
        assert all(len(set(repeats[groups == group])) == 1 for group in groups)
        pair = labels.repeat(repeats), predicted.repeat(repeats)
        assert accuracy[draw] == pytest.approx(100 * accuracy_score(*pair))
        assert f1[draw] == pytest.approx(100 * f1_score(*pair, average="macro"))


def test_means_leave_out_undefined_images():
    assert Bootstrap([0, 0, 1]).mean(np.array([-1, np.nan, 4]), (-5, 5))[0, 0] == pytest.approx(1.5)


@pytest.mark.parametrize(("hits", "images"), [(5, 5), (0, 5), (30, 30), (45, 50), (700, 1000)])
def test_a_share_has_about_clopper_and_pearsons_interval(hits, images):
    bootstrap = Bootstrap(np.arange(images))
    found = bootstrap.estimate(bootstrap.ratio(np.arange(images) < hits, 1)[None])
    exact = 100 * np.array(binomtest(hits, images).proportion_ci())
    assert [found["low"], found["high"]] == pytest.approx(exact, abs=0.1 * np.ptp(exact))


@pytest.mark.parametrize(
    "setting",
    [
        Setting((5, 5), 0.9),
        Setting((5, 200), 0.7),
        Setting((5, 10, 40), 0.995, hidden=0.15, grouped=True),
    ],
    ids=str,
)
def test_intervals_cover_the_truth_with_five_positives(setting):
    assert setting.simulate(200)["covered"].min() >= 93
    assert setting.simulate(50, Plain)["covered"].min() < 90


def test_on_many_images_they_are_hardly_wider_than_the_percentiles():
    setting = Setting((200, 800), 0.9)
    assert (setting.simulate(5) / setting.simulate(5, Plain))["width"].max() < 1.12


def test_intervals_cover_the_truth_only_if_lesions_are_drawn():
    """Three near copies of each lesion: drawing images would make intervals far too narrow."""
    random, groups = np.random.default_rng(0), np.arange(150).repeat(3)
    by_lesion, by_image = Bootstrap(groups, 500), Bootstrap(np.arange(450), 500)
    covered = {by_lesion: 0, by_image: 0}
    for _ in range(400):
        values = random.normal(50, 10, 150)[groups] + random.normal(0, 2, 450)
        for bootstrap in covered:
            found = bootstrap.estimate(bootstrap.mean(values)[None])
            covered[bootstrap] += (found["low"] < 50 < found["high"]) / 400
    assert 0.92 < covered[by_lesion] < 0.98
    assert covered[by_image] < 0.85


@pytest.mark.parametrize(("seeds", "folds"), [(2, 1), (3, 1), (5, 1), (2, 5)])
def test_other_seeds_of_one_method_differ_at_most_one_time_in_twenty(seeds, folds):
    """Each training run has a skill of its own, which drawing lesions alone takes for an effect."""
    random, groups = np.random.default_rng(0), np.arange(300).repeat(2)
    fold = groups % folds
    bootstrap, ours, lesions_only = Bootstrap(groups, 400, fold), 0, 0
    for _ in range(500):
        ease = random.normal(1, 1, 300)[groups]
        skill = random.normal(0, 0.15, (2, seeds, folds))[..., fold]
        right = 100.0 * (ease + skill + random.normal(0, 0.4, skill.shape) > 0)
        sides = np.array([[bootstrap.mean(by_image) for by_image in side] for side in right])
        ours += (bootstrap.estimate(*sides)["p"] < 0.05) / 500
        lesions_only += (bootstrap.estimate(*sides.mean(1, keepdims=True))["p"] < 0.05) / 500
    assert ours <= 0.055
    assert lesions_only > 0.15


def test_nor_do_they_in_macro_f1_with_a_rare_class():
    random, groups = np.random.default_rng(0), np.arange(300)
    labels, fold = np.digitize(groups, [15, 100]), groups % 5
    bootstrap, found = Bootstrap(groups, 200, fold), 0
    for _ in range(300):
        evidence = 1.5 * np.eye(3)[labels] + random.normal(size=(300, 3))
        leaning = random.normal(0, 0.3, (4, 5, 3))[:, fold]
        predicted = (evidence + leaning + random.normal(0, 0.4, leaning.shape)).argmax(-1)
        f1 = np.array([over_classes(bootstrap.f1(labels, own, 3)) for own in predicted])
        found += (bootstrap.estimate(f1[:2], f1[2:])["p"] < 0.05) / 300
    assert found <= 0.055


def test_a_real_difference_is_still_found():
    random, bootstrap = np.random.default_rng(0), Bootstrap(np.arange(600), 400)
    ours = 53 + random.normal(0, 0.5, (3, 1)) + random.normal(0, 10, 600)
    theirs = bootstrap.mean(np.full(600, 50.0))[None]
    found = bootstrap.estimate(np.array([bootstrap.mean(own) for own in ours]), less=theirs)
    assert 0 < found["low"] < 3 < found["high"]


def test_groups_that_do_not_count_change_nothing():
    groups = np.arange(30).repeat(2)
    bootstrap, values = Bootstrap(groups, 50, among=groups % 3 > 0), np.arange(60.0)
    assert bootstrap.mean(values)[0, 0] == pytest.approx(values[groups % 3 > 0].mean())
    assert (bootstrap.mean(values) == bootstrap.mean(np.where(groups % 3, values, 1e6))).all()
