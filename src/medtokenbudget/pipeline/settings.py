"""What params.yaml comes to for one study, and for one method in it."""

from typing import Any

from medtokenbudget import hardware
from medtokenbudget.config import Params, Priors, Sources
from medtokenbudget.data.catalogue import OFFICIAL
from medtokenbudget.data.parts import EXTERNAL, fold_names
from medtokenbudget.methods.budgets import nearest
from medtokenbudget.methods.priors import choose
from medtokenbudget.methods.registry import METHODS, UNREDUCED, method_name
from medtokenbudget.pipeline.dvc import locate
from medtokenbudget.pipeline.workspace import frozen

_resolve = frozen(hardware.resolve)  # a cluster's node may have other hardware


class StudySettings:
    def __init__(self, params: Params) -> None:
        """`params` names the study."""
        self.given = given = params.studies[params.study]
        self.seeds = given.seeds or params.seeds
        self.params = params = params.model_copy(update={"seeds": self.seeds})
        self.asked = {"device": params.compute.device}
        self.asked["precision"] = given.precision or params.compute.precision
        device, precision = _resolve(*self.asked.values())
        self.compute = params.compute.model_dump() | {"device": device, "precision": precision}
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
        self.own_backbone = [given.backbone] if locate(given.backbone).exists() else []
        self.downloads = [
            name.removeprefix(OFFICIAL) for name in named if name.startswith(OFFICIAL)
        ]
        self.origin = "own" if set(sources.named) & set(self.own_data) else "official"
        if not given.sources:
            self.origin = "synthetic"

        # Where things are kept is left out: it differs by machine, and changes no result.
        shared = params.model_dump(exclude={"studies", "paper", "mirror", "store", "compute"})
        self.record = {"params": shared, "study": given.model_dump(), "compute": self.compute}
        specs = {UNREDUCED: METHODS[UNREDUCED]} | given.specs
        self.methods = {name: spec.record for name, spec in specs.items()}

    def folds(self, protocol: str) -> list[str]:
        """The values of the wildcard `fold`."""
        return fold_names(self.given.folds if protocol == "strict" else None)

    def optimiser(self, protocol: str) -> dict[str, Any]:
        own = self.given.batch_size if protocol == "strict" else None
        return self.params.train.model_dump() | ({"batch_size": own} if own else {})

    def feature_bytes(self, summary: dict[str, Any]) -> int:
        """Of all that is extracted and resized. `summary` is of the manifest and the backbone."""
        patches, sizes = summary["side"] ** 2, set()
        each = (2 * (patches + 1) * summary["width"] + 20 * patches) if self.after else 0
        for name in self.given.fine_tuning:
            sizes.add(MethodSettings(self, name).image_size)
        each = each * (self.params.features.views + 1) + sum(3 * size**2 for size in sizes)
        return summary["images"] * each


class MethodSettings:
    def __init__(self, study: StudySettings, name: str) -> None:
        params, given = study.params, study.given
        self.spec = spec = given.specs.get(name) or METHODS[name]
        self.candidate = candidate = given.fine_tuning.get(name)
        self.blocks = candidate.blocks if candidate else None
        self.fine_tuned = bool(candidate and candidate.steps)
        place = spec.target.rpartition(":")[0]
        self.source = place if place.endswith(".py") else None
        self.keeps = [candidate.keep] if candidate else [1.0] if name == UNREDUCED else given.keeps
        self.classifier = spec.classifier or name
        self.own_head = given.keep_head and not spec.after
        # Fitting a classifier needs every image.
        self.split = "test" if spec.classifier or self.own_head else "all"
        self.detail_size = given.detail_size if spec.looks > 1 else None
        self.image_size = self.detail_size or given.image_size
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
            "backbone": {
                "name": given.backbone,
                "revision": given.revision,
                "local": bool(study.own_backbone),
            },
            "preprocessing": {
                "image_size": self.detail_size,
                "neighbours": params.features.neighbours,
                "attention": given.attention if spec.after else "applied",
            },
            "precision": study.compute["precision"],
            "trained_on": {"data": given.title, "origin": None, "protocol": protocol},
        }
