"""What params.yaml comes to for one study, and for one method in it."""

import json
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from medtokenbudget import hardware
from medtokenbudget.backbone.own_head import OwnHead
from medtokenbudget.config import Params, Priors, Sources
from medtokenbudget.data.manifest.parts import EXTERNAL, fold_names
from medtokenbudget.data.official.catalogue import OFFICIAL
from medtokenbudget.errors import UserError
from medtokenbudget.hardware import footprint
from medtokenbudget.methods.budgets import nearest
from medtokenbudget.methods.priors import choose
from medtokenbudget.methods.registry import METHODS, UNREDUCED, method_name, with_scorers
from medtokenbudget.project import locate
from medtokenbudget.result_files import RUNTIMES

Summary = dict[str, Any]  # what the data and the backbone turned out to be


@cache
def read_summary(work: Path) -> Summary:
    """From a study's folder of finished jobs."""
    data, shape, head = (
        json.loads((work / name).read_bytes())
        for name in ("manifest/summary.json", "backbone/shape.json", "backbone/head.json")
    )
    size = sum(file.stat().st_size for file in (work / "backbone").iterdir())
    return data | shape | {"head": head, "bytes": size}


class StudySettings:
    def __init__(
        self, params: Params, resolve: Callable[..., Sequence[str]] = hardware.resolve
    ) -> None:
        """`params` names the study, and `resolve` says what `auto` means."""
        self.given = given = params.studies[params.study]
        self.seeds = given.seeds or params.seeds
        self.params = params = params.model_copy(update={"seeds": self.seeds})
        self.asked: dict[str, str] = {"device": params.compute.device}
        self.asked["precision"] = given.precision or params.compute.precision
        device, precision = resolve(*self.asked.values())
        self.compute = params.compute.model_dump() | {"device": device, "precision": precision}
        self.method = cache(partial(MethodSettings, self))
        self.timed = {*given.timed, *(["frontier"] if given.operating_point else [])}
        self.after = [name for name, spec in given.specs.items() if spec.after]
        self.within = [name for name in given.specs if name not in self.after]
        self.protocols = sorted({*given.protocols, *(["strict"] if self.within else [])})
        entries = [*given.methods, *(own.method for own in given.fine_tuning.values())]
        self.method_files = [entry.rpartition(":")[0] for entry in entries if ":" in entry]
        self.candidates = [priors.model_dump() for priors in params.priors.candidates]
        self.tried = [Priors().model_dump(), *self.candidates]  # no priors first, for comparison

        self.sources = sources = given.sources or Sources.model_construct(images="")
        self.external = {f"-{EXTERNAL}{name}": found for name, found in given.external.items()}
        named = [*dict.fromkeys(n for of in (sources, *self.external.values()) for n in of.named)]
        self.own_data = [name for name in named if not name.startswith(OFFICIAL)]
        backbones = [
            given.backbone,
            *filter(None, (c.backbone for c in given.fine_tuning.values())),
        ]
        self.fetched_backbones = [name for name in backbones if not locate(name).exists()]
        local = (name for name in backbones if name not in self.fetched_backbones)
        self.own_files = [*self.own_data, *dict.fromkeys(local)]
        self.downloads = [
            name.removeprefix(OFFICIAL) for name in named if name.startswith(OFFICIAL)
        ]
        self.origin = "own" if set(sources.named) & set(self.own_data) else "official"
        if not given.sources:
            self.origin = "synthetic"

        # Where things are kept is left out: it differs by machine, and changes no result.
        shared = params.model_dump(exclude={"studies", "paper", "mirror", "store", "compute"})
        specs = {UNREDUCED: METHODS[UNREDUCED]} | given.specs
        self.methods = {name: spec.record for name, spec in specs.items()}
        self.record = {"params": shared, "study": given.model_dump(), "compute": self.compute}
        self.record["methods"] = self.methods
        self.listed_images = []  # the keys under which the settings name a user's images
        for name, external in self.record["study"]["external"].items():
            if set(given.external[name].named) & set(self.own_data):
                names = external.pop("leave_out_images")  # git holds the record
                if names and isinstance(names, list):
                    self.listed_images.append(f"external.{name}.leave_out_images")

    def note_other_hardware(self, then: dict[str, Any], note: Callable[[str], None]) -> None:
        """`then` is the `compute` of the study's results so far."""
        for name, asked in self.asked.items():
            if asked == "auto" and then[name] != (now := self.compute[name]):
                note(
                    f"Note: results/{self.params.study} was made with {then[name]}, but `auto` "
                    f"means {now} on this machine. So this run computes features and models again. "
                    f"To keep the others, stop it and set compute.{name} to {then[name]} in "
                    "params.yaml."
                )

    def folds(self, protocol: str) -> list[str]:
        """The values of the wildcard `fold`."""
        return fold_names(self.given.folds if protocol == "strict" else None)

    def optimiser(self, protocol: str) -> dict[str, Any]:
        own = self.given.batch_size if protocol == "strict" else None
        return self.params.train.model_dump() | ({"batch_size": own} if own else {})

    def runs(self, summary: Summary, note: Callable[[str], None]) -> list[tuple[str, str]]:
        """The protocol and method of each run that the data allows. `note` is told of the rest."""
        after: list[tuple[str, str]] = []
        within = self.within
        for protocol in self.given.protocols:
            for name in self.after:
                if self.given.specs[name].masks == "all" and not summary["masked"][protocol]:
                    note(f"Note: without masks, the {name} and the lesion measures are left out.")
                else:
                    after.append((protocol, name))
        scored = with_scorers(self.given.specs)
        scored += [name for name, candidate in self.given.fine_tuning.items() if candidate.masks]
        if scored and not summary["masks_shown"]:
            note(f"Note: without training masks, these are left out: {', '.join(scored)}.")
            within = [name for name in within if name not in scored]
        if within == [UNREDUCED] and UNREDUCED not in self.given.methods:
            within = []
        if not (within or after):
            raise UserError("Every one of this study's methods needs masks, and it has none.")
        if not within:
            return after
        if summary["reported_split"]["strict"] != "test":
            raise UserError("The methods inside the backbone need test images; this data has none.")
        for name, candidate in self.given.fine_tuning.items():
            blocks, depth = candidate.blocks or 0, summary["depth"]
            if blocks > depth and not candidate.has_own_backbone:
                raise UserError(f"{name} asks for {blocks} blocks, but the backbone has {depth}.")
        self.own_head(summary)  # one that does not fit stops the run before any encoding
        return after + [("strict", name) for name in within]

    def deployed(self, summary: Summary) -> list[tuple[str, str]]:
        """Each model on the frontier, in each runtime."""
        if summary["reported_split"].get("strict") != "test":
            raise UserError("Models are timed and scored under `strict`, and need test images.")
        ran = {name for _, name in self.runs(summary, lambda _: None)}
        if not (names := [n for n in self.given.frontier or self.given.deployable if n in ran]):
            raise UserError("There is nothing to time: no model of the frontier is exported.")
        return [(name, runtime) for name in names for runtime in RUNTIMES]

    def calibrated(self, summary: Summary) -> set[str]:
        """The models that every run scores, and so can calibrate."""
        return {name for name, _ in self.deployed(summary)} if "frontier" in self.timed else set()

    def own_head(self, summary: Summary) -> list[int | None] | None:
        """With `keep_head`: which of the checkpoint's outputs stands for each class."""
        if not self.given.keep_head:
            return None
        return OwnHead(**summary["head"]).output_of(summary["classes"], self.given.head_classes)

    def feature_bytes(self, summary: Summary) -> int:
        """Of all that is extracted and resized."""
        patches, sizes = summary["side"] ** 2, set()
        each = (2 * (patches + 1) * summary["width"] + 20 * patches) if self.after else 0
        for name in self.given.fine_tuning:
            sizes.add(self.method(name).image_size)
        each = each * (self.params.features.views + 1) + sum(3 * size**2 for size in sizes)
        return summary["images"] * each


class MethodSettings:
    def __init__(self, study: StudySettings, name: str) -> None:
        params, given = study.params, study.given
        self.study = study
        self.spec = spec = given.specs.get(name) or METHODS[name]
        self.candidate = candidate = given.fine_tuning.get(name)
        self.blocks = candidate.blocks if candidate else None
        self.fine_tuned = bool(candidate and candidate.steps)
        self.frontier_only = bool(candidate and candidate.frontier_only)
        self.kind = "heads" if spec.after else "fine_tuned" if self.fine_tuned else "probes"
        self.predictor = f"medtokenbudget.prediction.{self.kind}"
        place = spec.target.rpartition(":")[0]
        self.source = place if place.endswith(".py") else None
        self.keeps = [candidate.keep] if candidate else [1.0] if name == UNREDUCED else given.keeps
        self.classifier = spec.classifier or name
        self.own_head = given.keep_head and not spec.after
        # Fitting a classifier needs every image.
        self.split = "test" if spec.classifier or self.own_head else "all"
        self.has_own_backbone = bool(candidate and candidate.has_own_backbone)
        self.backbone: dict[str, Any] = {"name": given.backbone, "revision": given.revision}
        self.backbone["arguments"] = given.backbone_args
        if candidate and candidate.backbone:
            self.backbone = {"name": candidate.backbone, "revision": candidate.revision}
            self.backbone["arguments"] = {}
        self.backbone_size = (candidate and candidate.image_size) or given.image_size
        has_detail = spec.looks > 1 and given.detail_size
        self.detail_size = max(given.detail_size or 0, self.backbone_size) if has_detail else None
        self.image_size = self.detail_size or self.backbone_size
        self.masks = bool(candidate and candidate.masks)  # whether they teach its pooling
        # Where the tokens do not depend on `keep`, one scorer serves all.
        self.scorer_keeps = self.keeps if spec.looks else [1.0]
        self.tuned = given.tune_priors and bool(spec.priors)

        self.options: dict[str, Any] = {}  # the class's arguments, but for priors that are tuned
        if spec.is_lats:
            self.options = {key: value for key, value in params.lats if key.endswith("weight")}
        elif spec.priors and not self.tuned:
            self.options = choose(study.candidates, spec.priors)
        self.options |= spec.options

        # The exported model: from `strict` where that ran, at `budget` or the nearest keep.
        protocol = "paper" if spec.after and given.protocols == ["paper"] else "strict"
        fold = study.folds(protocol)[0]
        self.exported = {"protocol": protocol, "seed": params.seeds[0], "fold": fold}
        budget = params.budget if spec.after else nearest(self.keeps, params.budget)
        self.variant = 0 if spec.after or spec.classifier else self.keeps.index(budget)
        self.card = {
            "method": method_name(candidate.method) if candidate else name,
            "options": self.options,
            "budget": budget,
            "keep_head": self.own_head,
            "blocks": self.blocks,
            "fine_tuned": self.fine_tuned,
            "masks": self.masks,
            "backbone": {
                "name": self.backbone["name"],
                "local": self.backbone["name"] in study.own_files,
            },
            "preprocessing": {
                "image_size": self.detail_size,
                "neighbours": params.features.neighbours,
                "attention": given.attention if spec.after else "applied",
            },
            "precision": study.compute["precision"],
            "trained_on": {"data": given.title, "origin": None, "protocol": protocol},
        }

    @property
    def head(self) -> dict[str, Any]:
        """What builds a method after the backbone, to train it and to predict."""
        method = {"method": self.spec.target, "options": self.options}
        return method | {"reads_masks": self.spec.masks, "compute": self.study.compute}

    @property
    def design(self) -> dict[str, Any]:
        """What a candidate makes of its backbone."""
        method = {"method": self.spec.target, "options": self.options, "keep": self.keeps[0]}
        return method | {"blocks": self.blocks, "masks": self.masks}

    @property
    def tuned_model(self) -> dict[str, Any]:
        """What builds a candidate, to train it and to predict."""
        return self.design | {"priors": self.spec.priors, "compute": self.study.compute}

    def to_predict(self, summary: Summary, external: bool) -> dict[str, Any]:
        """The settings of its `predictor`."""
        if self.spec.after:
            views = 1 if external else self.study.params.features.views + 1
            return self.head | {"views": views, "reads_labels": self.spec.labels}
        if self.fine_tuned:
            return self.tuned_model | {"side": summary["side"]}
        every_image = external or self.split == "all"
        return {"own_head": self.study.own_head(summary), "every_image": every_image}

    def has_head(self, summary: Summary, protocol: str) -> bool:
        """A method that reads every mask has none, unless every image has one."""
        return self.spec.masks != "all" or summary["masked"][protocol] == summary["images"]

    def head_mb(self, summary: Summary, protocol: str) -> int:
        """Of a card's memory, as is `fine_tuning_mb`."""
        batch = self.study.optimiser(protocol)["batch_size"]
        return footprint.head_mb(batch, summary["side"] ** 2, summary["width"])

    def fine_tuning_mb(self, summary: Summary) -> int:
        assert self.candidate
        share = self.candidate.keep if self.spec.stage == "before" else 1
        share *= (self.backbone_size / self.study.given.image_size) ** 2
        tokens = round(self.candidate.batch_size * summary["side"] ** 2 * share)
        blocks = self.blocks or summary["depth"]
        return footprint.fine_tuning_mb(summary["bytes"], tokens, summary["width"], blocks)
