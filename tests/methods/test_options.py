"""`accelerate`'s arguments in ToMe's forms, and set after the call."""

import numpy as np
import pytest
import torch
from methods.vits import accelerated

from medtokenbudget import accelerate
from medtokenbudget.errors import UserError


@pytest.mark.parametrize(
    ("before", "name", "value"),
    [
        ({"r": 2}, "r", 6),
        ({"r": 2}, "r", [8, 4, 2, 0]),
        ({"r": 2}, "keep", 0.3),
        ({"keep": 0.3}, "r", 2),
        ({"keep": 0.3}, "keep", 0.6),
    ],
)
def test_a_size_that_is_set_later_takes_effect(before, name, value):
    model, _, images = accelerated()
    fast = accelerate(model, "tome", **before)
    setattr(fast, name, value)
    assert getattr(fast, name) == value
    assert torch.equal(fast(images), accelerate(model, "tome", **{name: value})(images))
    assert not hasattr(model, name)


@pytest.mark.parametrize("name", ["sigma", "spatial_weight", "attention_weight"])
def test_so_does_a_prior(name):
    model, fast, images = accelerated("spatial_tome")
    before = fast(images)
    setattr(fast, name, 5.0)
    expected = accelerate(model, "spatial_tome", keep=0.5, **{name: 5.0})(images)
    assert torch.equal(fast(images), expected)
    assert not torch.equal(before, expected)


@pytest.mark.parametrize("form", [list, tuple, np.array, torch.tensor])
def test_each_block_can_have_its_own_r(form):
    model, _, images = accelerated()
    fast = accelerate(model, "tome", r=form([8, 4, 2, 0]))
    assert [fast.trace(images, depth).max() + 1 for depth in range(5)] == [36, 28, 24, 22, 22]
    late = accelerate(model, "tome", r=form([5, 1]), blocks=[1, 3])
    assert [late.trace(images, depth).max() + 1 for depth in range(5)] == [36, 36, 31, 31, 30]


@pytest.mark.parametrize(
    ("method", "name", "value", "message"),
    [
        *(
            ("tome", "r", r, "r must be")
            for r in (-1, 1.5, "8", [8, 4], (8, -1.0), [1, 2, 3, None])
        ),
        ("tome", "keep", 2, "keep must be"),
        ("spatial_tome", "sigma", 0, "sigma must be"),
        ("topk", "r", 8, "takes keep, and no r"),
    ],
)
def test_a_wrong_one_is_refused_and_changes_nothing(method, name, value, message):
    _, fast, images = accelerated(method)
    before = fast(images)
    with pytest.raises(UserError, match=message):
        setattr(fast, name, value)
    assert torch.equal(fast(images), before)
