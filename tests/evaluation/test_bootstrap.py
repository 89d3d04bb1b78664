import numpy as np
import pytest
from sklearn.metrics import accuracy_score, f1_score

from medtokenbudget.evaluation.bootstrap import Bootstrap, estimate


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
            found = estimate(bootstrap.mean(differences))
            covered[bootstrap] += (found["low"] < 0 < found["high"]) / 400
    assert 0.92 < covered[by_lesion] < 0.98
    assert covered[by_image] < 0.85
