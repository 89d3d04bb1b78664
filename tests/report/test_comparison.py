"""`mtb compare`, on edited copies of the committed results."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from medtokenbudget.cli import app
from medtokenbudget.spreadsheets import read_csv, write_csv

from support import ROOT

STUDY = Path("results/ham10000")
LATS = {"protocol": "strict", "method": "lats"}
NOT_COMMITTED = shutil.ignore_patterns("artifacts", "models", "demo")


def git(*arguments):
    identity = "-c", "user.name=A", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=false"
    subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)


def commit():
    git("add", ".")
    git("commit", "--allow-empty", "-m", "Results")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """One study and no prose, as in a user's folder, in a subfolder of its repository."""
    folder = tmp_path / "repository/project"
    shutil.copytree(ROOT / STUDY, folder / STUDY, ignore=NOT_COMMITTED)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path))
    git("init", "..")
    commit()
    return folder


def compare(*arguments, status=0):
    done = CliRunner().invoke(app, ["compare", *arguments], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.output


def edit(name, column, value, **key):
    """Returns the first of the rows as it was. `value` may be a function of the old one."""
    table = read_csv(STUDY / name)
    chosen = (table[[*key]] == [*key.values()]).all(axis=1)
    if "class" in table:
        chosen &= table["class"].isna()
    was = table[chosen].iloc[0]
    table.loc[chosen, column] = value(was) if callable(value) else value
    write_csv(table, STUDY / name)
    return was


def edit_record(**changes):
    record = json.loads((STUDY / "provenance.json").read_bytes())
    record["data"] = changes.pop("data", record["data"])
    for key, value in changes.items():
        record[key] = record.get(key, {}) | value if isinstance(value, dict) else value
    (STUDY / "provenance.json").write_text(json.dumps(record))


def test_the_committed_files_are_not_called_a_match():
    (STUDY / "speed.csv").write_text("timings are not compared")
    output = compare()
    assert "ham10000: unchanged." in output
    assert "not rerun" in output.splitlines()[-1]
    assert "match" not in output


def test_every_headline_figure_is_counted():
    edit_record(hardware=["Other"])
    scores, means = read_csv(STUDY / "intervals.csv"), read_csv(STUDY / "summary.csv")
    measures = scores["measure"][scores["class"].isna()]
    total = measures.isin(["macro_f1", "accuracy", "auroc"]).sum()
    total += means.query("budget == 0.3 or method == 'vanilla'")["retention"].count()
    total += read_csv(STUDY / "claims.csv")["mean"].count()
    summary, hardware, _, last = compare().splitlines()
    assert summary == f"ham10000: same inputs. Figures: {total} identical."
    assert hardware.startswith("  other hardware: ")
    assert hardware.endswith(" -> Other")
    assert last == "A match with HEAD: ham10000."


@pytest.mark.parametrize(
    ("end", "step", "standing"),
    [
        ("high", 0, "within"),
        ("high", 0.01, "outside"),
        ("low", 0, "within"),
        ("low", -1, "outside"),
    ],
)
@pytest.mark.parametrize("protocol", ["strict", "external-isic2018"])
def test_a_figure_is_judged_by_the_committed_interval(protocol, end, step, standing):
    key = {"protocol": protocol, "method": "lats", "measure": "auroc"}
    was = edit("intervals.csv", "mean", lambda row: row[end] + step, **key)
    edit("intervals.csv", ["low", "high"], (0, 100), **key)
    output = compare(status=int(standing == "outside"))
    figures = f"{was['mean']:.2f} [{was['low']:.2f}, {was['high']:.2f}] -> {was[end] + step:.2f}"
    assert f"  {standing}: {protocol}, lats, AUROC: {figures}\n" in output
    assert f" identical, 1 {standing}." in output


@pytest.mark.parametrize(("step", "standing"), [(0.9, "within"), (-1.1, "outside")])
def test_a_figure_without_an_interval_may_move_by_a_point(step, standing):
    edit("metrics.csv", "retention", lambda row: row["retention"] + step, budget=0.3, **LATS)
    output = compare(status=int(standing == "outside"))
    assert f"  {standing}: strict, lats, Retention" in output
    assert "(no interval, so ±1)" in output


def test_a_claim_s_difference_and_its_verdict_each_count():
    edit("claims.csv", "verdict", "not supported", claim="keeps_lesion")
    assert "verdict on keeps_lesion: supported -> not supported" in compare(status=1)
    commit()
    edit("claims.csv", "mean", 99.0, claim="needs_masks")
    assert "outside: strict, lats minus lats_mask_free at 0.3, Macro F1" in compare(status=1)


def test_a_lost_figure_fails_and_a_new_one_does_not():
    edit("intervals.csv", "mean", float("nan"), measure="accuracy", **LATS)
    assert "  missing: strict, lats, Accuracy\n" in compare(status=1)
    commit()
    git("checkout", "HEAD~", "results")
    assert "  new: strict, lats, Accuracy\n" in compare()


def test_a_lost_study_fails_and_a_new_one_does_not():
    shutil.copytree(STUDY, "results/second")
    assert "second: not in HEAD, so not compared." in compare()
    assert "HEAD holds no results of second" in compare("results/second", status=1)
    shutil.rmtree(STUDY)
    assert "ham10000: in HEAD, but missing here." in compare(status=1)


@pytest.mark.parametrize(
    ("committed", "at_hand", "expected"),
    [
        ({"images": "a"}, {"images": "a"}, "same inputs."),
        ({"images": "a", "masks": "b"}, {"images": "a", "masks": "c"}, "other inputs: masks\n"),
        ({}, {"images": "a"}, "other inputs: packed.zip\n"),
    ],
)
def test_digests_of_the_data_decide_where_both_sides_have_them(committed, at_hand, expected):
    edit_record(data=committed, inputs={"packed.zip": "1"})
    commit()
    edit_record(data=at_hand, inputs={"packed.zip": "2"})
    assert expected in compare()


def test_other_circumstances_are_named():
    edit_record(compute={"precision": "fp32"}, params={"train": {"lr": 1, "retired": 1}})
    commit()
    edit_record(compute={"precision": "bf16"}, params={"train": {"lr": 2, "added": 1}})
    edit_record(weights={"model.safetensors": "0"})
    assert compare().splitlines()[1:-2] == [
        "  other weights: model.safetensors",
        "  other setting train.lr: 1 -> 2",
        "  other precision: fp32 -> bf16",
    ]


def test_revisions_are_read_as_git_reads_them(tmp_path, monkeypatch):
    git("tag", "-a", "-m", "First", "v1")
    git("branch", "first")
    edit("intervals.csv", "mean", 0.0, measure="accuracy", **LATS)
    commit()
    commit()
    git("worktree", "add", tmp_path / "tree")
    monkeypatch.chdir(tmp_path)
    assert "unchanged" in compare("tree/project", "--against", "HEAD~1")
    for revision in ("HEAD~2", "v1", "first"):
        output = compare(f"tree/project/{STUDY}", "--against", revision, status=1)
        assert output.endswith(f"No match with {revision}: ham10000.\n")


def test_what_cannot_be_compared_is_an_error(project):
    assert "has no commit nowhere" in compare("--against", "nowhere", status=1)
    assert "has no results" in compare("..", status=1)
    (STUDY / "UNFINISHED").touch()
    assert "is unfinished" in compare(status=1)
    shutil.rmtree(project.parent / ".git")
    assert "Cannot read a git repository" in compare(status=1)


def test_findings_are_checked_without_torch_and_no_file_changes(project):
    shutil.copytree(ROOT / "results", "results", ignore=NOT_COMMITTED, dirs_exist_ok=True)
    shutil.copytree(ROOT / "paper/prose", "paper/prose")
    commit()
    # No headline figure moves, so only the findings can fail.
    edit("contrasts.csv", "high", 1.0, against="attention_pool", **LATS)
    before = {file: file.stat().st_mtime_ns for file in project.parent.rglob("*")}
    program = "from medtokenbudget.cli import app; app()"
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", program, "compare"],
        capture_output=True,
        text=True,
    )
    total = sum(file.read_text().count("call finding(") for file in Path("paper").rglob("*.*"))
    assert done.stdout.splitlines()[-4:] == [
        f"The paper's findings: {total - 1} of {total} hold.",
        "  paper/prose/paper.tex: no longer borne out: "
        "Learned pooling needs no masks and is ahead of LATS, "
        "though not clearly in AUROC or on the external set.",
        "",
        "No match with HEAD: the paper's findings.",
    ]
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert "pandas" in imported
    assert "torch" not in imported
    assert done.returncode == 1
    assert {file: file.stat().st_mtime_ns for file in project.parent.rglob("*")} == before
