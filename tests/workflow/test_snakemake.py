"""The real Snakefile, on the tiny study."""

import hashlib
import json
import re
import shutil
import sys

import pandas as pd
import pytest
import torch

from project import RELINK, TAIL

PUBLISHING = "Publish to results/ and paper/generated/ (tiny)"
BAN_TORCH = """
import sys

class Ban:
    def find_spec(self, name, *_):
        assert name != "torch"

sys.meta_path.insert(0, Ban())
"""


def test_a_first_run_makes_everything(reference):
    assert reference.first_run.steps == RELINK | {"masks", "extract", "train", "predict"}
    # 64 images, each 65 tokens of 32 half floats and 5 signals of 64 floats.
    assert "The features of tiny need 348.2 kB" in reference.first_run.output
    assert re.search(r"Done in [\d.]+ s, with at most \d+ MB", reference.logs("train"))
    metrics = reference.metrics().set_index(["protocol", "method", "seed", "budget"])
    assert len(metrics) == 2 * 3
    assert (metrics.xs(1.0, level="budget")["retention"] == 100).all()
    tables = {f"table{n}-strict.tex" for n in (1, 2, 3, 4, 6, 7, 8, 9, 10, 11, 12, "A")}
    figures = {f"figure{n}-strict.pdf" for n in "123CR"}
    assert {f.name for f in reference.generated.glob("[!.]*")} == tables | figures | {
        "main.tex",
        "report.tex",
    }


def test_a_finished_study_is_only_published_again(project, reference):
    outcome = project.run("snakemake --cores 8 all")
    assert outcome.jobs == [PUBLISHING]
    assert project.differences_from(reference) == []


@pytest.mark.slow
def test_a_new_budget_retrains_nothing(project):
    assert project.run("snakemake --cores 2 all --config budget=0.4").steps == TAIL | {"predict"}
    assert set(project.metrics()["budget"]) == {0.3, 0.4, 0.5, 1.0}
    assert r"$\beta$ = 0.4" in (project.generated / "table3-strict.tex").read_text()


def test_files_of_settings_apply_in_turn_and_an_empty_mapping_clears(project):
    (project.root / "a.yaml").write_text("studies: {tiny: {fine_tuning: {tuned: {steps: 1}}}}")
    (project.root / "b.yaml").write_text("studies: {tiny: {fine_tuning: {}}}")
    assert "fine_tune" in project.due("--configfile b.yaml a.yaml")
    refused = project.run("snakemake -n --configfile a.yaml b.yaml", fails=True)
    assert "would ignore a {} in b.yaml" in refused.output
    project.configure_study(fine_tuning={"tuned": {"steps": 1}})
    assert not project.due("--configfile b.yaml")


def test_edited_and_deleted_results_are_put_right_and_a_users_file_stays(project, reference):
    project.edit("results/tiny/metrics.csv", "100.0", "999.0")
    (project.generated / "table1-strict.tex").rename(project.generated / "table1-paper.tex")
    outcome = project.run("snakemake --cores 2 all")
    assert outcome.jobs == [PUBLISHING]
    assert project.differences_from(reference) == ["paper/generated/tiny/table1-paper.tex"]


def test_provenance(reference):
    text = (reference.results / "provenance.json").read_text()
    record = json.loads(text)

    def checksum(name):
        return hashlib.sha256((reference.root / name).read_bytes()).hexdigest()

    assert record["inputs"]["data/labels.csv"] == checksum("data/labels.csv")
    assert record["weights"]["model.safetensors"] == checksum("data/vit/model.safetensors")
    assert record["params"]["train"] == reference.params["train"]
    assert torch.__version__.startswith(record["libraries"]["torch"])
    assert record["compute"]["precision"] in ("fp32", "bf16")
    assert len(record["hardware"]) == 1
    assert str(reference.root) not in text


def test_a_wrong_setting_is_refused_by_name_before_any_job(project):
    outcome = project.run("snakemake --cores 2 all --config budget=3 bugdets=1", fails=True)
    assert "budget: Input should be less than or equal to 1" in outcome.output
    assert "bugdets: unknown key; did you mean budgets?" in outcome.output
    assert not outcome.jobs


@pytest.mark.slow
def test_tables_need_no_data_weights_models_or_torch(project, tmp_path):
    clone = project.commit().clone(tmp_path / "clone")
    shutil.rmtree(clone.root / "data")
    clone.commit()
    shutil.rmtree(clone.generated)
    (clone.root / ".git/info/exclude").write_text("sitecustomize.py")
    (clone.root / "src/sitecustomize.py").write_text(BAN_TORCH)
    outcome = clone.run("snakemake --cores 2 tables", PYTHONPATH="src")
    assert not outcome.made
    assert clone.is_clean()
    assert "changed" not in outcome.output

    clone.edit("src/medtokenbudget/methods/after/lats.py", "TEMPERATURE = 0.5", "TEMPERATURE = 0.9")
    (clone.generated / "table-mine.tex").touch()
    note = "code has changed since results/tiny was made: predict, train."
    clone.edit("results/tiny/metrics.csv", "100.0", "99.0")
    output = clone.run("snakemake tables").output
    assert (clone.generated / "table-mine.tex").exists()
    assert note in output
    assert "metrics.csv was edited" in output


def test_help_and_dry_runs_need_no_torch(project):
    (project.root / "src/sitecustomize.py").write_text(BAN_TORCH)
    assert "inspect" in project.run("mtb --help", PYTHONPATH="src").output
    dry_run = project.run("snakemake -n all --config seeds=[1]", PYTHONPATH="src")
    assert "rule train:" in dry_run.output


@pytest.mark.slow
def test_the_ci_check_fails_on_a_table_that_the_results_do_not_give(project):
    (project.root / ".venv").symlink_to(sys.prefix)
    check = "make --old-file=.venv/ready check-tables"
    project.commit().run(check)
    project.edit("paper/generated/tiny/table1-strict.tex", "LATS", "Ours")
    assert "+LATS" in project.commit().run(check, fails=True).output


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_paper_compiles_with_awkward_names(wide, tmp_path):
    project = wide.copy(tmp_path / "copy")
    assert project.run("snakemake --cores 2 pdf").jobs[1:] == ["Compile the study's report"]
    log = (project.root / "paper/build/tiny.log").read_text(errors="replace")
    assert "tableS3-strict.tex" in log.replace("\n", "")
    assert "Float too large" not in log
    assert (project.root / "paper/build/tiny.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.slow
def test_kvasir_runs_on_a_miniature_archive_without_masks(project):
    project.use_miniature_kvasir(mirror="data")
    done = project.from_scratch()
    metrics = done.metrics()
    assert set(metrics["method"]) == set(done.params["studies"]["kvasir"]["methods"])
    assert metrics["accuracy"].notna().all()
    assert metrics["retention"].isna().all()
    table = (done.generated / "table9-paper.tex").read_text()
    assert "\nLATS & " in table
    assert "Unofficial files" in table
    assert "Empty" in (done.generated / "table7-paper.tex").read_text()


@pytest.mark.slow
def test_with_few_masks_the_oracle_has_retention_but_no_accuracy(project):
    for mask in sorted((project.root / "data/masks").iterdir())[::2]:
        mask.unlink()
    project.configure_study(methods=["oracle", "centre"])
    done = project.from_scratch()
    oracle = done.metrics().query("method == 'oracle'")
    assert oracle["accuracy"].isna().all()
    assert (oracle["retention_of_oracle"] == 100).all()
    assert "oracle/42" not in pd.read_csv(done.results / "predictions.csv")
    done.run("mtb verify")


def test_a_run_tells_what_it_does_and_ends_with_the_result(reference):
    output, jobs = reference.first_run.output, len(reference.first_run.jobs)
    assert "Train a method (tiny-strict-lats-42)" in reference.first_run.jobs
    counts = re.findall(r"^\[([\d/?]+)\]", output, re.M)
    assert (counts[0], counts[-1]) == ("1/?", f"{jobs + 2}/{jobs + 2}")
    assert {count.partition("/")[2] for count in counts} == {"?", str(jobs + 2)}
    assert not re.search("[0-9a-f]{16}", output)
    accuracy = reference.metrics().query("method == 'lats' and budget == 0.3")["accuracy"].item()
    assert re.search(rf"lats +0\.3 +{accuracy:.1f} ", output)
    assert f"Report: {reference.results / 'report.html'}" in output


@pytest.mark.slow
def test_any_published_file_is_a_target(project, reference):
    names = ["paper/generated/tiny/table3-strict.tex", "results/tiny/models/lats/model.json"]
    for name in names:
        (project.root / name).unlink()
    project.run(f"snakemake {' '.join(names)} results/tiny/claims.csv")
    assert project.differences_from(reference) == []
    outcome = project.run("snakemake paper/generated/tiny/table5-strict.tex", fails=True)
    assert "the study makes no paper/generated/tiny/table5-strict.tex" in outcome.output


def test_the_summary_lists_real_files(project):
    rows = [line.split("\t") for line in project.run("snakemake --summary").output.splitlines()]
    files = [row[0] for row in rows if len(row) > 1][1:]
    assert "results/tiny/report.html" in files
    assert sum(bool(re.search(r"work/tiny/train/strict-\w+-42/model", file)) for file in files) == 2
    assert all((project.root / file).exists() for file in files)


@pytest.mark.slow
def test_snakemakes_own_commands_work(project):
    graph = project.run("snakemake --rulegraph").output
    assert all(f'label = "{rule}"' in graph for rule in ("manifest", "train", "publish"))
    assert "paper_from_data" in project.run("snakemake --list-rules").output
    project.run("snakemake --report flow.html")
    assert "train" in (project.root / "flow.html").read_text()
    assert "Select jobs" in project.run("snakemake --verbose").output
    assert not project.run("snakemake --quiet all").jobs


def test_the_only_lints_are_those_that_the_manual_explains(project):
    output = project.run("snakemake --lint", fails=True).output
    assert set(re.findall(r"^    \* (.+):$", output, re.M)) == {
        "Mixed rules and functions in same snakefile.",
        "Specify a conda environment or container for each rule.",
    }


@pytest.mark.slow
def test_a_newcomer_adds_an_input_and_a_param_to_a_rule(project):
    rules, step = "workflow/rules/report.smk", "src/medtokenbudget/steps/render.py"
    start, code = "rule render:\n    input:\n", 'code=code("render"),'
    (notes := project.root / "notes.txt").write_text("one")
    project.edit(rules, start, start + '        notes="notes.txt",\n')
    project.edit(rules, code, code + " titel=lambda w: w.study,")
    project.edit(step, ") -> None:", '    notes: Path,\n    title: str = "",\n):')
    with (project.root / step).open("a") as source:
        source.write('    (out / "probabilities/a.csv").write_text(title + notes.read_text())\n')
    assert "The rule gives titel, which" in project.run("snakemake", fails=True).output

    project.edit(rules, "titel=", "title=")
    published = project.results / "artifacts/results/probabilities/a.csv"
    assert project.run("snakemake").steps == {"render"}
    notes.write_text("two")
    assert project.run("snakemake").steps == {"render"}
    assert published.read_text() == "tinytwo"

    project.edit(rules, code, code + " digits=2,")
    assert "cannot tell ['digits', 'title'] apart" in project.run("snakemake", fails=True).output
