import copy

import pytest

from medtokenbudget.report.results import load_results
from medtokenbudget.report.tables.published import against_published, our_figure
from medtokenbudget.spreadsheets import read_csv

from support import ROOT

PUBLISHED = read_csv(ROOT / "paper/published.csv")


@pytest.fixture(scope="module")
def results(wide):
    return load_results(wide.files)[0]


def as_study(results, name):
    params = results.provenance["params"] | {"study": name}
    renamed = copy.copy(results)
    renamed.provenance = results.provenance | {"params": params}
    return renamed


def test_each_kind_of_published_figure_finds_its_counterpart(results):
    def ours(query):
        return our_figure(results, PUBLISHED.query(query).iloc[0])

    runs = results.metrics.query("budget == 0.3").pivot_table("accuracy", "seed", "method")
    at = "budget == 0.3 and metric == 'accuracy'"
    assert ours(f"table == 1 and subject == 'norm' and {at}") == runs["norm"][42]
    assert ours(f"table == 2 and {at}") == pytest.approx(runs["lats"].mean(), abs=1e-3)
    gap = (runs["lats"] - runs["tome_post"]).mean()
    assert ours(f"subject == 'lats-tome_post' and {at}") == pytest.approx(gap, abs=1e-3)
    assert ours("subject == 'val' and metric == 'images'") == 13
    assert ours("subject == 'train_masked' and metric == 'images'") == 10
    assert ours("metric == 'prevalence_max'") == 100 * results.lesions["max"].item() / 64


@pytest.mark.parametrize("study", ["isic2019", "kvasir"])
def test_on_the_papers_data_every_published_figure_is_shown(results, study):
    (section,) = against_published([as_study(results, study)], PUBLISHED)
    shown = [cell for grid in section.tables for group in grid.groups for cell in group[0][2:]]
    expected = PUBLISHED["value"][PUBLISHED["study"] == study]
    assert sorted(float(cell) for cell in shown if cell != "\N{EN DASH}") == sorted(expected)


def test_on_other_data_only_directions_are_compared(results):
    (section,) = against_published([results], PUBLISHED)
    rows = {(row[0][7:], row[1]): row[3:] for row in section.tables[0].groups[0]}
    assert rows["Random", "Macro F1"][0] == "positive"
    assert not any(character.isdigit() for cells in rows.values() for character in str(cells))
