import pandas as pd
import pytest

from medtokenbudget.data.reading.dataset import read_dataset
from medtokenbudget.data.reading.sources import Sources
from medtokenbudget.data.reading.subgroups import subgroups_of
from medtokenbudget.errors import UserError

from shipped import save_table


def levels(cells):
    return [*subgroups_of(pd.DataFrame({"by x": cells}), ["x"])["x"]]


def test_numbers_are_cut_into_thirds_however_they_were_saved():
    thirds = ["up to 2.5"] * 2 + ["over 2.5, up to 4"] + ["over 4", "unknown", "unknown"]
    assert levels(["1", "2,5", "4.0", "10", "", "N/A"]) == thirds
    assert levels(["1", "1.0", "2"]) == ["1", "1", "2"]
    assert levels(["Male", "male", "female", "#N/A"]) == ["Male", "Male", "female", "unknown"]
    assert levels(["", ""]) == ["unknown"] * 2


def test_many_values_that_are_not_all_numbers_are_refused():
    with pytest.raises(UserError, match=r"no numbers: 90\+"):
        levels([*map(str, range(30)), "90+"])


def test_a_column_is_found_in_either_table_and_beside_one_column_per_class(tmp_path):
    lines = [f"{n},{n % 2},{1 - n % 2},{'fm'[n // 6]}" for n in range(12)]
    labels = save_table(tmp_path, lines, "image,a,b, Sex ")
    (tmp_path / "more.csv").write_text("\n".join(["image;Age", *(f"{n};{n}" for n in range(12))]))
    sources = Sources(labels=labels, metadata=tmp_path / "more.csv", subgroups=["sex", "age"])
    rows = read_dataset(sources).rows
    found = subgroups_of(rows, sources.subgroups)
    assert [*rows["label"].cat.categories] == ["a", "b"]
    assert [*found["sex"]] == ["f"] * 6 + ["m"] * 6
    assert found["age"].value_counts().tolist() == [4, 4, 4]
    with pytest.raises(UserError, match="No table has a column named site"):
        subgroups_of(rows, ["site"])


def test_joined_classes_keep_their_own_names_as_a_subgroup(tmp_path):
    labels = save_table(tmp_path, [f"{n},{'abc'[n % 3]}" for n in range(12)], "image,dx")
    sources = Sources(labels=labels, join_classes={"other": ["b", "c"]}, subgroups=["dx"])
    rows = read_dataset(sources).rows
    assert rows["label"].tolist() == ["a", "other", "other"] * 4
    assert [*subgroups_of(rows, ["dx"])["dx"]] == [*"abc"] * 4
    for joins, error in (
        ({"x": ["d"]}, "No class is named d"),
        ({"x": "a", "y": "a"}, "both x and y"),
    ):
        with pytest.raises(UserError, match=error):
            read_dataset(Sources(labels=labels, join_classes=joins))
