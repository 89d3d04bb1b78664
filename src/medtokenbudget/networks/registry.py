"""The families of models. The first that suits a backbone takes it."""

from typing import Any

from medtokenbudget.networks.base import Design, Network
from medtokenbudget.networks.classifier import Classifier
from medtokenbudget.networks.vit import Vit
from medtokenbudget.runtime import seeded

FAMILIES: list[type[Network]] = [Vit, Classifier]


@seeded("network")
def build_network(backbone: Any, design: Design) -> Network:
    return next(family for family in FAMILIES if family.suits(backbone))(backbone, design).eval()
