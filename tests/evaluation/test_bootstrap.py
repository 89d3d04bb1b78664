import numpy as np
import pytest
from sklearn.metrics import accuracy_score, f1_score

from medtokenbudget.evaluation.bootstrap import Bootstrap


def test_a_draw_is_the_measure_on_repeated_lesions():
    random = np.random.default_rng(0)
    groups, labels = random.integers(20, size=60), random.integers(3, size=60)
    predicted = random.integers(4, size=(2, 60))
    bootstrap = Bootstrap(groups, draws=5)
    by_seed = [bootstrap.scores(labels, guesses, 4) for guesses in predicted]
    scores = {name: np.mean([own[name] for own in by_seed], axis=0) for name in by_seed[0]}
    times = bootstrap.total(1, np.arange(60), 60).astype(int)
    assert (times[:, 0] == 1).all()
    for draw, repeats in enumerate(times.T):
        assert all(len(set(repeats[groups == group])) == 1 for group in groups)
        pairs = [(labels.repeat(repeats), guesses.repeat(repeats)) for guesses in predicted]
        accuracy = np.mean([accuracy_score(*pair) for pair in pairs])
        assert scores["accuracy"][draw] == pytest.approx(100 * accuracy)
        f1 = np.mean([f1_score(*pair, average="macro") for pair in pairs])
        assert scores["macro_f1"][draw] == pytest.approx(100 * f1)


def test_means_leave_out_undefined_images():
    assert Bootstrap([0, 0, 1]).mean(np.array([1, np.nan, 4]))[0] == pytest.approx(2.5)


def test_intervals_cover_the_truth_only_if_lesions_are_drawn():
    """Three near copies of each lesion: drawing images would make intervals far too narrow."""
    random, groups = np.random.default_rng(0), np.arange(150).repeat(3)
    by_lesion, by_image = Bootstrap(groups, 500), Bootstrap(np.arange(450), 500)
    covered = {by_lesion: 0, by_image: 0}
    for _ in range(400):
        differences = random.normal(size=150)[groups] + random.normal(0, 0.2, 450)
        for bootstrap in covered:
            found = bootstrap.estimate(bootstrap.mean(differences)[None])
            covered[bootstrap] += (found["low"] < 0 < found["high"]) / 400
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
        gaps = np.array([bootstrap.mean(by_image) for by_image in right[0] - right[1]])
        ours += (bootstrap.estimate(gaps)["p"] < 0.05) / 500
        lesions_only += (bootstrap.estimate(gaps.mean(0, keepdims=True))["p"] < 0.05) / 500
    assert ours <= 0.055
    assert lesions_only > 0.2


def test_nor_do_they_in_macro_f1_with_a_rare_class():
    random, groups = np.random.default_rng(0), np.arange(300)
    labels, fold = np.digitize(groups, [15, 100]), groups % 5
    bootstrap, found = Bootstrap(groups, 200, fold), 0
    for _ in range(300):
        evidence = 1.5 * np.eye(3)[labels] + random.normal(size=(300, 3))
        leaning = random.normal(0, 0.3, (4, 5, 3))[:, fold]
        predicted = (evidence + leaning + random.normal(0, 0.4, leaning.shape)).argmax(-1)
        f1 = np.array([bootstrap.scores(labels, own, 3)["macro_f1"] for own in predicted])
        found += (bootstrap.estimate(f1[:2] - f1[2:])["p"] < 0.05) / 300
    assert found <= 0.055


def test_a_real_difference_is_still_found():
    random, bootstrap = np.random.default_rng(0), Bootstrap(np.arange(600), 400)
    gaps = 3 + random.normal(0, 0.5, (3, 1)) + random.normal(0, 10, 600)
    found = bootstrap.estimate(np.array([bootstrap.mean(own) for own in gaps]))
    assert 0 < found["low"] < 3 < found["high"]


def test_groups_that_do_not_count_change_nothing():
    groups = np.arange(30).repeat(2)
    bootstrap, values = Bootstrap(groups, 50, among=groups % 3 > 0), np.arange(60.0)
    assert bootstrap.mean(values)[0] == pytest.approx(values[groups % 3 > 0].mean())
    assert (bootstrap.mean(values) == bootstrap.mean(np.where(groups % 3, values, 1e6))).all()
