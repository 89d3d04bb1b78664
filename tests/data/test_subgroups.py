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


def test_thirds_end_at_values_of_the_column_and_take_capped_ages():
    found = levels(["<5", "20191", "\uff120192", "20193", ">89000", "90000+"])
    assert found[::2] == ["up to 20191", "over 20191, up to 20193", "over 20193"]


def test_words_stay_as_they_are_and_so_do_numbers_that_have_no_thirds():
    assert levels(["+", "-", "none", ""]) == ["+", "-", "none", "unknown"]
    assert levels(["1", "2", "none"]) == ["1", "2", "unknown"]
    assert levels([*"123", *"4" * 9]) == [*"123", *"4" * 9]


def test_what_cannot_be_cut_is_refused():
    with pytest.raises(UserError, match="no numbers: old"):
        levels([*map(str, range(30)), "old"])
    with pytest.raises(UserError, match="decimals or thousands: 1,200"):
        levels(["800", "900", "950", "1,200"])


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
