"""Matching the outputs of a checkpoint's own head to a study's classes, by name. No torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from medtokenbudget.errors import UserError


@dataclass(frozen=True)
class OwnHead:
    outputs: int
    names: list[str] | None  # as the checkpoint gives them

    @classmethod
    def of(cls, outputs: int, labels: Mapping[Any, Any] | Sequence[Any] | None) -> "OwnHead":
        """`labels` is timm's `label_names`: in order, or by number."""
        if isinstance(labels, Mapping):
            labels = [labels.get(str(number)) for number in range(outputs)]
        complete = labels and len(labels) == outputs and None not in labels
        return cls(outputs, [*map(str, labels)] if labels and complete else None)

    def classes(self, given: list[str] | None) -> list[str]:
        """In the outputs' order. A single output is the log-odds of the second of two classes."""
        if not self.outputs:
            raise UserError("keep_head is set, but the backbone was loaded without a head.")
        names, count = given or self.names, max(2, self.outputs)
        if not names or not len(names) == len(set(names)) == count:
            raise UserError(
                f"With keep_head, head_classes must name the head's {count} classes, each once, in "
                "the order of its outputs. For a single output, name the negative class first."
            )
        own = self.names or []
        if len(own) == count and any(n in own and own[at] != n for at, n in enumerate(names)):
            raise UserError(f"head_classes contradicts the checkpoint's order: {_listed(own)}.")
        return names

    def output_of(self, classes: list[str], given: list[str] | None) -> list[int | None]:
        """For each of the study's `classes`. None stands for a logit of zero."""
        names = self.classes(given)
        if set(names) != set(classes):
            head, data = (sorted({*a} - {*b}) for a, b in ((names, classes), (classes, names)))
            raise UserError(
                f"The head's classes are not the study's. Only the head has: {_listed(head)}. Only "
                f"the data has: {_listed(data)}. If they are spelled differently, give the data's "
                "names as head_classes, in the order of the head's outputs."
            )
        outputs: Sequence[int | None] = [None, 0] if self.outputs == 1 else range(self.outputs)
        return [outputs[names.index(name)] for name in classes]


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - 10} more" if len(names) > 10 else ""
    return (", ".join(map(repr, names[:10])) or "none") + more
