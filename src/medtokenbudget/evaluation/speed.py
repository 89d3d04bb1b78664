"""Timing models against one another."""

import time
from collections.abc import Callable, Mapping

import pandas as pd
import torch
from torch import Tensor

from medtokenbudget.runtime import stock_algorithms

Models = Mapping[str, Callable[[Tensor], object]]


def throughput_and_latency(models: Models, images: Tensor, repeats: int) -> pd.DataFrame:
    """On the whole batch and, in columns that start with `latency_`, on one image."""
    many = compare(models, images, repeats).drop(columns="ms")
    one = compare(models, images[:1], 3 * repeats).drop(columns="images_per_second")
    return many.join(one.add_prefix("latency_"))


@stock_algorithms()
@torch.inference_mode()
def compare(models: Models, images: Tensor, repeats: int) -> pd.DataFrame:
    """Per model: the median time of a batch, and its speed-up over the first model, with quartiles.

    Models take turns and ratios are taken within a turn, so a drifting machine affects all alike.
    """

    def clock() -> float:
        if images.is_cuda:  # a call only queues the work
            torch.cuda.synchronize(images.device)
        return time.perf_counter()

    def seconds(model: Callable[[Tensor], object]) -> float:
        start = clock()
        model(images)
        return clock() - start

    warming = 10 if images.is_cuda else 1  # an idle card takes a while to raise its clock
    turns = [{n: seconds(model) for n, model in models.items()} for _ in range(warming + repeats)]
    times = pd.DataFrame(turns[warming:])
    speed_up = times.rdiv(times.iloc[:, 0], axis=0)
    table = pd.DataFrame({"images_per_second": len(images) / times.median()})
    table["ms"] = 1000 * times.median()
    table["speed_up"] = speed_up.median()
    table["speed_up_q25"] = speed_up.quantile(0.25)
    table["speed_up_q75"] = speed_up.quantile(0.75)
    return table
