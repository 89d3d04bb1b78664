"""Finding, before any costly work, the files that would fail later or be misread in silence."""

import os
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from medtokenbudget.data.decoding.unreadable import NO_IMAGE
from medtokenbudget.data.files import ImageFiles, Paths, as_paths
from medtokenbudget.data.limits import refuse_oversized
from medtokenbudget.data.reading.inspections import Inspection, inspect
from medtokenbudget.data.reading.omissions import Reason
from medtokenbudget.data.reading.problems import Problems, some, warn
from medtokenbudget.errors import UserError
from medtokenbudget.progress import track

_DOCUMENTS = (".txt", ".md", ".pdf", ".csv", ".tsv", ".xlsx", ".json", ".xml", ".yaml")


class Survey:
    """The files of some sources: the `names` of the images, and why others are `set_aside`."""

    def __init__(self, sources: Paths | None, masks: bool = False, only: str = "") -> None:
        """With `only`, that one file is all that is read."""
        self.files, self._masks = ImageFiles(sources), masks
        for source in as_paths(sources):
            refuse_oversized(source)
        self.names = [only] if only else self.files.listing()
        refuse_undecodable(self.names)
        self.aside: dict[str, str] = {}
        self._inspected: dict[str, Inspection] = {}
        self.set_aside([n for n in self.names if not (only or self.files.is_image(n))], "no image")
        others = (name for name in self.aside if not name.lower().endswith(_DOCUMENTS))
        warn(f"files in {self.files} are of no type of image, and are not read", others)

    def set_aside(self, names: Iterable[str], reason: str) -> None:
        self.aside = dict.fromkeys(names, reason) | self.aside
        self.names = [name for name in self.names if name not in self.aside]

    def set_reports_aside(self) -> None:
        """DICOM files may hold a report, an outline or the like."""
        faults = self.inspect(pd.Series(self.names, self.names))["fault"]
        self.set_aside(faults.index[faults == NO_IMAGE], "no image")

    def inspect(self, names: pd.Series) -> pd.DataFrame:
        """An `Inspection` for each, with its index. An empty name has an empty one."""
        new = [name for name in dict.fromkeys(names) if name and name not in self._inspected]
        for name in track(new, "masks" if self._masks else "images"):
            self._inspected[name] = inspect(self.files, name, self._masks)
        found = [self._inspected.get(name, Inspection()) for name in names]
        return pd.DataFrame(found, names.index, Inspection._fields).astype({"drawn": bool})

    def check(
        self, names: pd.Series, problems: Problems, reason: Reason | None = None
    ) -> pd.DataFrame:
        """The same, with their problems noted. `reason` would excuse unreadable files."""
        found = self.inspect(names)
        for fault in filter(None, found["fault"].unique()):
            problems.error(f"Files in {self.files} {fault}", names[found["fault"] == fault], reason)
        for doubt in filter(None, found["doubt"].unique()):
            warn(doubt, names[found["doubt"] == doubt])
        return found


def refuse_undecodable(names: Iterable[str | Path]) -> None:
    """Which letters their bytes stand for cannot be told."""
    shown = {str(name): os.fsencode(name).decode(errors="backslashreplace") for name in names}
    if listed := some(escaped for name, escaped in shown.items() if escaped != name):
        raise UserError(f"These names are not UTF-8, so rename them, as `convmv` can: {listed}.")
