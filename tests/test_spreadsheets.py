import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from medtokenbudget.spreadsheets import read_csv, write_csv


@given(st.lists(st.floats(1e-9, 1), min_size=1))
def test_any_budget_reads_back_exactly(tmp_path_factory, budgets):
    path = tmp_path_factory.mktemp("csv") / "table.csv"
    write_csv(pd.DataFrame({"budget": budgets}), path)
    assert read_csv(path)["budget"].tolist() == budgets


def test_only_formulas_are_escaped(tmp_path):
    write_csv(pd.DataFrame({"label": ["=1+1", "@a", "-a", "-1", "+", "007", "NA"]}), tmp_path / "t")
    assert read_csv(tmp_path / "t")["label"].tolist() == [
        "'=1+1",
        "'@a",
        "'-a",
        "-1",
        "+",
        "007",
        "NA",
    ]
