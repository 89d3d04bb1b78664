"""The classes of a finished study's images, from label files that the user supplies."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from medtokenbudget.data.files import file_checksum
from medtokenbudget.data.manifest.parts import EXTERNAL
from medtokenbudget.data.official.brain_mri import read_slices
from medtokenbudget.data.official.catalogue import OFFICIAL, packed_parts
from medtokenbudget.data.official.medmnist import read_npz_labels
from medtokenbudget.data.reading.external import join_classes
from medtokenbudget.data.reading.pairing import joined_classes, labelled_rows
from medtokenbudget.data.reading.problems import collecting
from medtokenbudget.data.reading.sources import Columns, Sources
from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.classification import Labels

_SYNTHETIC: dict[str, Any] = {"labels": "labels.csv", "columns": {}, "leave_out": []}
_SYNTHETIC |= {"sheet": None, "resplit": False, "join_classes": {}}


class LabelFiles:
    """Those of `files` that the run read too, which their checksums tell."""

    def __init__(self, record: Mapping[str, Any], files: Sequence[Path]) -> None:
        if others := ", ".join(str(file) for file in files if not file.is_file()):
            raise UserError(f"--labels takes a table, an npz or a zip. This is no file: {others}.")
        given = {file_checksum(file): file for file in files}
        self._files = {name: given[key] for name, key in record["inputs"].items() if key in given}
        self._record = record

    def missing(self, protocol: str) -> list[str]:
        """The names of the files that hold this set's labels, and were not given."""
        return [name for name in self._needed(protocol) if name not in self._files]

    def classes(self, protocol: str) -> list[str]:
        return self._record["external"].get(protocol, self._record)["classes"]

    def labels(self, protocol: str, rows: Labels) -> Labels:
        """Of the label file's `rows`, as positions in `classes`."""
        labels = self._read(protocol).astype("category").loc[rows].cat.remove_unused_categories()
        if protocol.startswith(EXTERNAL):
            meanings = self._sources(protocol)["classes"]
            joined, _ = join_classes([*labels.cat.categories], self._record["classes"], meanings)
            labels = labels.astype(str).map(joined)
        return pd.Index(self.classes(protocol)).get_indexer(labels).astype(np.int64)

    def _sources(self, protocol: str) -> dict[str, Any]:
        study = self._record["study"]
        if protocol.startswith(EXTERNAL):
            return study["external"][protocol.removeprefix(EXTERNAL)]
        return study["sources"] or _SYNTHETIC

    def _needed(self, protocol: str) -> list[str]:
        sources = self._sources(protocol)
        return _names(sources["labels"] or sources["images"])

    def _read(self, protocol: str) -> pd.Series:
        """By row."""
        sources, names = self._sources(protocol), self._needed(protocol)
        files = [self._files[name] for name in names]
        if packed_parts(names):
            slices = "masks" in packed_parts(names)
            labels = (
                [s.label for s in read_slices(files)]
                if slices
                else read_npz_labels(files[0])["label"]
            )
            return joined_classes(pd.Series(labels, dtype="category"), sources["join_classes"])
        options = {key: sources[key] for key in ("sheet", "resplit", "leave_out", "join_classes")}
        options["subgroups"] = self._record["study"]["subgroups"]
        if sources["labels"]:
            given = Sources(labels=files[0], columns=Columns(**sources["columns"]), **options)
        else:
            masks = [self._files[name] for name in _names(sources["masks"]) if name in names]
            options |= {key: sources[key] for key in ("layout", "mask_layout")}
            given = Sources(files, masks=masks, **options)
        with collecting(given.leave_out) as problems:
            return labelled_rows(given, problems)[0]["label"]


def _names(sources: str | list[str]) -> list[str]:
    """As provenance.json has them under `inputs`."""
    listed = [sources] if isinstance(sources, str) else sources
    return [source.removeprefix(OFFICIAL) for source in listed]
