import os
import random

import numpy as np
import torch

from medtokenbudget.runtime import seeded
from medtokenbudget.serving import onnx_file

from support import ROOT


def draws():
    return torch.rand(()).item(), np.random.rand(), random.random()


def test_every_global_generator_is_seeded_and_then_put_back():
    with seeded("outer"):
        expected = draws()
    with seeded("outer"):
        with seeded("inner"):
            assert not set(draws()) & set(expected)
        assert draws() == expected


def test_a_card_in_use_is_seeded_and_then_put_back(monkeypatch):
    card = torch.Generator()
    stand_ins = {
        "is_initialized": lambda: True,
        "current_device": lambda: 0,
        "manual_seed": card.manual_seed,
        "get_rng_state": lambda _: card.get_state(),
        "set_rng_state": lambda state, _: card.set_state(state),
    }
    for name, function in stand_ins.items():
        monkeypatch.setattr(torch.cuda, name, function)
    before = card.get_state()
    with seeded("test"):
        assert card.initial_seed() == torch.initial_seed()
    assert card.get_state().equal(before)


def test_onnx_runtime_keeps_to_the_cores_that_are_allowed(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {5})
    session = onnx_file.open_session(ROOT / "tests/released/onnx-1.onnx", threads=0)
    assert session.get_session_options().intra_op_num_threads == 1
