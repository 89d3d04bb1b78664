"""Only what the product recorded as its own is ever deleted."""

import shutil
from pathlib import Path

import pytest

from medtokenbudget.pipeline.publishing import STAGES, Publication
from medtokenbudget.pipeline.store import Store

KEY, OTHER = "0" * 16, "1" * 16
RESULTS, PAPER = Path("results/s"), Path("paper/generated/s")
FIRST = {
    f"latex/s-{KEY}": ["table1-paper.tex", "table1-strict.tex"],
    f"export/s-lats-{KEY}": ["model.json"],
    f"export/s-norm-{KEY}": ["model.json"],
    f"train/s-lats-{KEY}": ["model.safetensors"],
}
SECOND = {f"latex/s-{OTHER}": ["table1-strict.tex"], f"train/s-lats-{OTHER}": ["model.safetensors"]}


@pytest.fixture(autouse=True)
def published(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    publish(FIRST)


def publish(entries):
    store = Store(Path(".store"))
    for entry, names in entries.items():
        with store.building(store.root / entry, {}) as work:
            for name in names:
                (work / name).write_text(entry)
    publication = Publication(store, "s", STAGES).add(store.root / entry for entry in entries)
    publication.publish()
    assert publication.is_current()


def visible():
    files = (file for root in (RESULTS, PAPER) for file in root.rglob("[!.]*"))
    return {file for file in files if file.is_file()}


def test_what_is_no_longer_made_goes():
    publish(SECOND)
    entry = RESULTS / f"artifacts/train/s-lats-{OTHER}"
    assert visible() == {
        PAPER / "table1-strict.tex",
        entry / "model.safetensors",
        entry / "stamp.json",
    }
    assert not (RESULTS / "models/lats").exists()


@pytest.mark.parametrize("entries", [FIRST, SECOND], ids=["unchanged", "changed"])
def test_users_files_stay(entries):
    names = ["models/lats/model.onnx", "artifacts/notes.ipynb", "artifacts/results/mine.csv"]
    names += [f"artifacts/train/s-lats-{KEY}/plot.png", f"artifacts/train/mine-{KEY}/a.txt"]
    mine = [PAPER / "table-demographics.tex", PAPER / "figure1-mine.pdf"]
    for file in (mine := mine + [RESULTS / name for name in names]):
        file.parent.mkdir(exist_ok=True)
        file.write_text("mine")
    shutil.copytree(RESULTS / "models/norm", RESULTS / "models/norm-best")
    shutil.copytree(RESULTS / "artifacts/train", RESULTS / "artifacts/backup")
    copies = {*RESULTS.glob("models/norm-best/*"), *RESULTS.glob("artifacts/backup/*/*")}
    publish(entries)
    assert {*mine, *copies} <= visible()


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
