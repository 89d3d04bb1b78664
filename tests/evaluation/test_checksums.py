"""Every published file is covered, and a damaged one is named."""

import shutil
from pathlib import Path

import pytest

from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.checksums import PAPER_RECORD, paper_faults, study_faults
from medtokenbudget.evaluation.provenance import read_provenance
from medtokenbudget.evaluation.verification import verify
from medtokenbudget.result_files import PROVENANCE, RECORD
from medtokenbudget.steps.tables import redraw

from support import ROOT


@pytest.fixture
def published(reference, tmp_path, monkeypatch):
    for name in ("results", "paper/generated"):
        shutil.copytree(reference.root / name, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    return Path("results/tiny")


def test_a_change_to_any_published_file_is_named(published):
    record = read_provenance(published / PROVENANCE)
    assert study_faults(published, record) == []
    files = [file for file in Path().glob("**/tiny/**/*") if file.is_file()]
    assert {"report.html", "model.safetensors", "table1-strict.tex"} < {file.name for file in files}
    for file in files:
        content = file.read_bytes()
        file.write_bytes(content + b"0")
        assert any(str(file) in fault for fault in study_faults(published, record)), file
        file.write_bytes(content)


def test_a_clone_may_lack_what_dvc_holds_but_not_a_part_of_it(published, reference):
    (published / "models/lats/model.json").unlink()
    assert verify(published).differences == [f"{published}/models/lats/model.json is missing"]
    for name in ("models", "artifacts"):
        shutil.rmtree(published / name)
    (published / "report.html").unlink()
    assert verify(published).differences == []
    assert verify(published, [reference.root / "data/labels.csv"]).differences == []
    (published / RECORD).unlink()
    assert verify(published).differences == [f"{published / RECORD} is missing"]


@pytest.mark.parametrize("name", ["metrics.csv", "lesions.csv", PROVENANCE])
@pytest.mark.parametrize("length", [0, 12])
def test_a_truncated_result_is_named_plainly(published, name, length):
    (published / name).write_bytes((published / name).read_bytes()[:length])
    with pytest.raises(UserError, match=f"{name} .*damaged"):
        redraw(published)
    if name != PROVENANCE:
        assert f"{name} was edited, is damaged" in verify(published).differences[0]


def test_a_timing_that_was_never_finished_is_named(published):
    (published / "speed.csv").touch()
    (difference,) = verify(published).differences
    assert "speed.csv" in difference


def test_the_papers_files_are_covered(tmp_path):
    assert paper_faults(ROOT) == []
    shutil.copytree(ROOT / PAPER_RECORD.parent, tmp_path / PAPER_RECORD.parent)
    (tmp_path / "paper/generated/paper.tex").write_text("edited")
    named = " ".join(paper_faults(tmp_path))
    assert all(text in named for text in ("paper.tex was edited", "paper.pdf is missing"))
