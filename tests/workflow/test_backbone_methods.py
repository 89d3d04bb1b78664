"""The Spatial-ToMe study in the real graph."""

import json
import shutil

import pandas as pd
import pytest
from safetensors.numpy import load_file

from medtokenbudget import hardware

from project import CANDIDATES

ALL = "snakemake --cores 2 all"


def table(project, name):
    return pd.read_csv(project.results / f"{name}.csv")


def within(project, name="metrics"):
    return table(project, name).query("stage != 'after'")


def test_each_measure_is_there_where_it_has_a_meaning(wide):
    rows = within(wide).set_index(["method", "budget", "seed"]).sort_index()
    assert len(rows) == (1 + 15 * 2 + len(CANDIDATES)) * 2
    vanilla, tome, topk = (rows.loc[m].iloc[0] for m in ("vanilla", "tome", "topk"))
    whole = {"spread": 0, "attention_agreement": 1, "salient_resolution": 100, "lesion_purity": 100}
    assert vanilla[list(whole)].to_dict() == whole
    assert tome.index[tome.isna()].tolist() == [
        "retention",
        "precision",
        "enrichment",
        "retention_of_oracle",
    ]
    assert set(topk.index[topk.isna()]) == {*whole, "connectedness"}
    assert (rows.loc["downscale", "connectedness"] == 100).all()
    assert rows.loc["downscale", "gflops"].min() < vanilla["gflops"]


def test_differences_are_those_of_the_means_over_seeds(wide):
    means = within(wide).groupby(["method", "budget"]).mean(numeric_only=True)
    differences = within(wide, "contrasts")
    assert {"accuracy", "spread", "lesion_purity"} <= set(differences["measure"])
    for row in differences.itertuples():
        other = means.loc[row.against, 1.0 if row.against == "vanilla" else row.budget]
        gap = (means.loc[row.method, row.budget] - other)[row.measure]
        assert row.mean == pytest.approx(gap, abs=2e-4)


def test_early_routing_is_compared_only_with_what_was_fitted_alike(wide):
    rivals = within(wide, "contrasts").groupby("method")["against"].agg(set)
    assert rivals["lats_early"] == {"vanilla", "downscale_matched"}
    assert rivals["Busy"] == rivals["lats_early"]
    assert rivals["downscale"] == rivals["Unlike"] == {"vanilla", "tome"}
    weights = {
        method: load_file(wide.results / "models" / method / "model.safetensors")[
            "weight"
        ].tobytes()
        for method in ("vanilla", "downscale", "lats_early", "downscale_matched")
    }
    assert weights["downscale"] == weights["vanilla"]
    assert len(set(weights.values())) == 3
    assert "Early LATS less its control" in (wide.generated / "report.tex").read_text()
    assert "Early LATS" not in (wide.generated / "tableS3-strict.tex").read_text()


def test_the_scorer_finds_lesions_from_the_shown_training_masks_alone(wide):
    manifest = wide.work / "manifest"
    splits = pd.read_csv(manifest / "strict.csv").set_index("file")["split"]
    shown = [file for file, _ in json.loads((manifest / "shown.json").read_text())]
    assert splits[shown].tolist() == ["train"] * 10
    early = within(wide).query("method == 'lats_early'")
    assert early["retention_of_oracle"].min() > 90
    assert early["lesion_share"].isna().all()


@pytest.mark.slow
def test_without_masks_early_routing_is_left_out_with_a_note(project):
    project.configure_study(methods=["lats_early", "lats_zoom"], keeps=[0.3], shown_masks=0)
    assert "methods needs masks" in project.run(ALL, fails=True).output
    project.configure_study(methods=["lats_zoom", "downscale_refitted"])
    assert "these are left out: lats_zoom." in project.run(ALL).output
    assert within(project)["method"].tolist() == ["vanilla", "downscale_refitted"]


def test_priors_are_chosen_by_log_loss_on_validation_images(wide):
    tried = table(wide, "merging_priors").fillna({"used_by": ""})[1:]
    alone = {"distance_prior": "attention_weight == 0", "attention_prior": "spatial_weight == 0"}
    for method, eligible in (alone | {"spatial_tome": "sigma > 0"}).items():
        (chosen,) = tried[tried["used_by"].str.contains(method)].query(eligible)["log_loss"]
        assert chosen == tried.query(eligible)["log_loss"].min()
    manifest = wide.work / "manifest"
    rows = json.loads((manifest / "tuning-rows.json").read_text())
    assert set(pd.read_csv(manifest / "strict.csv")["split"][rows]) == {"val"}


@pytest.mark.slow
def test_pathmnist_runs_on_a_miniature_file_of_28_pixels(project):
    project.use_miniature_medmnist("pathmnist", 28)
    done = project.from_scratch()
    assert set(done.metrics()["stage"]) == {"before", "inside"}
    assert done.metrics()["accuracy"].notna().all()
    assert table(done, "counts")["class"][0] == "adipose"
    assert (
        json.loads((done.results / "metrics.json").read_text())["merging"]["tome"]["budget"] == 0.3
    )
    assert (done.results / "models/spatial_tome/model.json").exists()
    assert not list(done.work.glob("extract/*"))
    assert "0 differ" in done.run("mtb verify").output
    assert "0 differ" in done.run("mtb verify --labels data/pathmnist.npz").output


@pytest.mark.slow
def test_bloodmnist_through_snakemake_what_reruns_and_timing(project):
    project.use_miniature_medmnist("bloodmnist", 224)
    project.configure_study(methods=["spatial_tome"], keeps=[0.3], refit=False)
    project.run(ALL)
    assert not (project.results / "speed.csv").exists()

    project.configure(seeds=[42, 43], budget=0.45)
    project.configure_study(methods=["spatial_tome", "tome"])
    made = project.run(ALL).made
    costly = {name for name in made if name.split("/")[0] in ("encode", "probe", "tune")}
    assert costly == {"encode/tome-test-0000", "probe/vanilla-43"}
    assert project.differences_from(project.from_scratch()) == []

    assert project.run("snakemake --cores 2 results/bloodmnist/speed.csv").made == {
        "speed",
        "render",
    }
    assert table(project, "speed")["method"].tolist() == ["vanilla", "spatial_tome", "tome"]
    timed = (project.generated / "tableS1-strict.tex").read_text()
    assert hardware.describe().split()[0] in timed
    assert "Images/s" in timed
    project.run("snakemake reclaim")
    assert project.run(ALL).steps == {"render"}
    assert (project.generated / "tableS1-strict.tex").read_text() == timed

    project.configure_study(keeps=[0.5])
    assert "speed.csv is of other models" in project.run(ALL).output
    assert "Not timed" in (project.generated / "tableS1-strict.tex").read_text()

    project.configure_study(refit=True)
    made = project.run(ALL).made
    assert {"encode/tome-all-0000", "probe/tome-42", "probe/spatial_tome-43"} <= made
    assert "encode/vanilla-all-0000" not in made
    assert "Spatial-ToMe" in (project.generated / "tableS3-strict.tex").read_text()
    assert "share one linear classifier" not in (project.generated / "report.tex").read_text()
    own, shared = (project.results / f"models/{m}/model.safetensors" for m in ("tome", "vanilla"))
    assert own.read_bytes() != shared.read_bytes()


@pytest.mark.slow
def test_early_routing_through_snakemake_what_reruns_and_timing(project):
    project.configure_study(methods=["lats_early", "downscale_matched"], keeps=[0.3])
    assert "scorer" in project.run("snakemake --cores 2 results/tiny/speed.csv").steps
    assert table(project, "speed")["method"].tolist()[1:] == ["lats_early", "downscale_matched"]
    assert "Speed-up" in (project.generated / "report.tex").read_text()
    assert not list(project.generated.glob("*S1*"))

    manifest = pd.read_csv(project.work / "manifest/strict.csv")
    mask = project.root / "data/masks" / manifest.groupby("split")["file"].first()
    project.configure(seeds=[42, 43])
    shutil.copy(mask["val"], mask["test"])
    assert not {"scorer", "encode"} & project.run(ALL).steps
    shutil.copy(mask["val"], mask["train"])
    passes = {name for name in project.run(ALL).made if name.startswith("encode/")}
    assert passes == {f"encode/lats_early-all-000{shard}" for shard in (0, 1)}
    (project.results / "speed.csv").unlink()
    project.run(ALL)
    assert project.differences_from(project.from_scratch()) == []
