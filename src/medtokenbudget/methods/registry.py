"""The table of methods. Settings, rules, `accelerate` and reports all learn of one here."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from medtokenbudget.methods.loading import declaration
from medtokenbudget.methods.priors import WEIGHTS
from medtokenbudget.methods.spec import Role, Spec, Stage

UNREDUCED = "vanilla"  # runs whenever a method before or inside the backbone does
TRIAL = "tome"  # priors are tried as its options
_MERGES = ("r", "blocks")
# Only methods whose classifiers were fitted alike are set against each other.
_BORROWS: dict[str, Any] = {"classifier": UNREDUCED, "rivals": (UNREDUCED, "tome")}
_REFITS: dict[str, Any] = {"rivals": (UNREDUCED, "downscale_matched")}


def _built_in(label: str, target: str, role: Role, **traits: Any) -> Spec:
    """The folder of `target` is its stage."""
    stage: Stage = target.partition(".")[0]  # type: ignore[assignment]
    return Spec(label, stage, role, f"medtokenbudget.methods.{target}", **traits)


def _signal(label: str, signal: str, role: Role = "baseline") -> Spec:
    return _built_in(label, "after.by_signal:BySignal", role, options={"signal": signal})


def _merging(label: str, role: Role, **traits: Any) -> Spec:
    return _built_in(label, "inside.tome:Tome", role, **_BORROWS, **traits)


_LATS = _built_in("LATS", "after.lats:Lats", "lats", masks="shown")
_REDI = _built_in(
    "REDI", "after.redi:Redi", "related", classifier="no_pruning", rivals=("no_pruning",)
)

METHODS = {
    "no_pruning": _built_in("NoPruning", "after.no_pruning:NoPruning", "baseline"),
    "random": _built_in("Random", "after.random:Random", "baseline", exported=False),
    "norm": _signal("NormBased", "norm"),
    "tome_post": _built_in("ToMe", "after.tome_post:TomePost", "baseline"),
    "attention_entropy": _signal("AttnEnt", "entropy"),
    "local_contrast": _signal("LocalCtr", "contrast"),
    "lats": _LATS,
    "lats_mask_free": replace(
        _LATS, label="LATS, mask-free", role="variant", masks=None, options={"mask_weight": 0.0}
    ),
    "lats_fixed_budget": replace(
        _LATS, label="LATS, fixed budget", role="variant", curriculum=False
    ),
    "centre": _built_in("Centre", "after.centre:Centre", "control"),
    "cls_attention": _signal("CLS attention", "teacher", "control"),
    "cls_probe": _built_in("CLS probe", "after.cls_probe:ClassTokenProbe", "control"),
    "attention_pool": _built_in("Attention pool", "after.attention_pool:AttentionPool", "control"),
    "oracle": _built_in("Oracle", "after.oracle:Oracle", "ceiling", masks="all", exported=False),
    "redi": _REDI,
    "redi_oracle": replace(
        _REDI,
        label="REDI, true class",
        role="ceiling",
        options={"true_class": True},
        rivals=("no_pruning", "redi"),
        labels=True,
        exported=False,
    ),
    UNREDUCED: Spec("Unreduced", "inside", "reference", "medtokenbudget.methods.base:Reducer"),
    "tome": _merging("ToMe", "baseline", accelerate=_MERGES),
    "spatial_tome": _merging("Spatial-ToMe", "proposed", priors=WEIGHTS, accelerate=_MERGES),
    "distance_prior": _merging("Distance prior alone", "variant", priors=WEIGHTS[:1]),
    "attention_prior": _merging("Attention prior alone", "variant", priors=WEIGHTS[1:]),
    "topk": _built_in("Top-K", "inside.topk:TopK", "baseline", accelerate=(), **_BORROWS),
    "evit": _built_in("EViT", "inside.evit:Evit", "baseline", accelerate=(), **_BORROWS),
    "downscale": _built_in(
        "Downscale", "before.downscale:Downscale", "baseline", accelerate=(), **_BORROWS
    ),
    "lats_early": _built_in(
        "Early LATS",
        "before.lats_early:EarlyLats",
        "proposed",
        masks="shown",
        traced=False,
        about="Early LATS is this project's own. Before the first block, it keeps the patches that "
        "a small scorer takes for lesion, and a few coarse patches of the rest. Its control "
        "shrinks the image to about as many tokens.",
        **_REFITS,
    ),
    "downscale_matched": _built_in(
        "Downscale, matched", "before.downscale_matched:MatchedDownscale", "control", **_REFITS
    ),
    "lats_glance": _built_in(
        "Glance LATS",
        "before.lats_glance:GlanceLats",
        "variant",
        rivals=(UNREDUCED, "downscale_refitted"),
        masks="shown",
        looks=1,
        traced=False,
        about="Glance LATS looks once at a shrunken image, and pools the tokens that a scorer, "
        "taught by masks, takes for lesion. It stops before the backbone's last blocks.",
    ),
    "lats_zoom": _built_in(
        "Zoom LATS",
        "before.lats_zoom:ZoomLats",
        "proposed",
        rivals=(UNREDUCED, "downscale_refitted", "centre_zoom"),
        masks="shown",
        looks=2,
        traced=False,
        about="Zoom LATS is this project's own. It glances at a shrunken image, and then looks at "
        "a crop around the lesion that it found. Its controls need no masks: one spends all its "
        "tokens on the whole image, and one crops the centre. All three stop before the "
        "backbone's last blocks.",
    ),
    "downscale_refitted": _built_in(
        "Downscale, refitted",
        "before.downscale_refitted:RefittedDownscale",
        "control",
        rivals=(UNREDUCED,),
        looks=1,
    ),
    "centre_zoom": _built_in(
        "Centre zoom",
        "before.centre_zoom:CentreZoom",
        "control",
        rivals=(UNREDUCED,),
        looks=2,
        traced=False,
    ),
}
CHOICES = [name for name in METHODS if name != UNREDUCED]  # what a study can list
ACCELERATORS = [name for name, spec in METHODS.items() if spec.accelerate is not None]


def method_name(entry: str) -> str:
    """The name in results of an entry of `methods`: a user's method goes by its class."""
    return entry.rpartition(":")[2]


def method_spec(entry: str) -> Spec:
    """The registered method of that name, or else a user's `file.py:Class`."""
    if entry in METHODS:
        return METHODS[entry]
    stage, refit = declaration(entry)
    traits = {"masks": "shown"} if stage == "after" else _REFITS if refit else _BORROWS
    return Spec(method_name(entry), stage, "own", entry, **traits)


def candidate_spec(name: str, entry: str) -> Spec:
    """A study's own model of that name, which uses the method `entry`."""
    own: dict[str, Any] = {"classifier": None, "rivals": (UNREDUCED,), "about": ""}
    return replace(method_spec(entry), label=name, role="candidate", **own)


def with_scorers(specs: Mapping[str, Spec]) -> list[str]:
    """The methods that need training masks for a scorer."""
    return [name for name, spec in specs.items() if spec.has_scorer]
