import copy
import math
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from medtokenbudget.methods.registry import METHODS
from medtokenbudget.report import latex
from medtokenbudget.report.figures.clinical import roc_curves
from medtokenbudget.report.figures.costs import accuracy_against_cost, frontier
from medtokenbudget.report.figures.examples import choose_examples
from medtokenbudget.report.figures.latency import accuracy_against_latency
from medtokenbudget.report.figures.routing import curves, retention_curves
from medtokenbudget.report.figures.style import as_svg, colour
from medtokenbudget.report.reproduction import Report
from medtokenbudget.report.results import _floored, files_of, load_results
from medtokenbudget.report.summary import Summary
from medtokenbudget.report.table import Best, Table, number, spread, with_interval
from medtokenbudget.report.tables import medtokenbudget as tables
from medtokenbudget.report.tables.spatial_tome import standing

from support import ROOT


@pytest.fixture(scope="module")
def results(wide):
    return load_results(wide.files)[0]


def rows_of(table):
    return {row[0]: row[1:] for group in table.groups for row in group}


def test_users_text_stays_text():
    assert latex.escape(r"50% & $a_b$ \x{}") == r"50\% \& \$a\_b\$ \textbackslash{}x\{\}"
    assert latex.escape("[a]--b\n\nc") == "{[}a{]}-{}-b c"


def test_numbers():
    assert [latex.escape(number(v)) for v in (1.26, -0.01, math.nan)] == ["$1.3$", "$0.0$", "--"]
    assert latex.escape(spread(2, 0.125, sign="+")) == r"$+2.00 \pm 0.12$"
    assert latex.escape(spread(2, math.nan)) == "$2.00$"
    gap = with_interval({"mean": 1, "low": -0.5, "high": 2})
    assert latex.escape(gap) == r"$+1.0\ [-0.5, 2.0]$"


def test_table_1_shows_the_first_seed_and_ranks_neither_no_pruning_nor_the_oracle(results):
    given = {"no_pruning": 99, "oracle": 98, "centre": 80.04, "lats": 80.01}
    accuracy = results.metrics["method"].map(given).fillna(50) * (results.metrics["seed"] == 42)
    changed = copy.copy(results)
    changed.metrics = results.metrics.assign(accuracy=accuracy)
    column = {name: row[0] for name, row in rows_of(tables.main_comparison(changed)).items()}
    assert [name for name, cell in column.items() if isinstance(cell, Best)] == ["LATS", "Centre"]
    assert (column["Patch mean"], column["Random"]) == ("99.0", "50.0")


def test_a_budget_below_the_floor_of_tokens_says_what_it_means(results):
    assert "Routing keeps" not in results.source
    assert _floored([0.1, 0.2, 0.25], 64).endswith("so 0.1, 0.2 means 0.25.")


@pytest.mark.parametrize(
    ("seeds", "still_improving", "word"),
    [(2, False, "ahead"), (1, False, "not judged"), (2, True, "not judged")],
)
def test_a_table_judges_only_what_a_verdict_could(seeds, still_improving, word):
    gap = {"low": 1, "high": 2, "seeds": seeds, "still_improving": still_improving}
    assert standing(pd.Series(gap)) == word


def test_table_12_is_lats_minus_the_baseline(results):
    by_seed = results.metrics.query("budget == 0.3").pivot_table("retention", "seed", "method")
    gap = by_seed["lats"] - by_seed["random"]
    row = tables.paired_differences(results).groups[0][0]
    assert row[:2] == ["LATS \N{MINUS SIGN} Random", "0.3"]
    assert latex.escape(row[6]) == rf"${gap.mean():+.2f} \pm {gap.std():.2f}$"


def test_every_row_is_as_wide_as_its_header(results):
    for build in tables.TABLES.values():
        table = build(results)
        assert {len(row) for group in table.groups for row in group} == {len(table.header)}


def test_figure_2_draws_the_mean_retention(results):
    lines = {line.get_label(): line for line in retention_curves(results).axes[0].lines}
    expected = results.summary.query("method == 'random'")["retention"].tolist()
    assert lines["Random"].get_ydata().tolist() == pytest.approx(expected, abs=1e-3)


def test_figure_3_includes_the_worst_case():
    lesion = np.array([[0, 0, 0, 0], [1, 1, 0, 0], [0, 0, 1, 1], [0, 1, 1, 0]], bool)
    chosen = choose_examples(np.tile([True, True, False, False], (4, 1)), lesion, np.zeros(4))
    assert chosen[0] == ("Most kept: 100% of what fits", 1)
    assert chosen[-1] == ("Least kept: 0% of what fits", 2)


@pytest.mark.parametrize("masked", [True, False])
def test_examples_are_of_different_classes(masked):
    kept, lesion = np.random.default_rng(0).random((2, 40, 16)) < 0.5
    labels = np.array(["common"] * 37 + ["a", "b", "c"])
    chosen = choose_examples(kept, lesion & masked, labels)
    assert len({labels[index] for _, index in chosen}) >= (3 if masked else 4)


def test_each_method_has_a_name_and_a_colour_of_its_own(wide, results):
    every = load_results(wide.files)[1]
    assert len({*map(every.label, every.specs)}) == len(every.specs)
    assert len({colour(every, method) for method in every.specs}) == len(every.specs)
    other = load_results(files_of(ROOT / "results/bloodmnist"))[0]
    assert colour(other, "tome") == colour(every, "tome")
    assert all(spec.about for spec in METHODS.values())


def test_each_class_has_a_colour_of_its_own_on_every_test_set():
    shown = set()
    for results in load_results(files_of(ROOT / "results/ham10000")):
        legend = roc_curves(results).legends[0]
        entries = zip(legend.texts, legend.legend_handles, strict=True)
        shown |= {
            (text.get_text().strip(), (line.get_color(), line.get_linestyle()))
            for text, line in entries
        }
    names, colours = map(set, zip(*shown, strict=True))
    assert names >= {"AK", "AK + SCC"}
    assert len(names) == len(colours) == len(shown)


def test_the_curves_show_every_method(results):
    figures = curves(results, results.summary, "macro_f1", "")
    drawn = {line.get_label() for figure in figures for line in figure.axes[0].lines}
    assert drawn == {*map(results.label, results.after())}


def test_the_latency_plot_tells_its_models_apart():
    found = Report(files_of(ROOT / "results/ham10000")).recommendation
    points = accuracy_against_latency(found).axes[0].lines
    assert len({p.get_color() for p in points}) == len(points) == 8
    assert len({p.get_marker() for p in points[:7]}) == 7


def test_an_svg_ignores_the_last_bits_of_its_layout():
    def drawn(width):
        figure = Figure()
        figure.add_axes((0.1, 0.1, width, 0.8)).plot([0, 1])
        return as_svg(figure)

    assert drawn(0.8) == drawn(0.8 + 1e-13) != drawn(0.7)


def test_the_summary_counts_the_images_that_were_tested(wide):
    summary = Summary(Report(wide.files))
    tested = (pd.read_csv(wide.results / "predictions.csv")["protocol"] == "strict").sum()
    assert f"tested on {tested} others" in summary.sections()[0].text
    scores = wide.metrics()
    scores = scores.query("protocol == 'strict' and not method.str.contains('oracle')")
    scores = scores[(scores["budget"] == 0.3) | (scores["method"] == "vanilla")]
    best = scores.groupby("method")["macro_f1"].mean().max()
    assert f"has the highest macro F1 on the reported images: {best:.1f} [" in summary.best


def test_the_summary_does_not_overstate_the_winner():
    untimed = [file for file in files_of(ROOT / "results/ham10000") if "frontier" not in file.name]
    summary = Summary(Report(untimed))
    budgets = {row[0]: row[1] for row in summary.table.groups[0]}
    assert (budgets["Attention pool"], budgets["LATS"]) == ("\N{EN DASH}", "0.3")
    text = " ".join(summary.paragraphs)
    assert "The best of several scores tends to be too high" in text
    assert "the two scores cannot be compared" in text
    paired = Summary(Report(files_of(ROOT / "results/bloodmnist")))
    assert "comes next. On the same images, " in " ".join(paired.paragraphs)


def test_the_document_holds_every_table(wide):
    included = re.findall(r"folder/(table[\w-]+)", (wide.generated / "main.tex").read_text())
    assert included
    assert sorted(included) == sorted(file.stem for file in wide.generated.glob("table*.tex"))


def test_one_table_is_set_in_latex_and_in_the_terminal(capsys):
    table = Table("50% [b]", ["Name", "F1"], [[["a_b [red]", Best(number(-1.5))]]], source="Here.")
    assert r"a\_b {[}red{]} & $\mathbf{-1.5}$" in latex.render_table(table)
    table.show()
    assert re.search(r"50% \[b\] Here\..*a_b \[red\] +\u22121\.5", capsys.readouterr().out, re.S)


@pytest.mark.parametrize(
    ("method", "files"),
    [
        ("Outlier", ["table1-paper", "table8-strict", "tableA-strict", "report"]),
        ("Unlike", ["tableS1-strict", "tableS2-strict", "tableS3-strict", "report"]),
        ("Busy", ["report"]),
    ],
)
def test_the_manuals_methods_are_in_the_tables_and_plots(wide, method, files):
    for name in files:
        assert f"\n{method} & " in (wide.generated / f"{name}.tex").read_text()
    strict = load_results(wide.files)[1]
    plots = [
        retention_curves(strict),
        {"Busy": frontier}.get(method, accuracy_against_cost)(strict),
    ]
    for plot in plots[: 1 if method == "Outlier" else 2]:
        assert method in [line.get_label() for axes in plot.axes for line in axes.lines]
    assert f"<figcaption>{method} " in (wide.results / "report.html").read_text()
