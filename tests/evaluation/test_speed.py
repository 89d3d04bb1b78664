from types import SimpleNamespace

import pytest
import torch

from medtokenbudget.errors import UserError
from medtokenbudget.evaluation import speed
from medtokenbudget.runtime import Compute


def test_models_are_timed_without_deterministic_algorithms():
    seen = set()
    models = {"model": lambda _: seen.add(torch.are_deterministic_algorithms_enabled())}
    torch.set_deterministic_debug_mode("error")
    try:
        speed.throughput_and_latency(models, torch.zeros(2, 3), repeats=1)
        assert (seen, torch.are_deterministic_algorithms_enabled()) == ({False}, True)
    finally:
        torch.set_deterministic_debug_mode("default")


def test_a_model_is_charged_for_the_work_that_it_queued_on_a_card(monkeypatch):
    card = SimpleNamespace(now=0, queued=7)

    class Images(list):
        is_cuda, device = True, "cuda"

    def model(seconds):
        return lambda _: setattr(card, "queued", card.queued + seconds)

    def synchronize(_):
        card.now, card.queued = card.now + card.queued, 0

    monkeypatch.setattr(torch.cuda, "synchronize", synchronize)
    monkeypatch.setattr(speed, "time", SimpleNamespace(perf_counter=lambda: card.now))
    timings = speed.compare({"slow": model(4), "fast": model(1)}, Images(range(8)), repeats=3)
    assert timings["images_per_second"].tolist() == [2, 8]


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a card")
def test_cuda_without_a_card_is_refused_with_the_cause():
    with pytest.raises(UserError, match=r"cannot use CUDA here \(.+\)\. Set compute.device"):
        Compute("cuda").activate()
