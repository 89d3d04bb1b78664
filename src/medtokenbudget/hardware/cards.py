"""Which of the visible cards a run uses, and why not the others."""

import re
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from medtokenbudget.hardware.smi import Card, Unanswered, visible_cards


@dataclass(frozen=True)
class Needs:
    driver: int
    oldest: tuple[int, int]  # compute capabilities
    newest: tuple[int, int]


# Of PyTorch's own wheels, from this version of CUDA on. A test compares the installed one.
NEEDS = {
    (12, 0): Needs(525, (5, 0), (9, 9)),
    (12, 8): Needs(525, (7, 5), (12, 9)),
    (13, 0): Needs(580, (7, 5), (12, 9)),
}


@dataclass(frozen=True)
class Survey:
    cards: list[Card]  # all of one model
    passed_over: list[str]  # a sentence for each reason


@cache
def survey() -> Survey:
    try:
        visible = visible_cards()
    except Unanswered as reason:
        return Survey([], [f"found no GPU to use, because {reason}."])
    obstacles = {card: _obstacle(card) for card in visible}
    usable = [card for card in visible if not obstacles[card]]
    best = max(usable, key=lambda card: (card.memory_mb, card.capability), default=None)
    for card in usable:  # or results would depend on which card a job happened to get
        if best and card.name != best.name:
            obstacles[card] = f"it would round differently from the {best.name}"
    reasons = (f"not using the {c.name}, because {why}." for c, why in obstacles.items() if why)
    return Survey([card for card in usable if not obstacles[card]], [*dict.fromkeys(reasons)])


def torch_needs() -> Needs | None:
    """None if the installed torch was built without CUDA."""
    spec = find_spec("torch")
    text = Path(spec.origin).with_name("version.py").read_text() if spec and spec.origin else ""
    if not (cuda := re.search(r"^cuda\b.*= ['\"](\d+)\.(\d+)", text, re.M)):
        return None
    built_for = int(cuda[1]), int(cuda[2])
    return NEEDS[max((version for version in NEEDS if version <= built_for), default=min(NEEDS))]


def _obstacle(card: Card) -> str:
    if not (needs := torch_needs()):
        return "the installed torch was built without CUDA"
    if not any(card.capability):
        return "nvidia-smi does not give its compute capability"
    if not needs.oldest <= card.capability <= needs.newest:
        bound = min(max(card.capability, needs.oldest), needs.newest)
        side = "later" if bound == needs.oldest else "earlier"
        has, wants = (".".join(map(str, version)) for version in (card.capability, bound))
        return f"its compute capability is {has}, and the installed torch needs {wants} or {side}"
    if card.driver < needs.driver:
        return f"its driver is {card.driver}, and the installed torch needs {needs.driver} or later"
    if card.mode in ("Prohibited", "MIG without slices"):
        return f"its mode is {card.mode}"
    return ""
