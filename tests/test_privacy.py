"""What a command writes about patients stays out of any repository that it lies in."""

import pytest
from typer.testing import CliRunner

from medtokenbudget.cli import app

from project import Project
from support import ROOT, save_own_data

MODEL = ROOT / "tests/released/onnx-1.onnx"


@pytest.mark.parametrize("out", [".", "notes", "new/deep"])
@pytest.mark.parametrize("command", ["inspect", "predict", "evaluate"])
def test_git_gets_no_output_and_still_gets_the_users_files(command, out, tmp_path, monkeypatch):
    save_own_data(tmp_path, 60)
    (repository := Project(tmp_path / "outer/repository")).root.joinpath("notes").mkdir(
        parents=True
    )
    repository.run("git init -q")
    monkeypatch.chdir(repository.root)
    (repository.root / "notes/plan.txt").touch()
    (repository.root / ".gitignore").write_text("*.log")
    data = ["--images", tmp_path / "photos", "--labels", tmp_path / "labels.csv"]
    arguments = {
        "inspect": [*data, "--out", f"{out}/list [1].csv"],
        "predict": [MODEL, tmp_path / "photos/001.png", "--out", out],
        "evaluate": [MODEL, *data, "--out", out],
    }[command]
    outcome = CliRunner().invoke(app, [command, *map(str, arguments)])
    assert outcome.exit_code == 0, outcome.output
    assert [*tmp_path.glob("outer/**/*.csv")]
    staged = repository.staged()
    assert [name for name in staged if not name.endswith(".gitignore")] == ["notes/plan.txt"]
    assert staged[".gitignore"].split()[0] == b"*.log"
