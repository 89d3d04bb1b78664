"""What each change reruns, and that the outcome is that of a run from scratch."""

import re
import shutil

import pytest
from PIL import Image, ImageOps

from project import TAIL
from support import ROOT

pytestmark = pytest.mark.slow
ALL = "snakemake --cores 2 all"


def assert_as_from_scratch(project):
    assert project.differences_from(project.from_scratch()) == []


def test_one_core_gives_the_bytes_of_eight(reference, tmp_path):
    clone = reference.clone(tmp_path / "elsewhere")
    assert clone.run("snakemake --cores 1 all").made == reference.first_run.made
    assert clone.differences_from(reference) == []


def test_a_seed_added(project):
    project.configure(seeds=[42, 43])
    outcome = project.run(ALL)
    assert outcome.costly == {"train/strict-lats-43", "train/strict-random-43"}
    assert outcome.steps == {"train"} | TAIL - {"export"}
    assert_as_from_scratch(project)


def test_methods_added_one_of_them_from_the_manual(project):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.S)
    (project.root / "outlier.py").write_text(example[1])
    project.configure_study(methods=["random", "lats", "centre", "outlier.py:Outlier"])
    assert project.run(ALL).costly == {"train/strict-centre-42", "train/strict-Outlier-42"}
    assert "\nOutlier & " in (project.generated / "table1-strict.tex").read_text()

    project.edit("outlier.py", "return -", "return ")
    assert project.run(ALL).costly == {"train/strict-Outlier-42"}
    assert_as_from_scratch(project)


def test_a_source_file_edited(project, reference):
    # `lats` imports `losses`; nothing else does.
    project.edit("src/medtokenbudget/routing/losses.py", "return (per_image", "return -(per_image")
    outcome = project.run(ALL)
    assert outcome.costly == {"train/strict-lats-42"}
    assert "predict/strict-random-42" not in outcome.made
    assert not project.metrics().equals(reference.metrics())
    assert_as_from_scratch(project)

    project.edit("src/medtokenbudget/report/templates/table.tex", r"\small", r"\footnotesize")
    assert project.run(ALL).steps == {"latex", "figures", "page"}


def test_a_label_changed(project):
    project.edit("data/labels.csv", "\n001,regular,", "\n001,ragged,")
    assert project.run(ALL).steps == {"manifest", "train"} | TAIL
    assert_as_from_scratch(project)


def test_an_image_changed(project):
    path = project.root / "data/photos/040.png"
    ImageOps.flip(Image.open(path)).save(path)
    trained = {"train/strict-lats-42", "train/strict-random-42"}
    assert project.run(ALL).costly == {"extract/view0-shard0001", *trained}
    assert_as_from_scratch(project)


def test_a_mask_changed(project):
    Image.new("L", (64, 48), 255).save(project.root / "data/masks/040.png")
    assert project.run(ALL).costly == {"train/strict-lats-42"}
    assert_as_from_scratch(project)


def test_git_restores_old_results_under_new_settings(project, reference):
    project.commit().configure(budget=0.5)
    project.run(ALL)
    newer = project.commit().published()

    project.run("git checkout -q HEAD~1")
    assert not project.run(ALL).made
    assert project.differences_from(reference) == []

    project.run("git checkout -q main -- params.yaml")
    assert not project.run(ALL).made
    assert project.published() == newer


def test_forcerun_really_reruns_and_gives_the_same_bytes(project, reference):
    outcome = project.run(f"{ALL} --forcerun train_heads")
    assert outcome.costly == {"train/strict-random-42"}
    assert outcome.steps == {"train"} | TAIL - {"export"}
    assert project.differences_from(reference) == []


def test_reclaiming_loses_nothing(project, reference):
    assert "Freed" in project.run("snakemake reclaim").output
    assert not (project.root / ".store/extract").exists()
    assert "Nothing to be done" in project.run(ALL).output

    shutil.rmtree(project.root / ".store")
    assert project.run(ALL).steps == TAIL - {"predict"}
    assert project.differences_from(reference) == []
