"""Joining masks to their images: by a table's column, or else by name."""

import re
from pathlib import Path

import pandas as pd

from medtokenbudget.data.reading.cells import read_text
from medtokenbudget.data.reading.layouts import fitting
from medtokenbudget.data.reading.mask_checks import checked
from medtokenbudget.data.reading.mask_names import NAMED_AS_MASK, kind_of, owners
from medtokenbudget.data.reading.names import Index, folder_of, stem_of
from medtokenbudget.data.reading.problems import Problems, some, together, warn
from medtokenbudget.data.reading.sources import Sources, is_listing
from medtokenbudget.data.reading.survey import Survey
from medtokenbudget.errors import UserError


class Masks(Survey):
    def __init__(
        self, sources: Sources, table: pd.DataFrame, images: Survey, problems: Problems
    ) -> None:
        """Those that the user has named, and that lie among the `images`, are set aside there."""
        if sources.mask_layout and not sources.masks:
            raise UserError("A mask layout describes the paths of masks, so give --masks too.")
        self.by_column = "mask" in table and bool(sources.mask_files)
        super().__init__(sources.mask_files if sources.masks or self.by_column else [], masks=True)
        self.sources, self._images, self._problems = sources, images, problems
        self._mask_of: dict[str, list[int]] = {}  # its rows
        if self.by_column:
            self._read_column(table)
        named = set(self._mask_of)
        if len(fits := self._fitting(self.names)) < len(self.names):
            named.update(fits)
        roots = tuple(part.place for part in images.files.parts.values())
        places = {part.place for part in self.files.parts.values()} - set(roots)
        within_images = tuple(place for place in places if place.startswith(roots))
        shared = self.among_images()
        named.update(m for m in shared.values() if self.files.place(m).startswith(within_images))
        images.set_aside((name for name in shared if shared[name] in named), "mask")

    def among_images(self) -> dict[str, str]:
        """The files that may be either: for its name as an image, its name as a mask."""
        by_place = {self.files.place(name): name for name in self.names}
        places = {name: self._images.files.place(name) for name in self._images.names}
        return {name: by_place[place] for name, place in places.items() if place in by_place}

    def joined(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Adds `masks`, with the name, checksum and orientation of each, and `mask`, the names."""
        for source in [] if self.by_column else self.sources.masks:
            self._match(source, rows)
        listed = [(row, mask) for mask, found in self._mask_of.items() for row in found]
        pairs = pd.DataFrame(listed, columns=["row", "mask"]).join(rows["file"], on="row")
        pairs = pairs[pairs["row"].isin(rows.index[rows["left_out"] == ""])]
        names: dict[int, list[str]] = {}
        for row, mask, _ in pairs.itertuples(index=False):
            names.setdefault(row, []).append(mask)
        pairs = pairs[pairs["mask"].isin(self.names)]  # a listing's are not there to be read
        pairs = checked(pairs, self._images, self, self.sources.mask_values, self._problems)
        if not self.by_column:
            self._check_kinds(pairs)
        masks: dict[int, list[list[object]]] = {}
        for row, *mask in pairs.drop(columns="file").itertuples(index=False):
            masks.setdefault(row, []).append(mask)
        joined = ["|".join(names.get(row, [])) for row in rows.index]
        return rows.assign(mask=joined, masks=pd.Series(masks, rows.index, object))

    def _read_column(self, table: pd.DataFrame) -> None:
        """A cell has one path, or several that are parted by a bar."""
        paths = table["mask"].str.split("|").explode().str.strip().loc[lambda path: path != ""]
        found = pd.Series(Index(self.names).find_all(paths), paths.index, object)
        numbers, path = table["table_row"][found.index], self.sources.labels or Path()
        problem = f"a mask that is not in {self.files}; give its folder with --masks"
        self._problems.in_rows(path, numbers[found.map(len) == 0], problem)
        problem = "a mask's name fits several files; put its folder before it"
        self._problems.in_rows(path, numbers[found.map(len) > 1], problem)
        for row, (mask,) in found[found.map(len) == 1].items():
            self._mask_of.setdefault(mask, []).append(row)

    def _match(self, source: Path, rows: pd.DataFrame) -> None:
        """By name, for the rows that no earlier source has supplied."""
        names = rows["file"].where(rows["file"] != "", rows["image"])[rows["left_out"] != "copy"]
        row_of = dict(zip(names, names.index, strict=True))
        # These take part, so that an image of the same name does not get their masks.
        others = [name for name, why in self._images.aside.items() if why in ("layout", "unlisted")]
        held = [name for name in self.names if self.files.find(name)[0].path == source]
        named = self._fitting(held := read_text(source).split() if is_listing(source) else held)
        self.set_aside(set(held) - set(named), "mask layout")
        others = [name for name in others if not NAMED_AS_MASK.search(name)]
        root = f"{source.resolve().with_suffix('')}/"
        if not (found := owners({*named.values()}, [*row_of, *others], root)):
            raise UserError(
                f"No mask in {source} is named after its image, and fits any mask layout. It has "
                f"{some(held[:3]) or 'none'}, and the images are {some(names[:3])}. Give a "
                "--mask-layout with {image} for that name, or a column `mask` in --labels."
            )
        fits = {m: [row_of[i] for i in found.get(n, []) if i in row_of] for m, n in named.items()}
        problem = f"Masks in {source} fit several images, so put them in folders like the images'"
        self._problems.error(problem, [mask for mask in fits if len(fits[mask]) > 1])
        warn(f"masks in {source} belong to no labelled image", [m for m in fits if not fits[m]])
        supplied = set().union(*self._mask_of.values())
        fits = {m: fit for m, fit in fits.items() if len(fit) == 1 and fit[0] not in supplied}
        doubtful = [mask for mask in fits if len(found[named[mask]]) > 1]
        warn(f"masks in {source} fit an unlabelled image too, and go to the labelled one", doubtful)
        self._mask_of |= fits

    def _fitting(self, names: list[str], layout: str = "") -> dict[str, str]:
        """Each with the name that it is matched by: its own, or what `{image}` stands for."""
        found = fitting(layout or self.sources.mask_layout or "*", names, {"{image}": "image"})
        return {m: f"{folder_of(m)}{part['image']}.png" if part else m for m, part in found.items()}

    def _check_kinds(self, pairs: pd.DataFrame) -> None:
        """Two lesions of an image may be joined, but not its lung and its infection."""
        several = pairs[pairs["row"].duplicated(keep=False)]
        kinds = several["mask"].map(kind_of).groupby(several["row"]).transform("nunique")
        if (unlike := several[kinds > 1]).empty:
            further = several["mask"][several["row"].duplicated()]
            warn("these are further masks of one image, and are joined with its first", further)
            return
        first = unlike[unlike["row"] == unlike["row"].iloc[0]]
        rivals, stem, reach = first["mask"].tolist(), stem_of(first["file"].iloc[0]), {}
        for mask in rivals:  # the shortest pattern that fits it alone
            parts = re.sub(r"[\d*]+", "*", mask.replace(stem, "*")).split("/")
            layouts = ("/".join(parts[-depth:]) for depth in range(1, len(parts) + 1))
            if layout := next((p for p in layouts if [*self._fitting(rivals, p)] == [mask]), ""):
                fits = pairs["mask"].isin([*self._fitting(self.names, layout)])
                reach[layout] = pairs["row"][fits].nunique()
        tried = (
            f"'{p}' fits {reach[p]:,} images. " for p in sorted(reach, key=lambda p: -reach[p])
        )
        self._problems.add(
            f"Images have masks of different kinds, such as {together(rivals)}. Choose one with "
            f"--mask-layout: {''.join(tried)}Or list them in a column `mask` of --labels."
        )
