"""Only what the product recorded as its own is ever deleted."""

import errno
import shutil
from pathlib import Path

import pytest

from medtokenbudget.pipeline.publishing import copy, mirror, publish_models
from medtokenbudget.pipeline.store import CACHE_VARIABLE
from medtokenbudget.steps import models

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


def test_a_full_disk_leaves_the_earlier_file_or_none(monkeypatch):
    def fill(source, target):
        Path(target).touch()
        raise OSError(errno.ENOSPC, "full")

    before = {file: file.read_bytes() for file in PAPER.rglob("*") if file.is_file()}
    Path("made").write_text("new")
    monkeypatch.setattr(shutil, "copyfile", fill)
    for name in ("speed.csv", "table1-strict.tex"):
        with pytest.raises(OSError, match="full"):
            copy(Path("made"), PAPER / name)
    assert {file: file.read_bytes() for file in PAPER.rglob("*") if file.is_file()} == before


def test_no_model_is_lost_when_it_is_replaced_or_no_longer_made():
    def run(**weights):
        for name, text in weights.items():
            Path(name).write_text(text)
        files = {Path(name, "model.safetensors"): Path(name) for name in weights}
        replaced = publish_models(files, Path("results/s"))
        return [(folder / "model.safetensors").read_text() for folder in replaced]

    assert run(lats="first", tuned="costly") == run(lats="first", tuned="costly") == []
    shutil.rmtree("model-history")  # as after `dvc pull`
    assert run(lats="second") == ["first", "costly"]
    shutil.rmtree("results")  # or DVC puts others there
    kept = Path("model-history").rglob("model.safetensors")
    assert {file.read_text() for file in kept} == {"first", "second", "costly"}


def test_the_paper_gathers_the_models_that_a_run_wrote():
    publish_models({Path("lats/model.json"): Path("made")}, study := Path("results/s"))
    shutil.copytree(study / "models/lats", study / "models/lats-backup")
    (study / "metrics.json").write_text("{}")
    models.run([study], paper=True)
    assert [*map(str, Path("results/paper").glob("models/*/*"))] == [
        "results/paper/models/s-lats/model.json"
    ]
