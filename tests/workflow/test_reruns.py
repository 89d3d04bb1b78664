"""What each change reruns, and that the outcome is that of a run from scratch."""

import os
import shutil

import pandas as pd
import pytest
from PIL import Image, ImageOps

from project import EVERY_STAGE, RELINK, TAIL, TINY, Project
from support import save_the_manuals_methods

pytestmark = pytest.mark.slow
ALL = "snakemake --cores 2 all"
TRAINED = {"train/strict-lats-42", "train/strict-random-42"}
TRAINING = {"train", "predict"} | TAIL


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
    assert outcome.steps == {"probe", "tune", "encode"} | TRAINING
    assert {n for n in outcome.made if "encode" in n} == {"encode/spatial_tome-test-0000"}
    assert_as_from_scratch(project)


def test_a_seed_added_and_taken_away(project, reference):
    project.configure(seeds=[42, 43])
    outcome = project.run(ALL)
    assert outcome.costly == {"train/strict-lats-43", "train/strict-random-43"}
    assert outcome.steps == TRAINING - {"export"}
    assert_as_from_scratch(project)

    project.configure(seeds=[42])
    assert project.run(ALL).steps == TAIL - {"export"}
    assert project.differences_from(reference) == []


def test_a_new_rate_and_back_and_forcing_repeats_nothing_costly(project, reference):
    train = project.params["train"]
    project.configure(train=train | {"lr": 0.01})
    assert project.run(ALL).steps == TRAINING
    assert not project.metrics().equals(reference.metrics())
    project.configure(train=train)
    assert project.run(ALL).steps == TAIL
    assert project.run(f"{ALL} --forceall").steps == RELINK
    assert project.differences_from(reference) == []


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
    own = {"encode/Unlike-test-0000", "predict/strict-Unlike-budgets", "export/Unlike"}
    assert project.run(ALL).made == own | TAIL - {"export"}
    project.run("snakemake results/tiny/speed.csv")
    assert "Unlike" in (project.results / "speed.csv").read_text()


def test_a_source_file_edited(project, reference):
    project.edit("src/medtokenbudget/steps/train.py", "Train a method", "Teach a method")
    project.edit("src/medtokenbudget/steps/train.py", "    if lender:", "    if lender:  # so")
    assert not project.due()
    project.edit(
        "src/medtokenbudget/methods/after/lats.py", "return (per_image", "return -(per_image"
    )
    outcome = project.run(ALL)
    assert outcome.costly == {"train/strict-lats-42"}
    assert "predict/strict-random-budgets" not in outcome.made
    assert not project.metrics().equals(reference.metrics())
    assert_as_from_scratch(project)

    project.edit("src/medtokenbudget/report/templates/table.tex", r"\small", r"\footnotesize")
    assert project.run(ALL).steps == {"render"}


def test_a_label_changed_with_the_tables_old_time(project):
    project.edit("data/labels.csv", "\n001,regular,", "\n001,reddish,", keep_time=True)
    # The published files exist, and the manifest's checkpoint is pending.
    assert project.run("snakemake results/tiny/metrics.csv").steps == {"manifest"} | TRAINING
    assert_as_from_scratch(project)


def flip_keeping_size_and_time(path):
    before = path.stat()
    ImageOps.flip(Image.open(path)).quantize(8).save(path)
    os.truncate(path, before.st_size)  # what follows a PNG's end is ignored
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_an_image_changed_with_its_old_size_and_time(project):
    flip_keeping_size_and_time(project.root / "data/photos/040.png")
    assert project.run(ALL).costly == {"extract/view0-0001", *TRAINED}
    assert_as_from_scratch(project)
    (project.root / "data/photos/000.png").touch()
    assert not project.due()


def test_a_mask_changed(project):
    Image.new("L", (64, 48), 255).save(project.root / "data/masks/040.png")
    assert project.run(ALL).costly == {"train/strict-lats-42"}
    assert_as_from_scratch(project)


def test_git_restores_old_results_under_new_settings(project, reference):
    project.commit().configure(budget=0.5)
    project.run(ALL)
    newer = project.commit().published()

    project.run("git checkout -q HEAD~1 -- results")
    assert not project.run(ALL).made
    assert project.published() == newer

    project.run("git checkout -qf HEAD~1")
    assert project.run(ALL).steps == TAIL
    assert project.differences_from(reference) == []

    project.run("git checkout -q main -- params.yaml")
    assert project.run(ALL).steps == TAIL
    assert project.published() == newer


def test_a_result_is_computed_again_once_its_file_in_the_store_is_deleted(project, reference):
    (project.work / "train/strict-lats-42/model.safetensors").resolve().unlink()
    assert project.run(ALL).costly == {"train/strict-lats-42"}
    assert project.differences_from(reference) == []


def test_reclaimed_features_return_only_when_a_job_needs_them(project):
    assert "Freed" in project.run("snakemake reclaim").output
    assert not list(project.root.glob(".store/cache/*tokens.npy"))
    assert not project.due()
    assert project.due("--config budget=0.5").keys() == TAIL
    assert project.due("--config seeds=[42,43]")["extract"] == 2


def test_models_are_seen_to_be_stale_across_missing_files(project):
    flip_keeping_size_and_time(project.root / "data/photos/040.png")
    assert project.run("snakemake work/tiny/manifest").steps == {"manifest"}
    project.run("snakemake work/tiny/extract/view0-0001/tokens.npy")
    project.run("snakemake reclaim")
    assert project.run(ALL).costly == {"extract/view0-0000", "extract/view0-0001", *TRAINED}
    assert_as_from_scratch(project)

    for folder in ("manifest", "backbone"):
        shutil.rmtree(project.work / folder)
    project.configure(train=project.params["train"] | {"lr": 0.01})
    assert project.run(ALL).costly == TRAINED


def test_lost_records_and_a_moved_or_copied_folder_repeat_nothing_costly(project, reference):
    train = project.params["train"]
    shutil.rmtree(project.root / ".snakemake")
    project.configure(train=train | {"lr": 0.01})
    assert project.run(ALL).steps == RELINK | TRAINING

    moved = Project(project.root.rename(project.root.with_name("moved")))
    assert moved.run(ALL).steps == RELINK
    moved.configure(train=train)
    moved.run("snakemake work/tiny/predict/strict-lats-budgets/run.json")
    copied = Project(shutil.copytree(moved.root, project.root, symlinks=True))
    for file in copied.work.glob("evaluate/*"):  # as `cp -r` may
        file.touch()
    assert copied.run(ALL).steps == RELINK
    assert copied.differences_from(reference) == []

    shutil.rmtree(copied.root / ".store")
    assert copied.run(ALL).steps == {"masks", "extract"} | TRAINING
    assert copied.differences_from(reference) == []


def test_results_without_the_work_behind_them_are_not_trusted(project):
    shutil.rmtree(project.root / "work")
    assert "manifest" in project.due("results/tiny/metrics.csv")
    assert "manifest" in project.due()


def test_a_users_own_folder_named_work_is_left_alone(project):
    shutil.rmtree(project.root / "work")
    (project.root / "work/drafts").mkdir(parents=True)
    assert "needs work/ for itself" in project.run(ALL, fails=True).output
    assert (project.root / "work/drafts").exists()


def test_two_studies_of_the_same_images_share_their_features(project):
    studies = project.params["studies"]
    same = studies["tiny"] | {"shard_size": 40, "methods": ["centre"]}
    project.configure(studies=studies | {"a": same, "b": same | {"seeds": [7]}})
    project.run("snakemake --cores 2 results/a/metrics.csv")
    project.run("snakemake --cores 4 results/a/metrics.csv paper/generated/b/table1-strict.tex")
    assert project.logs("extract").count("Started") == 2 + 2  # those of `tiny`, and two new ones
    seeds = [pd.read_csv(project.root / f"results/{name}/metrics.csv")["seed"] for name in "ab"]
    assert [set(column) for column in seeds] == [{42}, {7}]


def test_a_study_whose_name_begins_with_anothers(mixed, tmp_path):
    project = mixed.copy(tmp_path / "copy")
    studies = project.params["studies"]
    small = studies["tiny"] | {"methods": ["tome"]}
    project.configure(study="tiny-small", studies=studies | {"tiny-small": small})
    project.run(ALL)
    assert (project.results / "models/tome/model.json").exists()


def test_data_from_the_future_or_with_braces_in_its_name(project):
    (project.root / "data/masks").rename(project.root / "data/{masks}")
    os.utime(project.root / "data/labels.csv", (2**33, 2**33))
    project.configure_study(sources=TINY["sources"] | {"masks": ["data/{masks}"]}, shown_masks=99)
    assert "manifest" in project.run(ALL).steps
