"""Only what the product recorded as its own is ever deleted."""

import shutil
from pathlib import Path

import pytest

from medtokenbudget.pipeline.publishing import mirror
from medtokenbudget.pipeline.store import CACHE_VARIABLE

PAPER = Path("paper/generated/s")
FIRST = ["table1-paper.tex", "table1-strict.tex", "lats/model.json", "norm/model.json"]
SECOND = ["table1-strict.tex"]


@pytest.fixture(autouse=True)
def published(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(CACHE_VARIABLE, "cache")
    publish(FIRST)


def publish(names):
    Path("made").write_text(str(names))
    mirror({Path(name): Path("made") for name in names}, PAPER / ".latex.json")
    assert all((PAPER / name).read_text() == str(names) for name in names)


def visible():
    return {file for file in PAPER.rglob("[!.]*") if file.is_file()}


def test_what_is_no_longer_made_goes():
    publish(SECOND)
    assert visible() == {PAPER / "table1-strict.tex"}
    assert not (PAPER / "lats").exists()


@pytest.mark.parametrize("names", [FIRST, SECOND], ids=["unchanged", "changed"])
def test_users_files_stay(names):
    mine = [PAPER / name for name in ("lats/model.onnx", "table-mine.tex", "figure1-mine.pdf")]
    for file in mine:
        file.write_text("mine")
    shutil.copytree(PAPER / "norm", PAPER / "norm-best")
    publish(names)
    assert {*mine, PAPER / "norm-best/model.json"} <= visible()


def test_an_edited_file_that_is_no_longer_made_stays():
    (PAPER / "table1-paper.tex").write_text("mine now")
    publish(SECOND)
    assert (PAPER / "table1-paper.tex").read_text() == "mine now"


def test_links_into_other_folders_lose_nothing(tmp_path):
    PAPER.rename(thesis := tmp_path / "thesis").joinpath("table2-mine.tex").write_text("mine")
    PAPER.symlink_to(thesis)
    (PAPER / "table1-strict.tex").unlink()
    (PAPER / "table1-strict.tex").symlink_to(thesis / "table2-mine.tex")
    publish(SECOND)
    assert (thesis / "table2-mine.tex").read_text() == "mine"


def test_a_record_cannot_reach_out_of_its_folder():
    shutil.copy(PAPER / "table1-paper.tex", "paper/mine.tex")
    record = PAPER / ".latex.json"
    record.write_text(record.read_text().replace("table1-paper", "../../mine"))
    publish(SECOND)
    assert Path("paper/mine.tex").exists()
