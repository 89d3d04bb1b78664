"""What earlier releases stored must still open. Each zip is a finished, synthetic study."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from safetensors.numpy import load_file

from medtokenbudget import load_model
from medtokenbudget.evaluation.provenance import FORMAT
from medtokenbudget.evaluation.verification import verify
from medtokenbudget.pipeline.deployment import checked_recommendation
from medtokenbudget.report.html.page import render_page
from medtokenbudget.report.outcome import advice
from medtokenbudget.report.reproduction import Report
from medtokenbudget.report.results import files_of
from medtokenbudget.serving.onnx_export import export_onnx

from project import Project

TIED = "norm"  # an untrained backbone's norms are all but equal, and each CPU ranks its own way


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.zip")), ids=lambda file: file.stem)
def study(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path)
    return Project(tmp_path / "study")


def test_results_verify(study):
    found = verify(study.results)
    assert found.checked > 100
    assert found.differences == []


def test_results_verify_from_what_git_holds_and_an_edit_shows(study, tmp_path):
    labels = [tmp_path / "labels.csv"]
    table = pd.read_csv(file := study.results / "merging.csv")
    whole = shutil.copytree(study.results, tmp_path / "whole")
    shutil.rmtree(study.results / "artifacts")
    assert verify(study.results).differences == verify(study.results, labels).differences == []
    table.assign(accuracy=table["accuracy"] + 1).to_csv(file, index=False)
    shutil.copy(file, whole)
    for found in (verify(whole), verify(study.results, labels)):
        assert re.search("method vanilla, seed 42.*: accuracy is", "\n".join(found.differences))


def test_results_open_whole_and_are_left_as_they_are(study):
    before = study.published()
    stored = json.loads((study.results / "provenance.json").read_bytes())
    report = Report(files_of(study.results))
    assert "<table" in render_page(report, [], None)
    assert verify(study.results).checked
    assert study.published() == before

    record, narrow = report.provenance, stored["format"] < 3
    assert (record["format"], record["data"]) == (FORMAT, {})
    assert any("too narrow" in warning for warning in report.warnings) == narrow
    assert ("widened by the variation between seeds" in report.rule) != narrow
    # Not today's default, which these runs did not have.
    assert record["study"]["probe_penalty"] == stored["study"].get("probe_penalty", 0)
    if (study.results / "frontier.csv").exists():
        assert set(report.frontier["model"]) == {"vanilla", "tuned"}
        assert report.main.speed is not None
        assert "Recommended: " in "\n".join(advice(*checked_recommendation(study.results)))


def test_models_are_not_recommended_by_the_figures_of_another_run(study):
    if (study.results / "frontier.csv").exists():
        assert "frontier.csv" in verify(study.results).unchecked
        assert "Recommended: " in study.run("mtb recommend").output
        (entry,) = study.results.glob("artifacts/fine_tune/*-42-*")
        entry.rename(entry.with_name("under-another-key"))
        assert "may not be those of" in study.run("mtb recommend", fails=True).output


def test_models_predict_what_they_did(study, tmp_path):
    for model in study.results.glob("models/*/"):
        predicts_alike(study, model, tmp_path)


@pytest.mark.slow
def test_models_export(study, tmp_path):
    for model in {min(study.results.glob("models/*/")), *study.results.glob(f"models/{TIED}")}:
        agreement = export_onnx(model, tmp_path / f"{model.name}.onnx", trust_code=True)
        assert np.median(agreement.differences) < (1e-2 if model.name == TIED else 1e-3)


def test_an_onnx_file_predicts_what_it_did():
    model = load_model(Path(__file__).parent / "onnx-1.onnx")
    ramp = np.arange(32 * 32 * 3).astype(np.uint8).reshape(32, 32, 3)
    assert model.classes == ["ragged", "reddish", "regular", "speckled"]
    assert model.predict([ramp])[0] == pytest.approx([0.9997, 1.33e-5, 2.47e-4, 8.11e-6], rel=0.02)


@pytest.mark.parametrize(("brightest", "bits"), [(255, 8), (4095, 12), (65535, 16)])
def test_an_earlier_model_still_scales_each_image_by_its_own_depth(brightest, bits):
    model = load_model(Path(__file__).parent / "onnx-1.onnx")
    deep = np.linspace(0, brightest * 0.4, 32 * 32).astype(np.uint16).reshape(32, 32)
    shown = (deep >> (bits - 8)).astype(np.uint8)
    assert (model.predict([Image.fromarray(deep)]) == model.predict([shown])).all()


def predicts_alike(study, model, tmp_path):
    (manifest,) = study.results.glob("artifacts/manifest/*/strict.csv")
    files = pd.read_csv(manifest).query("split == 'test'")["file"]
    photos = [tmp_path / "photos" / file for file in files]
    found = load_model(model, trust_code=True).predict(photos)
    tolerance = 1e-2 if model.name == TIED else 2e-4
    assert found == pytest.approx(stored_probabilities(study, model.name), abs=tolerance)


def stored_probabilities(study, method):
    """The first seed's at the headline budget, read as each format laid them out."""
    keep = 1 if method == "vanilla" else 0.3
    if any(study.results.glob("artifacts/*/*/run.json")):
        return study.predictions(method)[keep].probabilities[0]
    after, within = (
        [load_file(file) for file in study.results.glob(f"artifacts/{name}-*/predictions.*")]
        for name in (f"predict/strict-{method}", f"classify/{method}-{keep}")
    )
    return after[0]["probabilities"][:, 0] if after else within[0]["probabilities"][0]


@pytest.mark.slow
def test_the_folder_is_upgraded_with_its_edits_and_loses_no_model(study):
    before, models = study.metrics(), files_in(study.results / "models")
    study.edit("profiles/default/config.yaml", "cores: all", "cores: 2\nkeep-going: true")
    study.edit("profiles/slurm/config.yaml", "jobs: 100", "jobs: 7")
    study.edit("dvc.yaml", "stages:\n", "stages:\n  mine:\n    cmd: touch mine.txt\n")
    study.edit("Snakefile", "rule study:", "# My note.\nrule study:")
    (notes := study.results / "models/notes.txt").write_text("mine")

    assert "upgraded to format 2" in study.run("snakemake tables").output
    assert (study.generated / "tableS1-strict.tex").exists()
    assert "0 differ" in study.run("mtb verify").output
    profile = (study.root / "profiles/default/config.yaml").read_text()
    assert all(line in profile for line in ("cores: 2", "keep-going: true", "cache: [download]"))
    assert not re.search("12000|rerun-triggers|drop-metadata", profile)
    assert "jobs: 7" in (study.root / "profiles/slurm/config.yaml").read_text()
    assert "# My note." in (study.root / "Snakefile").read_text()

    output = study.run("mtb run").output
    assert "Report:" in output
    assert "upgraded to" not in output
    after, steady = study.metrics().query("stage == 'after'"), before["method"] != TIED
    assert not (study.results / "merging.csv").exists()
    assert after[["method", "budget"]].equals(before[["method", "budget"]])
    assert not [*study.results.glob("artifacts/*/*/stamp.json")]
    assert notes.read_text() == "mine"
    assert "0 differ" in study.run("mtb verify").output
    assert after["retention"][steady].equals(before["retention"][steady])

    kept = study.root / "before-upgrade" / study.results.name
    assert files_in(kept / "models").items() >= models.items()
    assert verify(kept).differences == []
    assert load_model(kept / "models/vanilla").classes
    study.run("git init -q")
    assert not study.run("dvc repro").made
    assert (study.root / "mine.txt").exists()
    assert not [name for name in study.staged() if re.search("before-upgrade|mine|notes", name)]


def files_in(folder):
    return {f.relative_to(folder): f.read_bytes() for f in folder.rglob("*") if f.is_file()}
