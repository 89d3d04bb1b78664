"""Choosing a method's priors among settings, which may have been tried. No torch."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

WEIGHTS = ("spatial_weight", "attention_weight")
PRIORS = ("sigma", *WEIGHTS, "attention_from")
Setting = Mapping[str, float]


def suits(setting: Setting, allowed: Sequence[str]) -> bool:
    """Whether some weight is above zero, and none but those `allowed`."""
    used = {name for name in WEIGHTS if setting[name]}
    return bool(used) and used <= set(allowed)


def choose(settings: Sequence[Setting], allowed: Sequence[str]) -> dict[str, float]:
    """Of those that suit, the one of least `log_loss`; if they were not tried, the first."""
    suited = (setting for setting in settings if suits(setting, allowed))
    best = min(suited, key=lambda setting: setting.get("log_loss", 0))
    return {name: best[name] for name in PRIORS}


def tuned_in(trials: Path | None, allowed: Sequence[str]) -> dict[str, float]:
    """The best in a file of trials. A method that is not tuned has none."""
    return choose(json.loads(trials.read_bytes())["trials"], allowed) if trials else {}
