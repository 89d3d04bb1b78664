"""What a study ran, on which data, and how its methods rank."""

import pandas as pd

from medtokenbudget.data.manifest.parts import EXTERNAL
from medtokenbudget.evaluation.claims import NOT_JUDGED
from medtokenbudget.methods.registry import METHODS, method_name
from medtokenbudget.report.reproduction import Report
from medtokenbudget.report.table import (
    Column,
    Section,
    Table,
    count,
    counted,
    number,
    with_interval,
)
from medtokenbudget.report.tables.columns import by_method, mean

_NO_SAVING = " All these methods act after the backbone has run, so none saves time."
_LEAK = "One lesion or patient may have images in two splits, which would flatter the scores."


class Summary:
    def __init__(self, report: Report) -> None:
        self.report, self.results = report, report.main
        self.ranking = self.results.ranking()
        specs = {name: own for results in report.protocols for name, own in results.specs.items()}
        if report.frontier is not None:  # which may have models of its own
            specs |= {name: report.provenance["methods"][name] for name in report.frontier["model"]}
        self.methods = {name: spec.about or self._own(name) for name, spec in specs.items()}
        self.table = self._table()
        # Test images choose nothing, so a study that can recommend a model names no other.
        self.best = "" if report.recommendation else self._best()
        about = [self.best, self._about_the_best()] if self.best else []
        self.paragraphs = [*filter(None, [*about, self._verdicts()])]

    def sections(self) -> list[Section]:
        """Of the data, and of the recommended model."""
        found = self.report.recommendation
        data = Section(
            "The data", f"{self._ran()} {self._leakage()}", [self._counts()], "counts.csv"
        )
        return [data, *(found.sections() if found else [])]

    def _counts(self) -> Table:
        results = self.results
        headings = {"train": "Training", "train_masked": "With a mask", "val": "Validation"}
        headings |= {"reported": "Test"} if results.split == "test" else {}
        counts = results.counts.set_index("class").filter(headings).loc[:, lambda t: t.any()]
        groups = counts, counts.sum().to_frame("All").T
        rows = [[[name, *map(count, row)] for name, row in part.iterrows()] for part in groups]
        caption = "Images by class."
        if results.provenance["study"]["folds"]:
            caption += " Training and validation are of the first fold."
        return Table(caption, ["Class", *map(headings.__getitem__, counts)], rows, 1, results.scope)

    def _ran(self) -> str:
        results, record = self.results, self.report.provenance
        trained, reported = results.counts[["train", "reported"]].sum()
        text = (
            f"This study compares {counted(len(results.specs), 'method')} on "
            f"{count(record['images'])} images of {len(record['classes'])} classes. The backbone "
            f"is {record['study']['backbone']}. "
        )
        if folds := results.protocol == "strict" and record["study"]["folds"]:
            text += f"All {count(reported)} images are tested once, in {folds} folds. "
        elif results.split == "test":
            text += f"The models learn from {count(trained)} images, and are tested on "
            text += f"{count(reported)} others. The rest are for validation. "
        else:
            text += f"The models learn from {count(trained)} images. They are scored on "
            text += f"{count(reported)} validation images, which also chose their checkpoints. "
        text += f"Each model is trained with {counted(len(results.seeds), 'seed')}."
        return text + _NO_SAVING * (self.report.within is None)

    def _best(self) -> str:
        if self.ranking.empty:
            return ""
        name, best = self.results.label(self.ranking.index[0]), self.ranking.iloc[0]
        score = with_interval(best, sign="-")
        return f"{name} has the highest macro F1 on the reported images: {score}."

    def _about_the_best(self) -> str:
        if self.ranking.empty:
            return ""
        results, name, parts = self.results, self.ranking.index[0], []
        if results.unreduced and results.unreduced != name:
            unreduced = with_interval(results.score(results.unreduced), sign="-")
            parts.append(f"The unreduced model has {unreduced}.")
        if len(self.ranking) > 1:
            parts += [self._lead(), "The best of several scores tends to be too high."]
        for external in self.report.external:
            where, score = external.protocol.removeprefix(EXTERNAL), external.score(name)
            score_text = with_interval(score, sign="-")
            parts.append(f"On the external set {where}, {results.label(name)} has {score_text}.")
            if external.counts["reported"].astype(bool).sum() != len(results.class_names):
                parts.append("That set has other classes, so the two scores cannot be compared.")
        return " ".join(filter(None, [f"{results.label(name)}: {self.methods[name]}", *parts]))

    def _lead(self) -> str:
        """Over the next method. A paired difference is sharper than the winner's own interval."""
        results, (first, second) = self.results, self.ranking.index[:2]
        for method, against in (first, second), (second, first):
            gap = results.contrast(method, against, results.headline(method), "macro_f1")
            if pd.notna(gap["low"]):
                pair = f"{self.report.pair(gap)} is {with_interval(gap)}"
                return f"{results.label(second)} comes next. On the same images, {pair}."
        close = (self.ranking["mean"].iloc[1:] >= self.ranking["low"].iloc[0]).sum()
        return f"Its interval also covers {counted(close, 'other method')}." if close else ""

    def _leakage(self) -> str:
        """No more than the run checked."""
        if self.results.protocol != "strict":
            return "The split is by image, so a lesion or patient can be on both sides."
        if not (check := self.report.provenance.get("leakage_check")):
            return f"This run did not record a check of its splits. {_LEAK}"
        if check["ids"] == check["images"]:
            return "Every image has a lesion or patient id, and no such id is in two splits."
        joined = ["identical files"]
        if check["ids"]:
            ids = f"{count(check['ids'])} of {count(check['images'])} have one"
            joined.append(f"images that share a lesion or patient id ({ids})")
        if check["names"]:
            joined.append(
                f"{count(check['names'])} images whose names show that they belong together"
            )
        return f"The splits were checked only for {' and for '.join(joined)}. {_LEAK}"

    def _verdicts(self) -> str:
        claims: dict[str, list[str]] = {}
        for found in self.report.verdicts:
            claims.setdefault(found["verdict"], []).append(found["claim"])
        if not claims.keys() - {NOT_JUDGED}:
            return ""
        listed = (f"{verdict.capitalize()}: {'; '.join(own)}." for verdict, own in claims.items())
        return " ".join(["The study also tests claims.", *listed])

    def _own(self, name: str) -> str:
        """In place of a description, for a candidate or a user's method."""
        if not (given := self.report.provenance["study"]["fine_tuning"].get(name)):
            return f"Your own method, {self.report.provenance['methods'][name].stage} the backbone."
        method = method_name(given["method"])
        label = METHODS[method].label if method in METHODS else method
        trained = f"fine-tuned for {count(given['steps'])} steps" if given["steps"] else "frozen"
        blocks = counted(given["blocks"], "block") if given["blocks"] else "all blocks"
        parts = [given["backbone"] or f"{label} at keep {given['keep']:g}, on {blocks}"]
        if given["backbone"] and (given["blocks"] or given["keep"] < 1):
            parts.append(f"with {label} at keep {given['keep']:g}, on {blocks}")
        if given["image_size"]:
            parts.append(f"at {given['image_size']} pixels")
        if given["masks"]:
            parts.append("with pooling taught by masks")
        return f"{', '.join(parts)}, {trained}."

    def _table(self) -> Table:
        results = self.results

        def gflops(method: str, budget: float) -> str:
            row = (results.unreduced, 1.0) if results.specs[method].after else (method, budget)
            return number(results.over_seeds(*row)["gflops"], 2)

        def score(method: str, _: float) -> str:
            return with_interval(self.ranking.loc[method], sign="-")

        columns: list[Column] = [("Macro F1", score), mean(results, "accuracy")]
        columns += [("GFLOPs", gflops)] if self.report.within else []
        rows = [(method, results.headline(method)) for method in self.ranking.index]
        caption = "The methods by macro F1, in %."
        caption += " Brackets hold 95% intervals." * (not results.intervals.empty)
        if any(spec.role == "ceiling" for spec in results.specs.values()):
            caption += " Those that read the image's mask or label are not ranked."
        return results.sourced([by_method(results, caption, columns, [rows], "Budget")])[0]
