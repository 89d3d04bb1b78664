"""`study: paper` in miniature, from a local mirror to the PDF, and DVC in a fresh clone."""

import json
import re
import shutil
import subprocess

import pandas as pd
import pytest
import yaml

from medtokenbudget.data.synthetic import generate

from project import TINY, Project
from support import ROOT, Mirror, default_params, encoded, save_npz, save_tiny_vit, save_zip

pytestmark = pytest.mark.slow
WITH_TEX = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
SMALL = {key: TINY[key] for key in ("image_size", "shard_size", "epochs", "min_steps")}
SMALL |= {"backbone": "workflow/vit", "revision": None, "precision": "fp32"}
TEXT = r"""<% set skin, cells = study("ham10000").main, study("bloodmnist").main %>
<% call finding(mean(skin, "oracle", "retention") > mean(skin, "random", "retention")) %>The oracle
keeps more of the lesion<% endcall %>. ToMe is << mean(cells, "tome", "speed_up") >> times as fast.
"""


def fresh_clone(root):
    """Of the files that git would hold, as they are now."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file() and not name.startswith("tests/"):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, root / name)
    save_tiny_vit(root / "workflow/vit")  # among the files that DVC watches
    (project := Project(root)).run("git init -q -b main")
    return project.commit()


def save_mirror(folder):
    """HAM10000 and BloodMNIST in miniature, under their official names."""
    folder.mkdir()
    samples = {f"ISIC_{number:07d}": sample for number, sample in enumerate(generate(64))}
    photos = {
        f"top/{name}.jpg": encoded(s.image.resize((300, 225)), "JPEG")
        for name, s in samples.items()
    }
    masks = {f"top/{name}_segmentation.png": encoded(s.mask) for name, s in samples.items()}
    save_zip(folder / "ISIC_2019_Training_Input.zip", photos)
    save_zip(folder / "HAM10000_segmentations_lesion_tschandl.zip", masks)
    labels = pd.get_dummies([sample.label for sample in samples.values()], dtype=float)
    labels.set_axis([*samples]).to_csv(
        folder / "ISIC_2019_Training_GroundTruth.csv", index_label="image"
    )
    ids = pd.DataFrame(
        {"image": [*samples], "lesion_id": [f"HAM_{s.lesion_id}" for s in samples.values()]}
    )
    ids.to_csv(folder / "ISIC_2019_Training_Metadata.csv", index=False)
    save_npz(folder / "bloodmnist_224.npz")
    return folder


@pytest.fixture(scope="module")
def miniature(tmp_path_factory):
    """Two of the paper's studies on a tiny backbone, and a text about them. Nothing has run."""
    folder = tmp_path_factory.mktemp("miniature")
    project, params = fresh_clone(folder / "project"), default_params()
    for made in [*project.root.glob("results/*/"), *project.root.glob("paper/generated/*/")]:
        shutil.rmtree(made)
    shutil.rmtree(project.root / "paper/prose/docs")
    for name in ("paper/paper.pdf", "paper/prose/README.md"):
        (project.root / name).unlink()
    text = TEXT + r"\nocite{*}\bibliographystyle{plain}\bibliography{references}"
    (project.root / "paper/prose/paper.tex").write_text(text)
    skin = {"methods": ["random", "oracle"], "seeds": [1], "external": None, "folds": None}
    skin |= {"fine_tuning": {}, "timed": [], "frontier": None}
    skin |= {"refit": False, "tune_priors": False}
    cells = {"methods": ["tome"], "keeps": [0.3], "seeds": [2], "tune_priors": False}
    params["studies"]["ham10000"] |= SMALL | skin
    params["studies"]["bloodmnist"] |= SMALL | cells
    params |= {"study": "paper", "paper": ["ham10000", "bloodmnist"], "budgets": [0.3, 1.0]}
    params |= {"mirror": str(save_mirror(folder / "mirror")), "allow_unofficial": True}
    (project.root / "params.yaml").write_text(yaml.safe_dump(params))
    return project.commit()


@WITH_TEX
@pytest.mark.parametrize(
    "command", ["snakemake --cores 8 all", "dvc repro", "dvc exp run -S budget=0.3"]
)
def test_each_command_goes_from_the_mirror_to_the_pdf(miniature, tmp_path, command):
    project = miniature.clone(tmp_path / "clone")
    outcome = project.run(command)
    assert (project.root / "paper/paper.pdf").read_bytes().startswith(b"%PDF")
    assert re.search(
        r"ToMe is \$\d\.\d\$ times", (project.root / "paper/generated/paper.tex").read_text()
    )
    assert {"download", "reduce", "unpack", "train", "encode", "speed"} <= outcome.steps
    before = outcome.output.partition("[1/")[0]
    assert re.search(r"To fetch.*ISIC_2019_Training_Input.zip.*bloodmnist_224", before, re.S)
    assert re.search(r"To run: ham10000, bloodmnist. That takes about \d", before)
    assert "These inputs are not the paper's: images, labels" in outcome.output
    for name, seed in {"ham10000": 1, "bloodmnist": 2}.items():
        record = json.loads((project.root / f"results/{name}/provenance.json").read_text())
        assert (record["params"]["seeds"], record["compute"]["precision"]) == ([seed], "fp32")
    assert not (project.root / "results/demo").exists()

    if command == "dvc repro":
        one_study_changes(project)
    elif command.startswith("snakemake"):
        a_finding_fails(project)


def one_study_changes(project):
    assert (project.root / "results/paper/models/bloodmnist-tome/model.json").exists()
    assert "up to date" in project.run("dvc repro").output
    studies = project.params["studies"]
    record = json.loads((project.root / "results/ham10000/provenance.json").read_text())
    studies["ham10000"] |= {"seeds": [1, 3], "pinned": record["data"]}
    project.commit().configure(studies=studies)
    outcome = project.run("dvc repro")
    assert outcome.costly == {"train/strict-random-3", "train/strict-oracle-3"}
    assert "study@bloodmnist' didn't change" in outcome.output
    assert "These are the paper's very inputs." in outcome.output


def a_finding_fails(project):
    (pdf := project.root / "paper/paper.pdf").unlink()
    project.edit("paper/prose/paper.tex", '"retention") >', '"retention") <')
    outcome = project.run("snakemake --cores 8 all", fails=True)
    assert "no longer borne out: The oracle keeps more of the lesion" in outcome.output
    assert not outcome.made
    assert pdf.exists()


def test_a_download_is_fetched_once_whatever_the_mirror_or_the_code(miniature, tmp_path):
    project, name = miniature.clone(tmp_path / "clone"), "ISIC_2019_Training_Metadata.csv"
    content, target = b"image,lesion_id\n", f"snakemake work/downloads/{name}/{name}"
    catalogue = "src/medtokenbudget/data/official/catalogue.py"
    project.edit(
        catalogue,
        '1_214_351, "8ca5fdef200ffd8579f48c823b504f7e"',
        '16, "233d2b4850667a1a06c5d412311472e9"',
    )
    with Mirror({name: content}) as mirror:
        project.configure(mirror=mirror.url, allow_unofficial=False)
        assert project.run(target).costly == {f"download/{name}"}
    project.configure(mirror="http://127.0.0.1:9")
    project.edit("src/medtokenbudget/data/official/download.py", "ATTEMPTS = 6", "ATTEMPTS = 1")
    shutil.rmtree(project.root / "work")
    assert not project.run(target).made
    files = [file for file in project.root.rglob("*.csv") if file.is_file()]
    copies = [file for file in files if not file.is_symlink() and file.read_bytes() == content]
    assert len(copies) == 1


def test_dvc_shows_the_papers_studies_in_a_fresh_clone_and_applies_an_experiment(tmp_path):
    project = fresh_clone(tmp_path / "clone")
    graph = re.sub(r"\w+/dvc.yaml:", "", project.run("dvc dag --dot").output)
    metrics, experiments = (project.run(f"dvc {c} show --json").output for c in ("metrics", "exp"))
    for name in project.params["paper"]:
        assert f'"study@{name}" -> "record@{name}"' in graph
        assert f'"record@{name}" -> "paper"' in graph
        assert f'"{name}": {{"origin"' in metrics
        assert f'"{name}": {{"origin"' in experiments
    assert "failed" not in project.run("dvc metrics show").output
    project.run("dvc repro --dry")

    project.configure_study(**SMALL, synthetic_images=60, methods=["centre"], seeds=[1])
    outcome = project.commit().run("dvc exp run -n quarter -S budget=0.25")
    assert "snakemake --cores 8 all --config study=paper" in outcome.output
    changed = {line[3:] for line in project.run("git status --porcelain").output.splitlines()}
    assert changed == {"dvc.lock", "results/dvc.lock", "models.dvc", "params.yaml", "metrics.json"}
    assert all("SYNTHETIC" in file.read_text() for file in project.generated.glob("*.tex"))
    published = project.published()
    project.run("git reset -q --hard")
    shutil.rmtree(project.results / "models")
    project.run("dvc exp apply quarter")
    assert project.params["budget"] == 0.25
    assert project.published() == published
