"""Finding, before any costly work, the files that would fail later or be misread in silence."""

import os
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from medtokenbudget.data.files import ImageFiles, Paths, as_paths
from medtokenbudget.data.limits import MAX_IMAGE_BYTES, refuse_oversized
from medtokenbudget.data.looks import Look, look, patient_of
from medtokenbudget.data.omissions import Reason
from medtokenbudget.data.problems import Problems, some, warn
from medtokenbudget.data.unreadable import NO_IMAGE
from medtokenbudget.errors import UserError
from medtokenbudget.progress import track

ASPECT_TOLERANCE = 0.05
_UNREAD = (
    *(".heic", ".heif", ".nii", ".nii.gz", ".nrrd", ".mha", ".mhd", ".svs", ".ndpi", ".mrxs"),
    *(".npy", ".npz", ".mat", ".h5", ".mp4", ".avi", ".zip", ".tar", ".tar.gz", ".rar", ".7z"),
)
_OTHER_TYPE = "are of a type that is not read, and must be saved as JPEG or PNG"
_WARNINGS = {
    "several_pages": "only the first page of these files is read",
    "dark": "images are very dark, as when a 16-bit file uses only its low bits",
    "flat": "images have almost no contrast",
    "narrow": "16-bit images use little of their range, as CT with an offset does, so each is "
    "stretched from its darkest to its brightest value",
    "burnt_in": "DICOM headers say that these have identifying text in their pixels, which "
    "pictures of them will show",
}


class Survey:
    """The image files of some sources. Each is read through at most once."""

    def __init__(self, files: ImageFiles, names: list[str], masks: bool = False) -> None:
        refuse_undecodable(names)
        self.files, self.names, self._masks = files, names, masks
        self._looks: dict[str, Look] = {}

    @classmethod
    def of(cls, sources: Paths, masks: bool = False) -> "Survey":
        for source in as_paths(sources):
            _refuse_linked_folders(source)
            refuse_oversized(source, each=MAX_IMAGE_BYTES)
        files = ImageFiles(sources)
        is_image = {name: files.is_image(name) for name in files.listing()}
        unread = [n for n, read in is_image.items() if not read and n.lower().endswith(_UNREAD)]
        warn(f"files in {files} are of a type that is not read", unread)
        return cls(files, [name for name, read in is_image.items() if read], masks)

    def looks(self, names: Iterable[str]) -> dict[str, Look]:
        names = list(names)
        new = [name for name in dict.fromkeys(names) if name not in self._looks]
        for name in track(new, "masks" if self._masks else "images"):
            found = look(self.files, name, self._masks)
            unread = found.fault and name.lower().endswith(_UNREAD)
            self._looks[name] = found._replace(fault=_OTHER_TYPE) if unread else found
        return {name: self._looks[name] for name in names}

    def pictures(self, names: Iterable[str]) -> list[str]:
        """Without the DICOM files that hold a report, an outline or the like."""
        looks = self.looks(names)
        others = [name for name, found in looks.items() if found.fault == NO_IMAGE]
        warn(f"files {NO_IMAGE}, and are passed over", others)
        return [name for name, found in looks.items() if found.fault != NO_IMAGE]

    def patient_in(self, names: Iterable[str]) -> str:
        """The id in the headers of the DICOM files among them, if those agree."""
        ids = {patient_of(self.files, name) for name in names} - {""}
        return ids.pop() if len(ids) == 1 else ""

    def table(self, names: pd.Series) -> pd.DataFrame:
        """A `Look` for each of `names`, with its index. An empty name has an empty look."""
        looks = self.looks(filter(None, names))
        return pd.DataFrame([looks.get(name, Look()) for name in names], names.index, Look._fields)

    def check(
        self, names: pd.Series, problems: Problems, reason: Reason | None = None
    ) -> pd.DataFrame:
        """Their `table`, once its problems are noted. `reason` would excuse unreadable files."""
        found = self.table(names)
        for fault in filter(None, found["fault"].unique()):
            problems.error(f"Files in {self.files} {fault}", names[found["fault"] == fault], reason)
        for flag, problem in _WARNINGS.items():
            warn(problem, names[found[flag].astype(bool)])
        shallow = names[found["depth"].between(1, found["depth"].max() - 1)]
        problem = (
            "16-bit images use fewer bits than the others, and are brightened to the full range"
        )
        warn(problem, [] if self._masks else shallow)
        return found


def refuse_undecodable(names: Iterable[str | Path]) -> None:
    """Which letters their bytes stand for cannot be told."""
    shown = {str(name): os.fsencode(name).decode(errors="backslashreplace") for name in names}
    if listed := some(escaped for name, escaped in shown.items() if escaped != name):
        raise UserError(f"These names are not UTF-8, so rename them, as `convmv` can: {listed}.")


def _refuse_linked_folders(source: Path) -> None:
    for parent, folders, _ in os.walk(source):
        for folder in (Path(parent, name) for name in folders):
            if folder.is_symlink():
                raise UserError(
                    f"{folder} links to a folder, which is not read. Link its files instead, or "
                    "give each folder with --images or --masks."
                )


def check_masks(
    masks: pd.DataFrame, images: pd.DataFrame | None, names: pd.Series, problems: Problems
) -> pd.Series:
    """The EXIF orientation that aligns each mask. `masks` and `images` are looks, row by row."""
    for flag, problem in {
        "empty": "masks are empty, or their lesion is too dark to read",
        "several_labels": "masks have over two colours, and only the brightest count as lesion",
        "white_corners": "masks are bright in every corner, as if inverted",
    }.items():
        warn(problem, names[masks[flag].astype(bool)])
    if images is None:
        return pd.Series(1, masks.index)
    copies = masks["checksum"] == images["checksum"]
    problems.error("Masks are copies of their images", names[copies])
    other_shape = (masks["aspect"] / images["aspect"] - 1).abs() > ASPECT_TOLERANCE
    fits_turned = (masks["aspect"] * images["aspect"] - 1).abs() <= ASPECT_TOLERANCE
    sideways = other_shape & fits_turned
    # Some tools draw on the pixels as stored. Only a quarter turn shows in the mask's shape.
    untagged = (masks["orientation"] == 1) & (images["orientation"] > 1)
    quarter_turn = images["orientation"] > 4
    as_stored = untagged & quarter_turn & sideways
    unexplained = names[sideways & ~as_stored]
    problems.error("Masks lie sideways to their images, as a viewer shows those", unexplained)
    warn(
        "images are turned by an EXIF tag that their masks lack; these are taken to match the "
        "images as a viewer shows them",
        names[untagged & (fits_turned | other_shape | ~quarter_turn) & ~sideways],
    )
    stretched = names[other_shape & ~sideways]
    warn("masks have another shape than their images, and are stretched", stretched)
    return images["orientation"].where(as_stored, 1).astype(int)
