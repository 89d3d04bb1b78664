"""The table of methods. Settings, rules, tables and plots all learn of a method here."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class MethodSpec:
    label: str  # its name in tables and figures
    target: str  # module:Class, or file.py:Class
    role: Literal["lats", "variant", "baseline", "control", "ceiling"]
    options: dict[str, Any] = field(default_factory=dict)
    masks: Literal["shown", "all"] | None = None  # the training masks, or every image's
    learned: bool = False  # has weights of its own, so each run is worth a job
    curriculum: bool = True  # false: trained at the curriculum's first budget throughout


_FIXED = "medtokenbudget.routing.selectors:"
_SIGNAL = _FIXED + "BySignal"
_TOME = "medtokenbudget.routing.tome_post:TomePost"
_LATS = "medtokenbudget.routing.lats:Lats"
_POOL = "medtokenbudget.routing.attention_pool:AttentionPool"

METHODS = {
    "no_pruning": MethodSpec("NoPruning", _FIXED + "NoPruning", "baseline"),
    "random": MethodSpec("Random", _FIXED + "Random", "baseline"),
    "norm": MethodSpec("NormBased", _SIGNAL, "baseline", {"signal": "norm"}),
    "tome_post": MethodSpec("ToMe", _TOME, "baseline"),
    "attention_entropy": MethodSpec("AttnEnt", _SIGNAL, "baseline", {"signal": "entropy"}),
    "local_contrast": MethodSpec("LocalCtr", _SIGNAL, "baseline", {"signal": "contrast"}),
    "lats": MethodSpec("LATS", _LATS, "lats", masks="shown", learned=True),
    "lats_mask_free": MethodSpec(
        "LATS, mask-free", _LATS, "variant", {"mask_weight": 0.0}, learned=True
    ),
    "lats_fixed_budget": MethodSpec(
        "LATS, fixed budget", _LATS, "variant", masks="shown", learned=True, curriculum=False
    ),
    "centre": MethodSpec("Centre", _FIXED + "Centre", "control"),
    "cls_attention": MethodSpec("CLS attention", _SIGNAL, "control", {"signal": "teacher"}),
    "cls_probe": MethodSpec("CLS probe", _FIXED + "ClassTokenProbe", "control"),
    "attention_pool": MethodSpec("Attention pool", _POOL, "control", learned=True),
    "oracle": MethodSpec("Oracle", _FIXED + "Oracle", "ceiling", masks="all"),
}


@dataclass(frozen=True)
class InsideSpec:
    """A method inside the backbone, built as `target(model, keep, **options)`."""

    label: str
    target: str
    options: dict[str, Any] = field(default_factory=dict)
    priors: tuple[str, ...] = ()  # the weights that it may use; their values are its options
    refitted: bool = False  # has a classifier of its own; the others use the unreduced model's


EARLY, MATCHED = "lats_early", "downscale_matched"  # a method and its control
_EARLY = "medtokenbudget.merging.early:"
_INSIDE = "medtokenbudget.merging.models:"
_MERGING = _INSIDE + "Merging"

VANILLA = InsideSpec("Unreduced", _INSIDE + "Unreduced", refitted=True)
INSIDE = {
    "tome": InsideSpec("ToMe", _MERGING),
    "spatial_tome": InsideSpec(
        "Spatial-ToMe", _MERGING, priors=("spatial_weight", "attention_weight")
    ),
    "distance_prior": InsideSpec("Distance prior alone", _MERGING, priors=("spatial_weight",)),
    "attention_prior": InsideSpec("Attention prior alone", _MERGING, priors=("attention_weight",)),
    "topk": InsideSpec("Top-K", _INSIDE + "Dropping"),
    "evit": InsideSpec("EViT", _INSIDE + "Dropping", {"fuse": True}),
    "downscale": InsideSpec("Downscale", _INSIDE + "Downscaling"),
    EARLY: InsideSpec("Early LATS", _EARLY + "EarlyRouting", refitted=True),
    MATCHED: InsideSpec("Downscale, matched", _EARLY + "MatchedDownscaling", refitted=True),
}
# Those that `accelerate` offers by name. The first two merge, and also take `r`.
MERGERS = ("tome", "spatial_tome")
ACCELERATORS = (*MERGERS, "topk", "evit", "downscale")
REFITTED = tuple(name for name, spec in INSIDE.items() if spec.refitted)
BUILT_IN = (*METHODS, *INSIDE, "vanilla")


def method_name(entry: str) -> str:
    """The name in results of an entry of `methods`: a user's method goes by its class."""
    return entry.rpartition(":")[2]


def method_spec(entry: str) -> MethodSpec:
    """The registered method of that name, or else a user's own."""
    own = MethodSpec(method_name(entry), entry, "control", masks="shown", learned=True)
    return METHODS.get(entry, own)
