import shutil

import pytest

from medtokenbudget.data.reading.dataset import read_dataset
from medtokenbudget.data.reading.omissions import Reason, describe
from medtokenbudget.data.reading.sources import Sources
from medtokenbudget.errors import UserError

from support import save_own_data

FAULTS = [
    ("unlabelled", "extra,,"),
    ("unlabelled", "extra,#N/A,"),
    ("multilabel", "extra,regular|ragged,"),
    ("multilabel", "extra,regular,\nextra,ragged,"),
    ("rare", "extra,seldom,"),
    ("missing", "absent,regular,"),
    ("unreadable", "cut,regular,"),
]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    save_own_data(folder := tmp_path_factory.mktemp("data"), 60)
    shutil.copy(folder / "masks/001.png", folder / "photos/extra.png")
    (folder / "photos/cut.png").write_bytes(b"")
    return folder


def join(data, tmp_path, lines="", **options):
    header, rest = (data / "labels.csv").read_text().split("\n", 1)
    (tmp_path / "a.csv").write_text(f"{header}\n{lines}\n{rest}")
    return read_dataset(Sources(data / "photos", tmp_path / "a.csv", **options))


@pytest.mark.parametrize(("reason", "lines"), FAULTS)
def test_a_faulty_row_goes_only_on_request_and_is_counted(data, tmp_path, reason, lines):
    others = [other for other in Reason if other != reason]
    with pytest.raises(UserError, match=f"--leave-out {reason}"):
        join(data, tmp_path, lines, leave_out=others)
    found, clean = join(data, tmp_path, lines, leave_out=[reason]), join(data, tmp_path)
    assert found.left_out == {reason: 1, "unlisted": 2 if reason == "missing" else 1}
    assert found.rows[["file", "label", "group"]].equals(clean.rows[["file", "label", "group"]])
    assert found.rows["row"].tolist() == [*range(1, 61)]  # still the table's own


def test_a_class_can_be_left_out_by_name(data, tmp_path, caplog):
    assert len(join(data, tmp_path, "extra,unknown,", leave_out=["rare"]).rows) == 60
    assert "count as classes: unknown. If they mean" in caplog.text
    found = join(data, tmp_path, "extra,unknown,", leave_out_classes=["unknown"])
    assert describe(found.left_out) == (
        "Images left out: 1 of a class that was not wanted, 1 without a row in the label table."
    )
    with pytest.raises(UserError, match=r"No class is named Regular\. The classes are ragged"):
        join(data, tmp_path, leave_out_classes=["Regular"])


def test_leaving_every_image_out_is_said(data, tmp_path):
    classes = join(data, tmp_path).rows["label"].unique().tolist()
    with pytest.raises(UserError, match=r"^Every image is left out\.$"):
        join(data, tmp_path, leave_out_classes=classes, masks=[data / "masks"])
