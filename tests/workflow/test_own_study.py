"""A newcomer's four commands, from a built wheel, outside the checkout."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import zipfile

import pandas as pd
import pytest
from PIL import ImageOps

from medtokenbudget.cli.choices import CNNS
from medtokenbudget.config import validate_params
from medtokenbudget.data.synthetic import generate
from medtokenbudget.methods.registry import ACCELERATORS
from medtokenbudget.result_files import RECORD

from project import CANDIDATES, TINY, Project
from support import ROOT, save_npz, save_own_data, save_tiny_vit

NAME = "my étude $1"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Environment variables under which the wheel is found before the checkout."""
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    return {"PYTHONPATH": str(folder / "site")}


def test_init_leaves_out_what_the_data_does_not_allow_and_overwrites_nothing(tmp_path, installed):
    save_own_data(tmp_path, 60)
    table = pd.read_csv(tmp_path / "labels.csv", dtype=str)
    (tmp_path / "007").mkdir()
    table.assign(split=["train"] * 55 + ["val"] * 5).to_csv(tmp_path / "007/labels.csv")
    home, data = Project(tmp_path), "--images photos --labels 007/labels.csv"
    output = home.run(f"mtb init 007 {data} --all-methods", **installed).output
    assert "Without masks" in output
    assert "Without test images" in output
    study = validate_params(Project(tmp_path / "007").params).studies["007"]
    assert not {"oracle", "lats_mask_free", "lats_early", *ACCELERATORS} & set(study.methods)
    assert not study.fine_tuning
    assert (study.sources.images, study.sources.labels) == ("../photos", "labels.csv")
    assert "labels.csv" not in Project(tmp_path / "007").run("git status --short").output
    assert "already has params.yaml" in home.run(f"mtb init 007 {data}", fails=True).output

    save_npz(tmp_path / "cells.npz")
    output = home.run("mtb init cells --images cells.npz").output
    assert "56 images" in output
    assert re.search(r"The run takes about \d", output)
    proposed = validate_params(Project(tmp_path / "cells").params).studies["cells"]
    assert [*proposed.specs] == ["vanilla", "downscale_refitted", *CNNS]
    assert proposed.core_hours > 0


@pytest.mark.slow
def test_init_run_predict_and_then_both_front_doors(tmp_path, installed):
    save_own_data(tmp_path, 64)
    save_tiny_vit(tmp_path / "vit")
    table = pd.read_csv(tmp_path / "labels.csv", dtype=str)
    table.rename(columns={"label": "Befund"}).to_excel(tmp_path / "labels.xlsx", index=False)
    home, study, name = Project(tmp_path), Project(tmp_path / NAME), shlex.quote(NAME)
    data = "--images photos/ --labels labels.xlsx --label-column Befund --masks masks/"
    home.run(f"mtb init {name} {data}", **installed)
    small = {key: TINY[key] for key in ("image_size", "epochs")} | {"min_steps": 20}
    small["fine_tuning"] = {"tuned": CANDIDATES["tuned_short"]}
    study.configure_study(timed=[])
    study.configure_study(backbone="../vit", revision=None, methods=["lats", "tome"], **small)

    output = home.run(f"mtb run {name} --cores 2", **installed).output
    headline = json.loads((study.results / "metrics.json").read_text())
    assert f"{headline['strict']['lats']['retention']:.1f}" in output
    assert "-strict-lats-42)" in output
    assert f"Report: {study.results / 'report.html'}" in output

    shutil.copy(tmp_path / "photos/001.png", tmp_path / "new.png")
    model = shlex.quote(str(study.results / "models/lats"))
    assert "not a medical device" in home.run(f"mtb predict {model} new.png", **installed).output
    assert (tmp_path / "predictions/new_kept.png").exists()

    assert not study.run("snakemake", **installed).made
    assert not study.run("dvc repro", **installed).made
    study.commit()
    (tmp_path / "masks/001.png").unlink()
    assert "masks" in study.run("dvc exp run -S budget=0.5", **installed).steps
    assert "0 differ" in study.run("mtb verify --labels ../labels.xlsx", **installed).output


@pytest.mark.slow
def test_whatever_lies_in_a_study_folder_git_gets_nothing_of_a_patient(tmp_path):
    study = Project(tmp_path / "study")
    save_own_data(tmp_path, 64)
    save_tiny_vit(study.root / "vit")
    for number, sample in enumerate(generate(8)):
        (folder := study.root / "results/clinic" / sample.label).mkdir(parents=True, exist_ok=True)
        ImageOps.mirror(sample.image).save(folder / f"Smith{number}.png")
    Project(tmp_path).run("mtb init study --images photos --labels labels.csv")
    (study.root / "private.yaml").write_text("Smith0")
    (study.root / "left-out.txt").write_text("Smith0")
    clinic = {"images": "results/clinic", "leave_out_images": "left-out.txt"}
    small = {key: TINY[key] for key in ("image_size", "epochs", "min_steps")} | {"fine_tuning": {}}
    small["timed"] = []
    study.configure(seeds=[42], store="cache")
    study.configure_study(backbone="vit", methods=["centre"], external={"clinic": clinic}, **small)

    study.commit().run("dvc exp run -n first")
    (notes := study.results / "models/NOTES").write_text("Smith")
    study.run("dvc exp apply first")
    assert notes.exists()
    model = "results/study/models/centre"
    study.run(f"mtb predict {model} results/clinic --out paper/generated/study")
    study.run(f"mtb evaluate {model} --images results/clinic --out results/again")

    staged = study.staged()
    assert [name for name in staged if b"Smith" in name.encode() + staged[name]] == []
    made = json.loads((study.results / "provenance.json").read_bytes())["results"]
    tables = {f"results/study/{name}" for name in (*made, "provenance.json", RECORD)}
    (ref,) = re.findall(r"refs/exps/\S+/first", study.run("git for-each-ref").output)
    assert tables <= {*study.run(f"git ls-tree -r --name-only {ref}").output.split()}
    assert {name for name in staged if name.startswith("results/")} == tables
    assert {"dvc.lock", "models.dvc", "paper/generated/study/report.tex"} <= staged.keys()
    assert not [name for name in staged if re.search("figure3|cache|vit", name)]
