"""Fine-tuned candidates, the frontier and the recommendation, in the real graph."""

import json
import re
import shlex
import shutil

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file
from sklearn.metrics import log_loss

from medtokenbudget import hardware, load_model
from medtokenbudget.evaluation.calibration import tempered
from medtokenbudget.evaluation.checksums import vouch
from medtokenbudget.result_files import RECORD, RUNTIMES
from medtokenbudget.serving.card import read_card
from medtokenbudget.spreadsheets import read_csv, write_csv

from project import CANDIDATES
from support import save_classifier

ALL = "snakemake --cores 2 all"


def table(project, name):
    return pd.read_csv(project.results / f"{name}.csv")


def part(project, split):
    """Its files and their labels."""
    rows = read_csv(project.work / "manifest/strict.csv")
    rows = rows[rows["split"] == split]
    return [project.root / "data/photos" / file for file in rows["file"]], rows["label"].to_numpy()


def test_only_steps_change_the_backbone_and_only_its_first_blocks_are_kept(wide):
    stock = load_file(wide.root / "data/vit/model.safetensors")
    tuned, frozen = (
        load_file(wide.results / f"models/{name}_short/model.safetensors")
        for name in ("tuned", "frozen")
    )
    assert set(frozen) == {"weight", "bias"}
    name = "blocks.0.mlp.fc1.weight"
    assert 0 < np.abs(tuned[f"backbone.{name}"] - stock[name]).max() < 0.1
    assert not any("blocks.1." in name for name in tuned)
    cost = table(wide, "metrics").query("budget == 0.3").groupby("method")["gflops"].mean()
    assert cost["tuned_short"] == cost["frozen_short"] < cost["downscale"]
    assert "Fine-tuning" in (wide.generated / "report.tex").read_text()


def test_the_exported_model_has_the_last_weights(wide):
    history = json.loads((wide.work / "fine_tune/tuned_short-42/history.json").read_bytes())
    losses = [epoch["val_loss"] for epoch in history]
    assert sum(epoch["steps"] for epoch in history) == 16
    model, (files, labels) = load_model(wide.results / "models/tuned_short"), part(wide, "val")
    truth = [model.classes.index(label) for label in labels]
    found = log_loss(truth, model.predict(files), labels=range(len(model.classes)))
    assert found == pytest.approx(losses[-1], abs=1e-4)


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_bytes(project):
    tuned = CANDIDATES["tuned_merging"] | {"steps": 240}
    project.configure_study(fine_tuning={"tuned": tuned | {"blocks": 3}})
    assert "asks for 3 blocks, but the backbone has 2" in project.run(ALL, fails=True).output
    project.configure_study(fine_tuning={"tuned": tuned})
    expected = project.from_scratch()
    project.kill(ALL, lambda: any(project.root.glob(".store/cache/unfinished/*/.checkpoint")))
    assert "fine_tune" in project.run(ALL).steps
    assert "resuming after step" in project.logs("fine_tune")
    assert project.differences_from(expected) == []


@pytest.mark.slow
def test_a_study_of_candidates_alone_extracts_nothing_and_serves_each(project):
    save_classifier(project.root / "data/cnn")
    cnn = {"backbone": "data/cnn", "image_size": 96, "steps": 6, "batch_size": 8}
    candidates = {"cnn": cnn, "taught": cnn | {"masks": True}}
    candidates["small_vit"] = {"image_size": 16, "steps": 3, "masks": True}
    candidates["short_vit"] = {"blocks": 1, "steps": 3}
    project.configure(compute=project.params["compute"] | {"precision": "fp32"})
    project.configure_study(methods=[], epochs={}, fine_tuning={"cnn": cnn | {"blocks": 1}})
    assert "takes no method, keep or blocks" in project.run(ALL, fails=True).output
    project.configure_study(fine_tuning=candidates, frontier=["cnn", "taught"], timed=["frontier"])
    outcome = project.run(ALL)
    assert not outcome.steps & {"extract", "encode", "probe"}
    assert not re.search("Warning.*(ONNX|int8)", outcome.output)

    rows = project.metrics().set_index("method")
    assert rows.index[rows["retention"].isna()].tolist() == ["cnn"]
    contrasts = table(project, "contrasts")
    assert {*zip(contrasts["method"], contrasts["against"], strict=True)} == {("taught", "cnn")}
    assert "taught by masks gains" in (project.results / "report.html").read_text()
    for name in candidates:
        found = load_model(project.results / "models" / name).predict(part(project, "test")[0])
        temperature = read_card(project.results / "models" / name).temperature
        expected = tempered(project.predictions(name)[1].probabilities[0], temperature)
        assert found == pytest.approx(expected, abs=1e-4)
    timed = table(project, "frontier").groupby("model")["runtime"].agg(list)
    assert timed.to_dict() == {"cnn": ["torch", "onnx"], "taught": ["torch", "onnx"]}
    assert "0 differ" in project.run("mtb verify").output
    (command,) = re.findall("mtb export .*", project.run("mtb recommend").output)
    project.run(command)
    if shutil.which("pdflatex"):
        project.run("snakemake pdf")
    project.run("mtb predict results/tiny/models/taught data/photos/000.png")
    assert [*project.root.glob("predictions/*_kept.png")]

    project.configure_study(shown_masks=0, frontier=None, timed=[])
    assert "left out: small_vit, taught." in project.run(ALL).output


@pytest.mark.slow
def test_from_the_frontier_to_the_recommended_file(project):
    tuned = {"tuned": CANDIDATES["tuned_short"]}
    project.configure_study(fine_tuning=tuned, frontier=["lats", "tuned"])
    assert "Run `snakemake bench`" in project.run("mtb recommend", fails=True).output
    project.run("snakemake --cores 2 bench")
    rows = table(project, "frontier").set_index(["model", "runtime"])
    assert set(rows.index) == {(m, r) for m in ("lats", "tuned") for r in ("torch", "onnx", "int8")}
    assert set(rows["hardware"]) == {hardware.describe_cpu()}
    assert table(project, "speed")["method"].tolist() == ["vanilla", "tuned"]
    assert (project.generated / "figureL-strict.pdf").exists()
    timed = table(project, "speed").set_index("method").loc["tuned"]
    assert rows.at[("tuned", "torch"), "milliseconds"] == timed["latency_ms"]
    assert rows.at[("tuned", "torch"), "speed_up"] == timed["latency_speed_up"]
    assert "Speed-up, batch 16" in (project.generated / "report.tex").read_text()
    published = table(project, "metrics").set_index("method").at["tuned", "macro_f1"]
    assert rows.at[("tuned", "torch"), "macro_f1"] == pytest.approx(published, abs=1e-3)

    said = project.run("mtb recommend").output
    named, name, runtime = re.search(r"Recommended: (\w+) \((.*?),", said).group(0, 1, 2)
    best = rows.loc[name, {title: key for key, title in RUNTIMES.items()}[runtime]]
    assert named in (project.results / "report.html").read_text()
    (command,) = re.findall("mtb export .*", said)
    project.run(command)
    model = load_model(project.root / shlex.split(command)[3])
    for split, column in (("val", "val_accuracy"), ("test", "accuracy")):
        files, labels = part(project, split)
        right = np.array(model.classes)[model.predict(files).argmax(1)] == labels
        assert best[column] == pytest.approx(100 * right.mean(), abs=1e-3)

    stock = rows["milliseconds"] * rows["speed_up"]
    assert stock.min() == pytest.approx(stock.max(), rel=0.01)
    for name in ("speed.csv", "frontier.csv"):  # as a full disk leaves them
        (project.results / name).write_text("")
        assert f"{name} was edited, is damaged" in project.run("mtb verify", fails=True).output
    again = project.run("snakemake --cores 2 results/tiny/frontier_leads.csv")
    assert "0 differ" in project.run("mtb verify").output
    assert not again.steps & {"convert", "score", "fine_tune"}
    assert table(project, "frontier")["speed_up"].tolist() != rows["speed_up"].tolist()

    project.commit().edit("data/labels.csv", ",ragged,", ",regular,")
    assert "data/labels.csv changed after" in project.run("mtb recommend", fails=True).output
    project.run("git restore .")

    project.configure_study(fine_tuning={"tuned": tuned["tuned"] | {"steps": 5}})
    assert "frontier.csv is of other models" in project.run(ALL).output
    assert not (project.generated / "figureL-strict.pdf").exists()
    assert "is of other models" in project.run("mtb recommend", fails=True).output
    project.run("git restore .")  # which leaves the models, since they are DVC's
    stale = "tuned/model.safetensors was edited, is damaged, or is from another run"
    assert stale in project.run("mtb verify", fails=True).output
    # A limit that only the candidate meets, since the other model is as it was.
    rows = table(project, "frontier")
    rows.loc[rows["model"] == "tuned", "milliseconds"] = 0
    write_csv(rows, file := project.results / "frontier.csv")
    vouch(project.results / RECORD, [file])
    assert stale in project.run("mtb recommend --max-ms 0", fails=True).output

    project.configure_study(methods=["random"], fine_tuning={}, frontier=None)
    assert "There is nothing to time" in project.run("snakemake -n bench", fails=True).output
