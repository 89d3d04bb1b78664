"""All that the rules, the measures and the report know of a method. No torch."""

from dataclasses import dataclass, field
from typing import Any, Literal

Stage = Literal["before", "inside", "after"]  # the backbone
Role = Literal[
    "reference",
    "baseline",
    "lats",
    "proposed",
    "variant",
    "control",
    "related",
    "ceiling",
    "own",
    "candidate",
]

# What provenance.json records of a method, and all that evaluation and the report read.
RECORDED: tuple[str, ...] = (
    "label",
    "stage",
    "role",
    "classifier",
    "rivals",
    "masks",
    "priors",
    "traced",
)
RECORDED += ("looks",)


@dataclass(frozen=True)
class Spec:
    label: str  # its name in tables and figures
    stage: Stage
    role: Role
    target: str = ""  # module:Class, or file.py:Class
    options: dict[str, Any] = field(default_factory=dict)  # the class's arguments
    classifier: str | None = None  # the method whose classifier it borrows, if it fits none
    rivals: tuple[str, ...] = ()  # those that it is compared with
    masks: Literal["shown", "all"] | None = None  # reads the training masks, or every image's
    labels: bool = False  # reads every image's class
    priors: tuple[str, ...] = ()  # the weights that it may use; their values join its options
    looks: int = 0  # how many passes it makes, if it runs the backbone itself; the second is a crop
    curriculum: bool = True  # false: trained at the curriculum's first budget throughout
    traced: bool = True  # false: its trace leaves out many tokens, so shares of tokens mislead
    exported: bool = True  # false: it has no answer for a new image
    accelerate: tuple[str, ...] | None = None  # if offered by name: the arguments beside `keep`
    about: str = ""  # a sentence for the report

    @property
    def after(self) -> bool:
        return self.stage == "after"

    @property
    def is_lats(self) -> bool:
        return self.after and self.role in ("lats", "variant")

    @property
    def has_scorer(self) -> bool:
        """Whether it learns from masks before any classifier is fitted."""
        return bool(self.masks) and not self.after

    @property
    def learns_pooling(self) -> bool:
        """Whether its classifier may learn from the labels which tokens to pool."""
        return bool(self.looks) and not self.masks

    @property
    def record(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in RECORDED}
