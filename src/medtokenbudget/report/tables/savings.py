"""The report's sections on the methods that save the backbone's work."""

from medtokenbudget.evaluation.measures import MEASURES
from medtokenbudget.methods.registry import METHODS
from medtokenbudget.report.results import Results
from medtokenbudget.report.table import MINUS, Section, Table, number, with_interval

SCORES = ("accuracy", "macro_f1")


def saving_sections(results: Results) -> list[Section]:
    sections = []
    if results.borrowing:
        text = (
            "Routing after the backbone saves none of the backbone's work. These methods do, and "
            "share one linear classifier that was fitted on the unreduced model."
        )
        caption = "The cost of cutting tokens, in points, with 95% intervals."
        table = _against_unreduced(results, results.borrowing, caption, "spread")
        sections.append(Section("Inside the backbone", text, results.sourced([table])))
    if results.refitted:
        texts = [METHODS[name].about for name in results.refitted if name in METHODS]
        texts.append(
            "Each of these methods has the unreduced model's pooling, and a classifier that is "
            "fitted in the same way on its own features."
        )
        caption = (
            "Means over seeds in %, and differences with 95% intervals. Of oracle is the lesion "
            "that is kept at full resolution, as a share of the most that the budget could hold."
        )
        tables = [_against_unreduced(results, results.refitted, caption, "retention_of_oracle")]
        for method in results.refitted:
            controls = [m for m in results.specs[method].rivals if m in results.refitted]
            tables += [_against_control(results, method, m) for m in controls if m != method]
        text = " ".join(filter(None, texts))
        sections.append(Section("With a classifier of their own", text, results.sourced(tables)))
    return sections


def _against_unreduced(results: Results, methods: list[str], caption: str, last: str) -> Table:
    def row(method: str, keep: float) -> list[str]:
        found = results.over_seeds(method, keep)
        cells = [results.label(method), f"{keep:g}", *(number(found[c], 2) for c in costs)]
        for measure in SCORES:
            gap = results.contrast(method, results.unreduced, keep, measure)
            cells += [number(found[measure]), with_interval(gap)]
        return [*cells, number(found[last], MEASURES[last].decimals)]

    costs = {"gflops": "GFLOPs"} | ({} if results.speed is None else {"speed_up": "Speed-up"})
    scores = (heading for m in SCORES for heading in (MEASURES[m].heading, f"{MINUS} unreduced"))
    groups = [[row(method, keep) for method in methods] for keep in results.keeps]
    header = ["Method", "Keep", *costs.values(), *scores, MEASURES[last].heading]
    groups.insert(0, [row(results.unreduced, 1.0)])
    return Table(f"{caption} {results.timed_on}", header, groups, text_columns=2)


def _against_control(results: Results, method: str, control: str) -> Table:
    def row(keep: float) -> list[str]:
        ours, theirs = (results.over_seeds(name, keep)["gflops"] for name in (method, control))
        gaps = (results.contrast(method, control, keep, measure) for measure in SCORES)
        return [f"{keep:g}", number(ours / theirs, 2), *map(with_interval, gaps)]

    caption = (
        f"{results.label(method)} less its control ({results.label(control)}), in points, with 95% "
        "intervals. The control's grid is square, so their costs differ."
    )
    header = ["Keep", "FLOPs, over the control's", *(MEASURES[m].heading for m in SCORES)]
    return Table(caption, header, [[*map(row, results.keeps)]])
