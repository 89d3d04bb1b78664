"""Whole studies of DICOM files, and of the built-in sets in their official layouts."""

import json
import lzma
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from medtokenbudget import load_model
from medtokenbudget.data.official.catalogue import CATALOGUE
from medtokenbudget.data.synthetic import generate

from project import TINY, Project
from support import Mirror, dicom, save_brain_mri, save_tiny_vit

pytestmark = pytest.mark.slow
SMALL = {key: TINY[key] for key in ("image_size", "shard_size", "epochs")} | {"revision": None}
SMALL |= {"min_steps": 0, "folds": None, "claim_budget": 0.3}


def test_no_patient_is_named_in_git_or_the_report_and_left_out_rows_are_counted(tmp_path):
    rows = ["image,label,lesion_id", "blank,,"]
    for number, sample in enumerate(generate(64)):
        patient, pixels = f"Zq{number // 2}", np.asarray(sample.image.convert("L").resize((40, 40)))
        (file := tmp_path / f"part{number % 2}/{patient}-{number}").parent.mkdir(exist_ok=True)
        header = {"PatientID": patient, "PatientName": "Zq^Name"}
        header["BurnedInAnnotation"] = "YES" if number % 2 else "NO"
        file.write_bytes(dicom(pixels.astype(np.int16), **header))
        rows.append(f"{file.name},{number // 2 % 2},ZqLesion{number}")
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    save_tiny_vit(tmp_path / "vit")
    home, study = Project(tmp_path), Project(tmp_path / "study")
    data = "--images part0 --images part1 --labels labels.csv --leave-out unlabelled"
    assert "64 images in 32 groups" in home.run(f"mtb init study {data}").output
    study.configure(seeds=[42], budgets=[0.3])
    study.configure_study(backbone="../vit", methods=["lats", "tome"], keeps=[0.3], **SMALL)
    study.configure_study(fine_tuning={})
    study.run("snakemake --cores 2")

    tracked = study.commit().run("git ls-files").output.splitlines()
    assert "results/study/predictions.csv" in tracked
    for name in [*tracked, "results/study/report.html"]:
        content = (study.root / name).read_bytes()
        if name.endswith(".xz"):  # names could lie only in the header; the rest is numbers
            content = lzma.decompress(content)
            content = content[: 8 + int.from_bytes(content[:8], "little")]
        text = content.decode(errors="ignore")
        text = re.sub(r"base64,[\w+/=]+", "", text)
        assert name.endswith(".pdf") or not re.search(r"Zq(\d|Lesion|\^)", text), name
    (manifest,) = study.results.glob("artifacts/manifest/strict.csv")
    assert pd.read_csv(manifest)["patient_id"].tolist() == [f"Zq{n // 2}" for n in range(64)]
    rows_without_a_name = {str(row) for row in pd.read_csv(manifest)["row"][::2]}
    page = (study.results / "report.html").read_text()
    assert set() < set(re.findall(r"row (\d+) in the manifest", page)) <= rows_without_a_name
    for report in (study.results / "report.html", study.generated / "report.tex"):
        assert "Images left out: 1 without a class." in report.read_text()
    assert "0 differ" in study.run("mtb verify --labels ../labels.csv").output
    assert "part0/Zq0-0," in home.run("mtb predict study/results/study/models/tome part0").output


def test_a_model_reads_a_dark_image_on_its_studys_scale_of_greys(tmp_path):
    project = Project.create(tmp_path / "project")
    for number, file in enumerate(sorted(project.root.glob("data/photos/*"))):
        grey = np.asarray(Image.open(file).convert("L"), np.uint16)
        Image.fromarray(grey * (8 if number else 32)).save(file)  # alone, most would fill 11 bits
    project.configure(compute=project.params["compute"] | {"precision": "fp32"})
    project.configure_study(methods=["no_pruning"])
    project.run("snakemake --cores 2")
    project.run("mtb export results/tiny/models/no_pruning a.onnx")

    tested = pd.read_csv(project.work / "manifest/strict.csv").query("split == 'test'")["file"]
    stored = project.predictions("no_pruning")[0.3].probabilities[0]
    for model in (project.results / "models/no_pruning", project.root / "a.onnx"):
        found = load_model(model).predict(project.root / "data/photos" / file for file in tested)
        assert found == pytest.approx(stored, abs=1e-3)


def test_brain_mri_from_a_mirror_that_lacks_one_file(tmp_path):
    project = Project.create(tmp_path / "project")
    (*_, last), _ = save_brain_mri(project.root / "data")
    project.configure(study="brain_mri", mirror="data", allow_unofficial=True)
    project.configure_study(backbone="data/vit", methods=["lats", "oracle"], **SMALL)
    project.configure_study(protocols=["strict"], fine_tuning={}, frontier=None)
    with Mirror({CATALOGUE[last.name].url.rpartition("/")[2]: last.read_bytes()}) as publisher:
        last.unlink()
        catalogue = "src/medtokenbudget/data/official/catalogue.py"
        project.edit(catalogue, "https://ndownloader.figshare.com/files", publisher.url)
        refused = project.run("snakemake --cores 2", fails=True).output
        assert f"To fetch, unless the store has it: {publisher.url}/" in refused
        (kept,) = re.findall(r"It is kept as (.*)\. To use it, put it in a `mirror`", refused)
    Path(kept).rename(last)
    project.run("snakemake --cores 2")
    record = json.loads((project.results / "provenance.json").read_text())
    assert (record["origin"], record["images"]) == ("unofficial", 64)
    assert record["classes"] == ["glioma", "meningioma", "pituitary"]
    assert project.metrics()["retention"].notna().all()
