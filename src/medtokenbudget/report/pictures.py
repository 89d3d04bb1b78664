"""A study's images, masks and predictions, for the outputs that show them. N patches."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from medtokenbudget.data.images import to_pixels
from medtokenbudget.data.manifest.pictures import StudyImages
from medtokenbudget.data.manifest.targets import lesion_file, load_folds
from medtokenbudget.evaluation.predictions import Prediction, Run
from medtokenbudget.report.results import Results
from medtokenbudget.spreadsheets import read_csv


class Pictures:
    """Of one protocol's reported images, by their position among them."""

    def __init__(
        self, results: Results, manifest: Path, masks: Path | None, runs: list[Run]
    ) -> None:
        self.results, self._images = results, StudyImages(manifest)
        self._runs = [run for run in runs if run.protocol == results.protocol]
        folds = load_folds(manifest, results.protocol)
        reported = np.concatenate([fold.reported for fold in folds])
        # A name may be in the pixels of these. They are shown only for lack of others, and blank.
        burnt_in = np.isin(reported, self._images.burnt_in)
        self._blank = burnt_in.all()
        self._shown = np.flatnonzero(self._blank | ~burnt_in)
        self._reported = reported = reported[self._shown]
        self._rows = read_csv(manifest / f"{results.protocol}.csv")["row"].to_numpy()[reported]
        self.labels = np.array(results.class_names)[folds[0].labels[reported]]
        self._has_mask = folds[0].has_mask[reported]
        shape = len(reported), results.lesions["patches"].iloc[0]
        self.lesions = np.zeros(shape, bool)  # empty without a mask
        if masks:
            lesions = np.load(lesion_file(masks, results.protocol))
            self.lesions = lesions[0, reported] & self._has_mask[:, None]

    def predictions(self, after: bool) -> dict[str, dict[float, Prediction]]:
        """The first seed's, by method and budget: after the backbone, or the main others."""
        specs, plain = self.results.specs, ("reference", "variant", "control")
        runs = (run for run in self._runs if specs[run.name].after == after)
        runs = (run for run in runs if run.name not in self.results.candidates)  # of other keeps
        return {
            run.name: {budget: self._first_seed(found) for budget, found in run.read().items()}
            for run in runs
            if after or specs[run.name].role not in plain or not specs[run.name].traced
        }

    def answer(self, prediction: Prediction, index: int) -> str:
        """The predicted class, if the method has one."""
        found = prediction.probabilities
        return "" if found is None else self.results.class_names[found[0, index].argmax()]

    def name(self, index: int) -> str:
        """Not its file's, which often holds a patient's id."""
        return f"row {self._rows[index]} in the manifest"

    def pixels(self, index: int) -> NDArray[np.uint8]:
        size = self.results.provenance["study"]["image_size"]
        if self._blank:
            return np.full((size, size, 3), 200, np.uint8)
        return to_pixels(self._images.open(self._reported[index]), size)

    def lesion(self, index: int) -> NDArray[np.bool_] | None:
        """[N], if the image has a mask."""
        return self.lesions[index] if self._has_mask[index] else None

    def _first_seed(self, found: Prediction) -> Prediction:
        arrays = {name: a for name, a in vars(found).items() if a is not None and a.ndim > 1}
        return Prediction(**{name: array[:1, self._shown] for name, array in arrays.items()})
