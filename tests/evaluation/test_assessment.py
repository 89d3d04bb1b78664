import numpy as np
import pandas as pd
import pytest

from medtokenbudget.data.manifest.targets import Targets
from medtokenbudget.evaluation.assessment import Assessor
from medtokenbudget.evaluation.threshold import Threshold
from medtokenbudget.evaluation.truth import Truth
from medtokenbudget.report.assessment import Assessment
from medtokenbudget.serving.mistakes import _looked_at

CLASSES = ["BKL", "MEL", "NV"]
POINT = Threshold(positive="MEL", sensitivity=0.9, promised=0.7, probability=0.25)
# Label, probabilities, age and how many such images there are.
KINDS = [
    (1, [0.1, 0.8, 0.1], "old", 6),
    (1, [0.1, 0.3, 0.6], "young", 1),
    (1, [0.0, 0.1, 0.9], "young", 3),
    (2, [0.0, 0.1, 0.9], "young", 15),
    (2, [0.0, 0.3, 0.7], "old", 5),
]


def assessed(threshold, joined=None):
    labels, said, ages = (
        np.repeat([k[i] for k in KINDS], [k[3] for k in KINDS], 0) for i in range(3)
    )
    rows, names = np.arange(len(labels)), CLASSES if joined is None else ["0 + 1", "2"]
    labels = labels if joined is None else joined[labels]
    targets = Targets(labels, rows < 0, rows < 0, rows[:0], rows[:0], rows, joined)
    table, none = pd.DataFrame({"row": rows, "group": rows}), np.zeros((len(rows), 1), bool)
    truth = Truth(table, [targets], none, names, {"age": pd.Categorical(ages)})
    return Assessment(Assessor(truth, CLASSES).table(said, threshold), threshold, "")


def test_the_threshold_finds_more_than_the_most_probable_class():
    found = assessed(POINT)
    assert [figure for figure, _ in found.facts()[:2]] == ["7 of 10", "5 of 20"]
    assert "wrong for 4 of 30 images. It is most often wrong for MEL (4 of 10)." in found.misses()
    assert found.get("flagged_ppv", "MEL")["mean"] == pytest.approx(100 * 7 / 12)
    assert found.by_class().groups[0][0][2] == "NV (4)"
    assert "70% there, and are too few for the 90%" in POINT.describe()


def test_subgroups_show_whom_it_misses():
    (table,) = assessed(POINT).subgroups()
    assert [row[:3] for row in table.groups[0]] == [
        ["age: old", "11", "6 of 6"],
        ["age: young", "19", "1 of 4"],
    ]


def test_calibration_is_of_the_flagged_class_or_else_of_the_answer():
    found = assessed(POINT)
    assert found.get("expected", "MEL")["mean"] == pytest.approx(100 * 8.4 / 30)
    assert found.reliability()["mean"].tolist() == pytest.approx([100 / 6, 100 / 6, 100])
    assert assessed(None).get("observed")["mean"] == pytest.approx(100 * 26 / 30)


def test_an_external_set_has_the_studys_names():
    found = assessed(POINT, np.array([0, 1, 0]))
    assert found.sizes == {"BKL + NV": 20, "MEL": 10}
    assert found.facts()[0][0] == "7 of 10"
    assert "does not hold" not in found.promise()
    assert "does not hold for BKL + MEL" in assessed(POINT, np.array([0, 0, 1])).promise()


def test_false_alarms_are_counted_where_no_image_has_the_class():
    facts = assessed(POINT.model_copy(update={"positive": "BKL", "probability": 0.05})).facts()
    assert [figure for figure, _ in facts[:2]] == ["26 of 30", "7 of 30"]


def test_the_picture_is_bright_where_the_answer_comes_from():
    class Corner:
        def predict(self, images):
            bright = 0.05 + 0.9 * images[:, :8, -8:].mean((1, 2, 3)) / 255
            return np.stack([bright, 1 - bright], axis=1)

    pixels = np.zeros((32, 32, 3), np.uint8)
    pixels[:8, -8:] = 255
    weight = _looked_at(Corner(), pixels, np.array([True, False]))
    assert weight[0, -1] == pytest.approx(1)
    assert weight[112:].max() == weight[:, :112].max() == 0
