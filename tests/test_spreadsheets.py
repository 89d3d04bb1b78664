import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from medtokenbudget.spreadsheets import read_csv, write_csv


@given(st.lists(st.floats(1e-9, 1), min_size=1))
def test_any_budget_reads_back_exactly(tmp_path_factory, budgets):
    path = tmp_path_factory.mktemp("csv") / "table.csv"
    write_csv(pd.DataFrame({"budget": budgets}), path)
    assert read_csv(path)["budget"].tolist() == budgets


def test_only_formulas_are_escaped_and_every_name_reads_back(tmp_path):
    names = ["=1+1", "@a", "-a", "'=a", "-1", "+", "007", "NA", "'a"]
    write_csv(pd.DataFrame({"label": names}), tmp_path / "t")
    written = (tmp_path / "t").read_text().split()[1:]
    assert written == ["'=1+1", "'@a", "'-a", "''=a", *names[4:]]
    assert read_csv(tmp_path / "t")["label"].tolist() == names
