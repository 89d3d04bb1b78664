"""params.yaml, validated."""

import difflib
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    FiniteFloat,
    JsonValue,
    Tag,
    ValidationError,
    model_validator,
)

from medtokenbudget.data.official.catalogue import CATALOGUE, OFFICIAL, packed_parts
from medtokenbudget.data.reading.omissions import Reason
from medtokenbudget.errors import UserError
from medtokenbudget.methods.priors import suits
from medtokenbudget.methods.registry import (
    METHODS,
    UNREDUCED,
    candidate_spec,
    method_name,
    method_spec,
)
from medtokenbudget.methods.spec import Spec

PAPER = "paper"  # as `study`, it stands for all of the paper's


def _not_a_flag(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("a number is needed")
    return value


def _distinct(values: list[Any]) -> list[Any]:
    if len(set(values)) < len(values):
        raise ValueError("an entry is repeated")
    return values


def _listed(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _emptied(value: object) -> object:
    """In a later file, null clears a mapping as `{}` does."""
    return {} if value is None else value


def _known_method(entry: str) -> str:
    if entry not in METHODS and not re.fullmatch(r".+\.py:[A-Za-z]\w*", entry):
        raise ValueError(f"choose from {', '.join(METHODS)}, or give file.py:Class")
    return entry


def _known_source(source: str) -> str:
    if source.startswith(OFFICIAL) and source.removeprefix(OFFICIAL) not in CATALOGUE:
        raise ValueError(f"the official downloads are {', '.join(CATALOGUE)}")
    return source


Number = Annotated[FiniteFloat, BeforeValidator(_not_a_flag), Field(ge=0)]
Whole = Annotated[int, BeforeValidator(_not_a_flag), Field(ge=0)]
Count = Annotated[Whole, Field(gt=0)]
Budget = Annotated[Number, Field(gt=0, le=1)]
Keep = Annotated[Number, Field(gt=0, lt=1)]
Source = Annotated[str, Field(min_length=1), AfterValidator(_known_source)]
Name = Annotated[str, Field(coerce_numbers_to_str=True)]
SetName = Annotated[Name, Field(pattern=r"^[A-Za-z0-9_]+$")]
StudyName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")]
Precision = Literal["auto", "fp32", "bf16"]
Protocol = Literal["paper", "strict"]
_ONE, _SEVERAL = _SHAPES = "<one>", "<several>"  # so that only one of them is complained of
_A_SET = Field(min_length=1), AfterValidator(_distinct)
Names = Annotated[list[Name], BeforeValidator(_listed), *_A_SET]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Compute(Section):
    device: Literal["auto", "cpu", "cuda"]
    precision: Precision
    threads: Count


class Features(Section):
    views: Whole
    neighbours: Literal["raster", "grid"]


class Train(Section):
    lr: Annotated[Number, Field(gt=0)]
    weight_decay: Number
    batch_size: Count
    max_gradient_norm: Annotated[Number, Field(gt=0)]


class Lats(Section):
    mask_weight: Number
    diversity_weight: Number
    teacher_weight: Number
    first_budget: Budget
    last_budget: Budget
    curriculum_share: Budget


class Priors(Section):
    sigma: Annotated[Number, Field(gt=0)] = 0.2
    spatial_weight: Number = 0.0
    attention_weight: Number = 0.0
    attention_from: Annotated[Number, Field(lt=1)] = 0.0


class PriorSearch(Section):
    keep: Keep
    images: Count
    candidates: Annotated[list[Priors], *_A_SET]

    @model_validator(mode="after")
    def _none_is_tome(self) -> Self:
        if not all(priors.spatial_weight or priors.attention_weight for priors in self.candidates):
            raise ValueError("each of the candidates needs a weight above 0")
        return self


class Columns(Section):
    image: str | None = None
    label: str | None = None
    group: str | None = None
    split: str | None = None


class Sources(Section):
    images: Annotated[
        Annotated[Source, Tag(_ONE)] | Annotated[list[Source], *_A_SET, Tag(_SEVERAL)],
        Discriminator(lambda given: _SEVERAL if isinstance(given, list) else _ONE),
    ]
    labels: Source | None = None
    metadata: Source | None = None
    masks: list[Source] = []
    lesion_prefix: str | None = None
    columns: Columns = Columns()
    layout: str | None = None
    mask_layout: str | None = None
    mask_values: list[Whole] = []
    sheet: Name | None = None
    resplit: bool = False
    leave_out: list[Reason] = []
    leave_out_classes: list[Name] = []
    join_classes: Annotated[dict[Name, Names], BeforeValidator(_emptied)] = {}
    reduce: bool = False

    @property
    def image_sources(self) -> list[str]:
        return self.images if isinstance(self.images, list) else [self.images]

    @property
    def named(self) -> list[str]:
        given = [*self.image_sources, *self.masks, self.labels, self.metadata]
        return [*dict.fromkeys(filter(None, given))]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.labels and packed_parts(self.image_sources):
            raise ValueError("such a set holds its own labels")
        official = all(source.startswith(OFFICIAL) for source in self.image_sources)
        if self.reduce and (packed_parts(self.image_sources) or not official):
            raise ValueError("reduce needs official archives of image files")
        return self


class External(Sources):
    """A test set from elsewhere. `classes` gives, for one of its own, those of the study."""

    classes: dict[Name, Names] = {}
    leave_out_images: list[Name] | str = []  # or a text file of them

    @model_validator(mode="after")
    def _of_image_files(self) -> Self:
        if packed_parts(self.image_sources):
            raise ValueError("an external set needs image files, not arrays")
        return self


class Epochs(Section):
    """Each is needed only with the methods that it is for."""

    lats: Count = 0
    baselines: Count = 0
    probe: Count = 0


class Candidate(Section):
    """A model to fine-tune. With no `steps`, it stays frozen and gets a linear classifier."""

    backbone: str | None = None  # this and image_size are by default the study's
    revision: str | None = None
    image_size: Count | None = None
    masks: bool = False
    method: Annotated[str, AfterValidator(_known_method)] = UNREDUCED
    keep: Budget = 1.0
    blocks: Count | None = None
    steps: Whole
    batch_size: Count = 32
    lr: Annotated[Number, Field(gt=0)] | None = None
    any_orientation: bool = False
    frontier_only: bool = False  # trained for the first seed and fold, and scored only there

    @property
    def has_own_backbone(self) -> bool:
        return bool(self.backbone or self.image_size)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.method in METHODS and METHODS[self.method].after:
            raise ValueError(f"{self.method} runs after the backbone; choose one before or inside")
        if (self.method == UNREDUCED) != (self.keep == 1):
            raise ValueError("give a method with a keep below 1, or neither")
        if (self.has_own_backbone or self.masks) and not self.steps:
            raise ValueError("backbone, image_size and masks need steps above 0")
        if self.revision and not self.backbone:
            raise ValueError("revision needs a backbone")
        if self.masks and self.method in METHODS and METHODS[self.method].looks:
            raise ValueError(f"{self.method} pools by itself, and takes no masks: true")
        return self


class OperatingPoint(Section):
    model_config = ConfigDict(serialize_by_alias=True)

    positive: Name = Field(alias="class")
    sensitivity: Keep = 0.9


class Study(Section):
    title: str
    seeds: Annotated[list[Whole], *_A_SET] | None = None  # in place of the top-level ones
    precision: Precision | None = None
    core_hours: Number | None = None
    pinned: Annotated[dict[str, str], BeforeValidator(_emptied)] = {}
    timed: list[Literal["speed", "frontier"]] = []
    sources: Sources | None = None
    synthetic_images: Annotated[Whole, Field(ge=60)] | None = None
    backbone: str
    revision: str | None = None
    backbone_args: dict[str, JsonValue] = {}
    keep_head: bool = False
    head_classes: list[str] | None = None
    image_size: Count
    detail_size: Count | None = None
    shard_size: Count
    shown_masks: Whole | None = None
    epochs: Epochs = Epochs()
    batch_size: Count | None = None  # in place of train.batch_size
    protocols: Annotated[list[Protocol], AfterValidator(_distinct)] = []
    methods: Annotated[
        list[Annotated[str, AfterValidator(_known_method)]], AfterValidator(_distinct)
    ] = []
    keeps: Annotated[list[Keep], AfterValidator(_distinct), AfterValidator(sorted)] = []
    refit: bool = False
    tune_priors: bool = False
    fine_tuning: Annotated[dict[SetName, Candidate], BeforeValidator(_emptied)] = {}
    frontier: Annotated[list[Name], *_A_SET] | None = None  # by default, every exported model
    operating_point: OperatingPoint | None = None
    subgroups: Annotated[list[Name], BeforeValidator(_listed), AfterValidator(_distinct)] = []
    attention: Literal["applied", "authors"] = "applied"
    # These amend `strict`.
    min_steps: Whole = 1000
    checkpoint: Literal["accuracy", "log_loss"] = "log_loss"
    class_weighting: Annotated[Number, Field(le=1)] = 0.0
    probe_penalty: Number = 100.0
    small_lesions: bool = True
    folds: Annotated[Whole, Field(ge=2)] | None = None
    external: Annotated[dict[SetName, External], BeforeValidator(_emptied)] = {}
    claim_budget: Budget = 0.3
    explored_groups: Annotated[Whole, Field(ge=2)] | None = None

    @cached_property
    def specs(self) -> dict[str, Spec]:
        """By name, with any whose head is borrowed. This reads the files of the user's methods."""
        listed = {method_name(entry): method_spec(entry) for entry in self.methods}
        if self.refit:
            listed |= {n: replace(s, classifier=None) for n, s in listed.items() if not s.after}
        lenders = (spec.classifier for spec in listed.values() if spec.after)
        specs = listed | {name: METHODS[name] for name in lenders if name}
        specs |= {name: self._candidate_spec(name) for name in self.fine_tuning}
        # It is the others' reference. Fine-tuned models alone can do without it.
        frozen = any(not candidate.steps for candidate in self.fine_tuning.values())
        if (self.methods or frozen or self.tune_priors) and not all(
            s.after for s in specs.values()
        ):
            return {UNREDUCED: METHODS[UNREDUCED]} | specs
        return specs

    def _candidate_spec(self, name: str) -> Spec:
        """One with masks is also set against the same model without them."""
        candidate = self.fine_tuning[name]
        plain = candidate.model_copy(update={"masks": False})
        controls = [n for n, other in self.fine_tuning.items() if other == plain and n != name]
        spec = candidate_spec(name, candidate.method, controls if candidate.masks else [])
        return (
            replace(spec, traced=False) if candidate.has_own_backbone or candidate.masks else spec
        )

    @property
    def deployable(self) -> list[str]:
        """The models that are exported from `strict`."""
        strict = "strict" in self.protocols
        return [n for n, spec in self.specs.items() if spec.exported and (strict or not spec.after)]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.sources is None) == (self.synthetic_images is None):
            raise ValueError("give either sources or synthetic_images")
        if not self.methods and all(c.frontier_only for c in self.fine_tuning.values()):
            raise ValueError("give methods, or fine_tuning with a model that is not frontier_only")
        if self.head_classes and not self.keep_head:
            raise ValueError("head_classes needs keep_head: true")
        if self.keep_head and (self.folds or (self.sources and self.sources.resplit)):
            raise ValueError("keep_head does not suit folds or resplit, which test its own images")
        if self.keep_head and self.refit:
            raise ValueError("give keep_head or refit, but not both")
        lookers = [name for name in self.methods if name in METHODS and METHODS[name].looks]
        if self.keep_head and (own := ", ".join([*lookers, *self.fine_tuning])):
            raise ValueError(f"keep_head does not suit {own}, which need their own")
        if self.detail_size and self.detail_size < self.image_size:
            raise ValueError("detail_size must be at least image_size")
        names = [method_name(entry) for entry in self.methods if entry not in METHODS]
        taken = {*METHODS, *(spec.label for spec in METHODS.values() if spec.after)}
        if len({*names, *taken}) < len(names) + len(taken):
            raise ValueError("each of your own methods needs a class name that no other has")
        if clashing := ", ".join(sorted({*names, *taken} & set(self.fine_tuning))):
            raise ValueError(f"fine_tuning: {clashing} is a method's name; choose another")
        self.check_needs({entry: METHODS[entry] for entry in self.methods if entry in METHODS})
        return self

    def check_needs(self, specs: Mapping[str, Spec]) -> None:
        for name, spec in specs.items():
            if spec.after and not (self.protocols and self.epochs.lats and self.epochs.baselines):
                raise ValueError(f"{name} needs protocols, epochs.lats and epochs.baselines")
            if spec.role == "candidate" and spec.after:
                raise ValueError(f"{name} cannot fine-tune a method after the backbone")
            if spec.role == "reference" and not (self.keep_head or self.epochs.probe):
                raise ValueError("the unreduced model's classifier needs epochs.probe")
            is_method = not spec.after and spec.role not in ("candidate", "reference")
            if is_method and not (self.keeps and (self.keep_head or self.epochs.probe)):
                raise ValueError(f"{name} needs keeps and epochs.probe")


class Params(Section):
    study: str
    paper: Annotated[list[str], AfterValidator(_distinct)] = []
    budget: Budget
    budgets: Annotated[list[Budget], *_A_SET, AfterValidator(sorted)]
    seeds: Annotated[list[Whole], *_A_SET]
    mirror: str | None
    allow_unofficial: bool
    store: Path
    compute: Compute
    features: Features
    train: Train
    lats: Lats
    priors: PriorSearch
    studies: dict[StudyName, Study]

    @property
    def runs_paper(self) -> bool:
        return self.study == PAPER and PAPER not in self.studies and bool(self.paper)

    @property
    def chosen(self) -> list[str]:
        """The studies that `study` stands for."""
        return self.paper if self.runs_paper else [self.study]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for key, names in {"study": self.chosen, "paper": self.paper}.items():
            if unknown := [name for name in names if name not in self.studies]:
                key = "paper" if self.runs_paper else key
                raise ValueError(f"{key}: {unknown[0]!r} is none of {', '.join(self.studies)}")
        for name in self.chosen:
            self._check(self.studies[name])
        return self

    def _check(self, study: Study) -> None:
        study.check_needs(study.specs)  # the files of other studies' methods need not be here
        if study.keep_head and all(spec.after for spec in study.specs.values()):
            raise ValueError("keep_head needs a method before or inside the backbone, such as tome")
        strict = "strict" in study.protocols or not all(s.after for s in study.specs.values())
        if not strict and (study.folds or study.external):
            raise ValueError("folds and external need the strict protocol")
        deployable = study.deployable
        if unknown := ", ".join(name for name in study.frontier or [] if name not in deployable):
            raise ValueError(f"frontier: {unknown} is none of {', '.join(deployable)}")
        has_heads = any(spec.after for spec in study.specs.values())
        if has_heads and study.claim_budget not in {*self.budgets, self.budget}:
            raise ValueError(f"claim_budget must be one of budgets, but is {study.claim_budget}")
        for name, spec in study.specs.items():
            if spec.priors and not any(suits(vars(p), spec.priors) for p in self.priors.candidates):
                raise ValueError(f"priors.candidates: none suits {name}")


def validate_params(raw: Mapping[str, Any]) -> Params:
    try:
        return Params.model_validate(raw)
    except ValidationError as error:
        lines = "".join(f"\n  {_describe(problem)}" for problem in error.errors())
        raise UserError(f"params.yaml or --config is not valid:{lines}") from None


def _describe(problem: Mapping[str, Any]) -> str:
    key = ".".join(str(part) for part in problem["loc"] if part not in _SHAPES)
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "extra_forbidden":
        known = [name for section in Section.__subclasses__() for name in section.model_fields]
        close = set(difflib.get_close_matches(problem["loc"][-1], known, 1)) - {problem["loc"][-1]}
        return f"{key}: unknown key" + (f"; did you mean {close.pop()}?" if close else "")
    if problem["type"] == "missing":
        return f"{key}: missing"
    found = "" if isinstance(problem["input"], dict) else f" (found {problem['input']!r})"
    return f"{key}: {message}{found}" if key else message
