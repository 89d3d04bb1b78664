"""The table of methods. Settings, rules, `accelerate` and reports all learn of one here."""

from collections.abc import Mapping, Sequence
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


def _built_in(label: str, target: str, role: Role, about: str, **traits: Any) -> Spec:
    """The folder of `target` is its stage."""
    stage: Stage = target.partition(".")[0]  # type: ignore[assignment]
    return Spec(label, stage, role, f"medtokenbudget.methods.{target}", about=about, **traits)


def _signal(label: str, signal: str, which: str, role: Role = "baseline") -> Spec:
    about = f"Keeps the patches {which}."
    return _built_in(label, "after.by_signal:BySignal", role, about, options={"signal": signal})


def _merging(label: str, role: Role, about: str, **traits: Any) -> Spec:
    return _built_in(label, "inside.tome:Tome", role, about, **_BORROWS, **traits)


_LATS = _built_in(
    "LATS",
    "after.lats:Lats",
    "lats",
    "Lesion-Aware Token Scoring, the method of the MedTokenBudget paper. A small network scores "
    "each patch, and the best are kept. It learns from the labels, and from lesion masks if "
    "there are any.",
    masks="shown",
)
_REDI = _built_in(
    "REDI",
    "after.redi:Redi",
    "related",
    "Keeps the patches that are typical of the class that Patch mean predicts.",
    classifier="no_pruning",
    rivals=("no_pruning",),
)

METHODS = {
    "no_pruning": _built_in(
        "Patch mean",
        "after.no_pruning:NoPruning",
        "baseline",
        "Averages all patches, without the class token. MedTokenBudget calls it NoPruning.",
    ),
    "random": _built_in(
        "Random", "after.random:Random", "baseline", "Keeps patches at random.", exported=False
    ),
    "norm": _signal("NormBased", "norm", "whose tokens are the longest vectors"),
    "tome_post": _built_in(
        "Late ToMe",
        "after.tome_post:TomePost",
        "baseline",
        "Merges similar tokens once the backbone has run. MedTokenBudget calls it ToMe.",
    ),
    "attention_entropy": _signal("AttnEnt", "entropy", "whose attention is the most focused"),
    "local_contrast": _signal("LocalCtr", "contrast", "that differ most from their neighbours"),
    "lats": _LATS,
    "lats_mask_free": replace(
        _LATS,
        label="LATS, mask-free",
        role="variant",
        about="LATS, trained without masks.",
        masks=None,
        options={"mask_weight": 0.0},
    ),
    "lats_fixed_budget": replace(
        _LATS,
        label="LATS, fixed budget",
        role="variant",
        about="LATS, trained at one budget and not at a falling one.",
        curriculum=False,
    ),
    "centre": _built_in(
        "Centre", "after.centre:Centre", "control", "Keeps a fixed disc at the image's centre."
    ),
    "cls_attention": _signal(
        "CLS attention", "teacher", "that the class token attends to most", "control"
    ),
    "cls_probe": _built_in(
        "CLS probe", "after.cls_probe:ClassTokenProbe", "control", "Reads the class token alone."
    ),
    "attention_pool": _built_in(
        "Attention pool",
        "after.attention_pool:AttentionPool",
        "control",
        "Learns a weighted mean of all patches. It has no budget, and needs no masks.",
    ),
    "oracle": _built_in(
        "Oracle",
        "after.oracle:Oracle",
        "ceiling",
        "Reads the image's own mask, and keeps as much of the lesion as fits.",
        masks="all",
        exported=False,
    ),
    "redi": _REDI,
    "redi_oracle": replace(
        _REDI,
        label="REDI, true class",
        role="ceiling",
        about="Reads the image's own label, and keeps the patches that are typical of it.",
        options={"true_class": True},
        rivals=("no_pruning", "redi"),
        labels=True,
        exported=False,
    ),
    UNREDUCED: Spec(
        "Unreduced",
        "inside",
        "reference",
        "medtokenbudget.methods.base:Reducer",
        about="The whole backbone on the whole image. A linear classifier reads the class token "
        "and the mean of the patches.",
    ),
    "tome": _merging(
        "ToMe",
        "baseline",
        "Token Merging: every block merges its most similar pairs of tokens.",
        accelerate=_MERGES,
    ),
    "spatial_tome": _merging(
        "Spatial-ToMe",
        "proposed",
        "ToMe with two priors: against merging distant tokens, and against merging those that "
        "the class token attends to.",
        priors=WEIGHTS,
        accelerate=_MERGES,
    ),
    "distance_prior": _merging(
        "Distance prior alone",
        "variant",
        "ToMe with a prior against merging distant tokens.",
        priors=WEIGHTS[:1],
    ),
    "attention_prior": _merging(
        "Attention prior alone",
        "variant",
        "ToMe with a prior against merging the tokens that the class token attends to.",
        priors=WEIGHTS[1:],
    ),
    "topk": _built_in(
        "Top-K",
        "inside.topk:TopK",
        "baseline",
        "At three depths, drops the tokens that the class token attends to least.",
        accelerate=(),
        **_BORROWS,
    ),
    "evit": _built_in(
        "EViT",
        "inside.evit:Evit",
        "baseline",
        "Top-K, with one more token that sums what was dropped.",
        accelerate=(),
        **_BORROWS,
    ),
    "downscale": _built_in(
        "Downscale",
        "before.downscale:Downscale",
        "baseline",
        "Shrinks the image, and keeps the unreduced model's classifier.",
        accelerate=(),
        **_BORROWS,
    ),
    "lats_early": _built_in(
        "Early LATS",
        "before.lats_early:EarlyLats",
        "proposed",
        "This project's own. Before the first block, it keeps the patches that a small scorer "
        "takes for lesion, and a few coarse patches of the rest.",
        masks="shown",
        traced=False,
        **_REFITS,
    ),
    "downscale_matched": _built_in(
        "Downscale, matched",
        "before.downscale_matched:MatchedDownscale",
        "control",
        "Shrinks the image to about as many tokens as Early LATS has, and fits a new classifier.",
        **_REFITS,
    ),
    "lats_glance": _built_in(
        "Glance LATS",
        "before.lats_glance:GlanceLats",
        "variant",
        "Looks once at a shrunken image, and pools the tokens that a scorer, taught by masks, "
        "takes for lesion. It stops before the backbone's last blocks.",
        rivals=(UNREDUCED, "downscale_refitted"),
        masks="shown",
        looks=1,
        traced=False,
    ),
    "lats_zoom": _built_in(
        "Zoom LATS",
        "before.lats_zoom:ZoomLats",
        "proposed",
        "This project's own. It glances at a shrunken image, and then looks at a crop around the "
        "lesion that it found. It stops before the backbone's last blocks.",
        rivals=(UNREDUCED, "downscale_refitted", "centre_zoom", "lats_glance"),
        masks="shown",
        looks=2,
        traced=False,
    ),
    "downscale_refitted": _built_in(
        "Downscale, refitted",
        "before.downscale_refitted:RefittedDownscale",
        "control",
        "Spends Zoom LATS's tokens and blocks on one look at the whole image, without masks.",
        rivals=(UNREDUCED,),
        looks=1,
    ),
    "centre_zoom": _built_in(
        "Centre zoom",
        "before.centre_zoom:CentreZoom",
        "control",
        "Zoom LATS with a fixed crop of the centre, without masks.",
        rivals=(UNREDUCED,),
        looks=2,
        traced=False,
    ),
}
CHOICES = [name for name in METHODS if name != UNREDUCED]  # but for their reference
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


def candidate_spec(name: str, entry: str, controls: Sequence[str]) -> Spec:
    """A study's own model of that name, which uses the method `entry`."""
    own: dict[str, Any] = {"classifier": None, "rivals": (UNREDUCED, *controls), "about": ""}
    return replace(method_spec(entry), label=name, role="candidate", **own)


def with_scorers(specs: Mapping[str, Spec]) -> list[str]:
    """The methods that need training masks for a scorer."""
    return [name for name, spec in specs.items() if spec.has_scorer]
