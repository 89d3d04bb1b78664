"""docs/example.md, command by command, on a few synthetic images and with tiny backbones."""

import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from medtokenbudget import load_model
from medtokenbudget.errors import UserError
from medtokenbudget.serving.card import read_card
from medtokenbudget.spreadsheets import read_csv

from project import Project
from support import ROOT, save_classifier, save_own_data, save_tiny_vit

pytestmark = pytest.mark.slow
BAN = "import sys; sys.modules.update(torch=None, onnx=None, medtokenbudget=None)\n"


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.S)
    return "".join(blocks).replace("\\\n", "").splitlines()


def save_data(home):
    save_own_data(home, 120)
    table = pd.read_csv(home / "labels.csv", dtype=str).replace({"ragged": "MEL"})
    table = table.assign(sex=["female", "male"] * 60, age=range(120))
    table[["image", "label"]].to_csv(home / "labels.csv", index=False)
    table.drop(columns="label").to_csv(home / "metadata.csv", index=False)
    table.to_csv(home / "clinic.csv", index=False)
    shutil.copytree(home / "photos", home / "clinic")
    shutil.copy(home / "photos/000.png", home / "new.jpg")


def shrink(study):
    """Only the backbones, their sizes and the steps differ from what `mtb init` wrote."""
    save_tiny_vit(study.root / "vit")
    save_classifier(study.root / "cnn")
    small = {"backbone": "cnn", "revision": None, "image_size": 64, "steps": 8}
    proposed = study.params["studies"]["my-study"]["fine_tuning"]
    candidates = {name: keys | small for name, keys in proposed.items()}
    study.configure_study(backbone="vit", revision=None, image_size=32, fine_tuning=candidates)


def test_from_images_to_a_file_that_flags(tmp_path):
    save_data(tmp_path)
    home, study, said = Project(tmp_path), Project(tmp_path / "my-study"), {}
    for command in commands("docs/example.md"):
        said[command.split()[1]] = home.run(command).output
        if command.startswith("mtb init"):
            shrink(study)
    assert {*said} == {"init", "run", "export", "predict", "evaluate"}
    assert said["init"].count("needs 22 lesions") == said["run"].count("needs 22 lesions") == 1
    assert re.search(r"The run takes about \d", said["init"])

    # One recommendation, everywhere.
    (named,) = re.findall(r"Recommended: .*?\)", said["run"])
    page = (study.results / "report.html").read_text()
    assert all(
        named in text for text in (said["export"], page, home.run("mtb recommend my-study").output)
    )
    for part in ("Subgroups", "age: up to", "sex: male", "Calibration", "Where the model looked"):
        assert part in page
        assert part in (tmp_path / "evaluation/report.html").read_text()
    assert "The claims" not in page
    assert all(len(read_csv(file)) for file in study.results.glob("*.csv"))
    assert "0 differ" in study.run("mtb verify").output

    # The file is the model that was scored: calibrated, and with its runtime's threshold.
    model, name = load_model(tmp_path / "model.onnx"), named.split()[1]
    runtime = "int8" if "int8" in named else "onnx"
    rows = read_csv(study.work / "manifest/strict.csv")
    found = model.predict(tmp_path / "photos" / file for file in rows["file"])
    flagged, melanoma = model.flagged(found), rows["label"] == "MEL"
    assert flagged[rows[melanoma & (rows["split"] == "val")].drop_duplicates("group").index].all()
    measures = read_csv(study.results / "frontier_measures.csv").query("by.isna()")
    measures = measures.query("model == @name and runtime == @runtime").set_index("measure")["mean"]
    tested, column = rows["split"] == "test", model.classes.index("MEL")
    assert measures["flagged_specificity"] == pytest.approx(
        100 * np.mean(~flagged[tested & ~melanoma]), abs=1e-3
    )
    assert measures["expected"] == pytest.approx(100 * found[tested, column].mean(), abs=1e-2)
    card = json.loads((study.results / "models" / name / "model.json").read_bytes())
    assert card["threshold"]["by_runtime"][runtime] == model.threshold.probability
    with pytest.raises(UserError, match="chosen in fp32"):
        load_model(study.results / "models" / name, precision="bf16")

    with pytest.raises(UserError, match="no threshold for the runtime int8"):
        read_card(study.results / "models/mobilenet").in_runtime("int8")

    assert read_csv(tmp_path / "predictions/predictions.csv")["flagged"].item() == flagged[0]
    (lines,) = re.findall(
        r"```python\n(import json\n.*?)```", (ROOT / "docs/serving.md").read_text(), re.S
    )
    printed = subprocess.check_output([sys.executable, "-c", BAN + lines], cwd=tmp_path, text=True)
    assert printed.splitlines()[-1] == f"MEL flagged: {flagged[0]}"


def test_the_readme_has_the_examples_commands():
    readme = [line.partition("#")[0].split() for line in commands("README.md")]
    assert all(command.split() in readme for command in commands("docs/example.md")[:4])
