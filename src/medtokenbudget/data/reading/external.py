"""A test set from elsewhere: its rows, and how its classes stand to the study's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pandas as pd

from medtokenbudget.data.decoding.greys import Scale
from medtokenbudget.data.manifest.targets import Targets
from medtokenbudget.data.reading.dataset import Dataset, read_dataset
from medtokenbudget.data.reading.problems import some
from medtokenbudget.data.reading.sources import Sources
from medtokenbudget.data.splitting.groups import comparable_ids
from medtokenbudget.errors import UserError


@dataclass(frozen=True)
class External(Sources):
    classes: Mapping[str, Sequence[str]] = field(default_factory=dict)  # its own, to the study's
    trained_on: ClassVar[bool] = False


def read_external(external: External, study: Dataset) -> tuple[Dataset, Targets]:
    """As `label_external`, for a set that must share no image, lesion or patient with the study."""
    classes = list(study.rows["label"].cat.categories)
    found, targets = label_external(external, classes, study.grey_scale)
    ours, theirs = (comparable_ids(s.rows).join(s.rows["checksum"]) for s in (study, found))
    shared = theirs.isin(ours.to_dict("list")) & (theirs != "")
    if listed := some(found.rows["image"][shared.any(axis=1)]):
        raise UserError(
            f"These images share a file, lesion, patient or series with the study, which leaks: "
            f"{listed}. List them under `leave_out_images`. If ids merely coincide, add a prefix."
        )
    return found, targets


def label_external(
    external: External, ours: list[str], grey_scale: Scale | None
) -> tuple[Dataset, Targets]:
    """Every image is a test image. `label` has the classes that it is scored in."""
    rows = (found := read_dataset(external, grey_scale=grey_scale)).rows
    names, scored_as = join_classes(list(rows["label"].cat.categories), ours, external.classes)
    classes = pd.Index(scored_as).unique()
    rows["label"] = pd.Categorical(rows["label"].astype(str).map(names), classes)
    labels, none = rows["label"].cat.codes.to_numpy(np.int64), np.zeros(len(rows), bool)
    every, joined = np.arange(len(rows)), classes.get_indexer(scored_as).astype(np.int64)
    return found, Targets(labels, none, none, every[:0], every[:0], every, joined)


def join_classes(
    theirs: list[str], ours: list[str], given: Mapping[str, Sequence[str]]
) -> tuple[dict[str, str], list[str]]:
    """The class that each of `theirs` is scored as, and the same for each of `ours`.

    Their classes that stand for the same of ours become one. Ours that they lack stay as they are.
    """
    if unknown := some(name for name in given if name not in theirs):
        raise UserError(f"`classes` names {unknown}, but its classes are {some(theirs, 40)}.")
    meaning = {name: frozenset(given.get(name, [name])) for name in theirs}
    if unknown := some(sorted(frozenset().union(*meaning.values()) - set(ours))):
        raise UserError(
            f"The study has no class {unknown}; it has {some(ours, 40)}. Say under `classes` "
            "(--class) which of these each stands for, or list it under `leave_out_classes`."
        )
    names = {name: " + ".join(n for n in theirs if meaning[n] == meaning[name]) for name in theirs}
    scored_as = []
    for own in ours:
        found = {names[name] for name in theirs if own in meaning[name]}
        if len(found) > 1:
            raise UserError(f"The study's {own} is part of both {some(sorted(found))}.")
        scored_as.append(found.pop() if found else f"{own} (study)" if own in theirs else own)
    return names, scored_as
