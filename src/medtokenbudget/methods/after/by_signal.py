"""The patches that one of the backbone's signals ranks highest."""

from torch import Generator, Tensor

from medtokenbudget.backbone.features import Features
from medtokenbudget.methods.base import Selector


class BySignal(Selector):
    def __init__(self, width: int, signal: str) -> None:
        super().__init__(width)
        self.signal = signal

    def score(self, features: Features, generator: Generator) -> Tensor:
        return getattr(features, self.signal)
