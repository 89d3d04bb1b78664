"""What each change reruns, and that the outcome is that of a run from scratch."""

import os
import shutil

import pytest
from PIL import Image, ImageOps

from project import EVERY_STAGE, TAIL, TINY
from support import save_the_manuals_methods

pytestmark = pytest.mark.slow
ALL = "snakemake --cores 2 all"


def assert_as_from_scratch(project):
    assert project.differences_from(project.from_scratch()) == []


def test_one_core_gives_the_bytes_of_eight(mixed, tmp_path):
    clone = mixed.clone(tmp_path / "elsewhere")
    table = "paper/generated/tiny/table1-strict.tex"
    assert clone.run(f"snakemake --cores 1 {table}").made == mixed.first_run.made
    assert {"train", "scorer", "encode", "probe", "tune", "fine_tune"} <= mixed.first_run.steps
    assert clone.differences_from(mixed) == []


def test_with_tuned_priors_a_new_rate_reruns_only_their_methods_passes(mixed, tmp_path):
    project = mixed.copy(tmp_path / "copy")
    project.configure(train=project.params["train"] | {"lr": 0.01})
    outcome = project.run(ALL)
    assert outcome.steps == {"train", "probe", "tune", "encode", "classify"} | TAIL
    assert {n for n in outcome.made if "encode" in n} == {"encode/spatial_tome-test-0000"}
    assert_as_from_scratch(project)


def test_a_seed_added(project):
    project.configure(seeds=[42, 43])
    outcome = project.run(ALL)
    assert outcome.costly == {"train/strict-lats-43", "train/strict-random-43"}
    assert outcome.steps == {"train"} | TAIL - {"export"}
    assert_as_from_scratch(project)


def test_methods_added_one_of_them_from_the_manual(project):
    save_the_manuals_methods(project.root)
    project.configure_study(methods=["random", "lats", "centre", "outlier.py:Outlier"])
    assert project.run(ALL).costly == {"train/strict-centre-42", "train/strict-Outlier-42"}
    assert "\nOutlier & " in (project.generated / "table1-strict.tex").read_text()

    project.edit("outlier.py", "return -", "return ")
    assert project.run(ALL).costly == {"train/strict-Outlier-42"}
    assert_as_from_scratch(project)


def test_the_manuals_method_inside_the_backbone(mixed, tmp_path):
    project = mixed.copy(tmp_path / "copy")
    save_the_manuals_methods(project.root)
    project.configure_study(methods=[*EVERY_STAGE["methods"], "unlike.py:Unlike"])
    own = {"encode/Unlike-test-0000", "classify/Unlike", "export/Unlike"}
    assert project.run(ALL).made == own | TAIL - {"predict", "export"}
    project.run("snakemake results/tiny/speed.csv")
    assert "Unlike" in (project.results / "speed.csv").read_text()


def test_a_source_file_edited(project, reference):
    project.edit(
        "src/medtokenbudget/methods/after/lats.py", "return (per_image", "return -(per_image"
    )
    outcome = project.run(ALL)
    assert outcome.costly == {"train/strict-lats-42"}
    assert "predict/strict-random-budgets" not in outcome.made
    assert not project.metrics().equals(reference.metrics())
    assert_as_from_scratch(project)

    project.edit("src/medtokenbudget/report/templates/table.tex", r"\small", r"\footnotesize")
    assert project.run(ALL).steps == {"latex"}


def test_a_label_changed(project):
    project.edit("data/labels.csv", "\n001,regular,", "\n001,ragged,")
    # The published files exist, and the manifest's checkpoint is pending.
    assert project.run("snakemake results/tiny/metrics.csv").steps == {"manifest", "train"} | TAIL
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
    outcome = project.run(f"{ALL} --forcerun train")
    assert outcome.costly == {"train/strict-random-42", "train/strict-lats-42"}
    assert outcome.steps == {"train"} | TAIL
    assert project.differences_from(reference) == []


def test_reclaiming_loses_nothing(project, reference):
    assert "Freed" in project.run("snakemake reclaim").output
    assert not list(project.root.glob(".store/extract/*/"))
    assert "Nothing to be done" in project.run(ALL).output

    shutil.rmtree(project.root / ".store")
    assert project.run(ALL).steps == TAIL - {"predict"}
    assert project.differences_from(reference) == []


def test_two_studies_in_one_command_are_both_brought_up_to_date(project, reference):
    both = "snakemake results/tiny/metrics.csv paper/generated/other/table1-strict.tex"
    project.run(both)
    other = (project.root / "results/other/metrics.csv").read_text()
    shutil.rmtree(project.root / ".snakemake")
    shutil.rmtree(project.root / ".store/train")
    for study in ("tiny", "other"):
        project.edit(f"results/{study}/metrics.csv", "100.0", "999.0")
    outcome = project.run(both)
    assert sorted(outcome.jobs) == ["Publishing to results/other", "Publishing to results/tiny"]
    assert (project.root / "results/other/metrics.csv").read_text() == other
    assert project.differences_from(reference) == []


def test_a_study_whose_name_begins_with_anothers(mixed, tmp_path):
    project = mixed.copy(tmp_path / "copy")
    studies = project.params["studies"]
    small = studies["tiny"] | {"methods": ["tome"]}
    project.configure(study="tiny-small", studies=studies | {"tiny-small": small})
    project.run(ALL)
    assert (project.results / "models/tome/model.json").exists()


def test_any_folder_of_the_store_may_be_deleted(project, reference):
    shutil.rmtree(project.results / "artifacts")
    shutil.rmtree(project.entry("backbone"))
    assert project.run(ALL).made == {"backbone"}
    assert project.differences_from(reference) == []


def test_a_stored_file_is_a_target_only_under_its_own_key(project):
    model = (project.entry("train/strict-random-42") / "model.safetensors").relative_to(
        project.root
    )
    assert project.run(f"snakemake --force {model}").made == {"train/strict-random-42"}
    project.configure(seeds=[1])
    assert "belongs to other settings" in project.run(f"snakemake -f {model}", fails=True).output


def test_data_from_the_future_or_with_braces_in_its_name(project):
    (project.root / "data/masks").rename(project.root / "data/{masks}")
    os.utime(project.root / "data/labels.csv", (2**33, 2**33))
    project.configure_study(sources=TINY["sources"] | {"masks": ["data/{masks}"]}, shown_masks=99)
    assert "manifest" in project.run(ALL).steps
