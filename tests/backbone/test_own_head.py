import numpy as np
import pytest
from scipy.special import expit, softmax

from medtokenbudget.backbone.own_head import OwnHead
from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.encodings import classify, own_head_layer


def probabilities(head, given, classes, logits):
    return classify(np.array([logits]), own_head_layer(head.output_of(classes, given)))[0]


@pytest.mark.parametrize(
    ("labels", "given"),
    [
        (["c", "a", "b"], None),
        ({"1": "a", "2": "b", "0": "c"}, None),
        (None, ["c", "a", "b"]),
        (["C", "A", "b"], ["c", "a", "b"]),
    ],
)
def test_outputs_are_matched_by_name(labels, given):
    found = probabilities(OwnHead.of(3, labels), given, ["a", "b", "c"], [3.0, 1.0, 2.0])
    assert found == pytest.approx(softmax([1, 2, 3]))


def test_a_single_output_is_the_log_odds_of_the_second_class():
    found = probabilities(OwnHead.of(1, None), ["normal", "ill"], ["ill", "normal"], [2.0])
    assert found == pytest.approx([expit(2), expit(-2)])


@pytest.mark.parametrize(
    ("outputs", "labels", "given", "message"),
    [
        (0, None, ["a", "b"], "without a head"),
        (2, None, None, "head_classes must name the head's 2 classes"),
        (2, {"0": "a"}, None, "head_classes must name"),
        (3, None, ["a", "b"], "the head's 3 classes"),
        (2, None, ["a", "a"], "each once"),
        (2, ["a", "b"], ["b", "a"], "contradicts the checkpoint's order: 'a', 'b'"),
        (2, ["a", "B"], None, "Only the head has: 'B'. Only the data has: 'b'"),
        (3, ["a", "b", "c"], None, "Only the head has: 'c'. Only the data has: none"),
    ],
)
def test_what_cannot_be_matched_is_refused(outputs, labels, given, message):
    with pytest.raises(UserError, match=message):
        OwnHead.of(outputs, labels).output_of(["a", "b"], given)
