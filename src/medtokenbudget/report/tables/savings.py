"""The report's sections on the methods that save the backbone's work."""

from functools import partial

from medtokenbudget.evaluation.measures import MEASURES
from medtokenbudget.report.results import Results
from medtokenbudget.report.table import MINUS, Column, Section, Table, number, with_interval
from medtokenbudget.report.tables.columns import SCORES, by_keep, by_method, mean

_FILES = "metrics.csv, contrasts.csv and speed.csv"
_PICTURE = "retention", "precision"
_OWN_HEAD = "They are scored by the checkpoint's own head. No classifier was fitted for them."
_SHARED = (
    "They share one linear classifier that was fitted on the unreduced model. A method that "
    "changes the features much, as strong downscaling does, can then score below chance."
)
_REFITTED = (
    "Each of these methods has a linear classifier that is fitted as the unreduced model's is, on "
    "its own features."
)
_CANDIDATES = (
    "Each of these is fine-tuned anew for every seed. One with no steps stays frozen, and has a "
    "linear classifier that is fitted as the unreduced model's is."
)


def saving_sections(results: Results) -> list[Section]:
    sections, fitted = [], _OWN_HEAD if results.own_head else _REFITTED
    if results.merging:
        text = "Routing after the backbone saves none of the backbone's work. These methods do. "
        text += _SHARED if results.shares_classifier and not results.own_head else fitted
        caption = "The cost of cutting tokens, in points, with 95% intervals."
        table = _against_unreduced(results, results.merging, caption, "spread")
        sections.append(Section("Inside the backbone", text, results.sourced([table]), _FILES))
    if results.refitted:
        caption = (
            "Means over seeds in %, and differences with 95% intervals. Of oracle is the lesion "
            "that is kept at full resolution, as a share of the most that the budget could hold."
        )
        tables = [_against_unreduced(results, results.refitted, caption, "retention_of_oracle")]
        for method in results.refitted:
            controls = [m for m in results.specs[method].rivals if m in results.refitted]
            tables += [_against_control(results, method, m) for m in controls if m != method]
        sections.append(Section("Before the backbone", fitted, results.sourced(tables), _FILES))
    if results.candidates:
        tables = [_tuned(results), *_what_masks_gain(results)]
        sections.append(Section("Fine-tuning", _CANDIDATES, results.sourced(tables), _FILES))
    return sections


def _tuned(results: Results) -> Table:
    study = results.provenance["study"]
    given = study["fine_tuning"]
    defaults = {"backbone": study["backbone"], "image_size": study["image_size"], "blocks": "all"}

    def setting(key: str, model: str, _: float) -> str:
        return str(given[model][key] or defaults.get(key, 0)) if model in given else ""

    varied = [key for key in ("backbone", "image_size") if any(c[key] for c in given.values())]
    keys = [*varied, "blocks", "steps"]
    columns = [(key.replace("_", " ").capitalize(), partial(setting, key)) for key in keys]
    caption = f"Means over seeds in %, and differences with 95% intervals. {results.timed_on}"
    rows = [(name, results.headline(name)) for name in results.candidates]
    groups = [[(results.unreduced, 1.0)], rows] if results.unreduced else [rows]
    return by_method(results, caption, [*columns, *_costs_and_gaps(results)], groups, "Keep")


def _what_masks_gain(results: Results) -> list[Table]:
    def row(model: str, control: str) -> list[str]:
        keep = results.headline(model)
        gaps = (results.contrast(model, control, keep, measure) for measure in SCORES)
        kept = (number(results.over_seeds(model, keep)[name]) for name in _PICTURE)
        return [f"{model} {MINUS} {control}", *map(with_interval, gaps), *kept]

    pairs = ((m, c) for m in results.candidates for c in results.specs[m].rivals)
    rows = [row(model, control) for model, control in pairs if control in results.candidates]
    caption = (
        "What pooling taught by masks gains, in points, with 95% intervals. Retention and "
        "precision are of the cells that weigh at least as much as in a plain mean."
    )
    header = ["", *(MEASURES[name].heading for name in (*SCORES, *_PICTURE))]
    return [Table(caption, header, [rows])] if rows else []


def _against_unreduced(results: Results, methods: list[str], caption: str, last: str) -> Table:
    columns = [*_costs_and_gaps(results), mean(results, last)]
    return by_keep(results, f"{caption} {results.timed_on}", columns, methods)


def _costs_and_gaps(results: Results) -> list[Column]:
    def gap(measure: str, method: str, keep: float) -> str:
        return with_interval(results.contrast(method, results.unreduced, keep, measure))

    columns = [mean(results, "gflops")]
    columns += [] if results.speed is None else [mean(results, "speed_up", results.speed_up, 2)]
    for measure in SCORES:
        columns.append(mean(results, measure))
        if results.unreduced:
            columns.append((f"{MINUS} unreduced", partial(gap, measure)))
    return columns


def _against_control(results: Results, method: str, control: str) -> Table:
    def row(keep: float) -> list[str]:
        ours, theirs = (results.over_seeds(name, keep)["gflops"] for name in (method, control))
        gaps = (results.contrast(method, control, keep, measure) for measure in SCORES)
        return [f"{keep:g}", number(ours / theirs, 2), *map(with_interval, gaps)]

    caption = (
        f"{results.label(method)} less its control ({results.label(control)}), in points, with 95% "
        "intervals. Grids are square, so their costs differ."
    )
    header = ["Keep", "FLOPs, over the control's", *(MEASURES[m].heading for m in SCORES)]
    return Table(caption, header, [[*map(row, results.keeps)]])
