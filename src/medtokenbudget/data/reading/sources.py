"""Where a data set lies, and how the user wants it read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from medtokenbudget.data.files import Paths, as_paths
from medtokenbudget.data.reading.omissions import Reason


@dataclass(frozen=True)
class Columns:
    """Headers that the user names, in place of the usual ones."""

    image: str | None = None
    label: str | None = None
    group: str | None = None
    split: str | None = None


@dataclass(frozen=True)
class Sources:
    images: Paths | None = None
    labels: Path | None = None  # without one, an image's path names its class
    metadata: Path | None = None
    masks: Sequence[Path] = ()  # folders, zips, or text files that only list the masked images
    lesion_prefix: str | None = None  # keep only the images whose lesion_id starts with this
    columns: Columns = field(default_factory=Columns)
    sheet: str | None = None
    layout: str | None = None
    mask_layout: str | None = None
    mask_values: Sequence[int] = ()
    resplit: bool = False
    leave_out: Sequence[Reason] = ()
    leave_out_classes: Sequence[str] = ()
    leave_out_images: Sequence[str] = ()
    join_classes: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by the new name
    subgroups: Sequence[str] = ()  # further columns to read
    trained_on: ClassVar[bool] = True  # so every class must be large enough to split

    @property
    def paths(self) -> list[Path]:
        return [*as_paths(self.images), *filter(None, [self.labels, self.metadata]), *self.masks]

    @property
    def mask_files(self) -> list[Path]:
        """Where masks are read from. Without `masks`, a table may name some among the images."""
        given = as_paths(self.masks or self.images)
        return [path for path in given if not is_listing(path)]


def is_listing(source: Path) -> bool:
    """A text file that only names the masked images."""
    return source.suffix.lower() == ".txt"
