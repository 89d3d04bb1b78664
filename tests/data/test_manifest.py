import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from medtokenbudget.cli.inspection import class_counts, leakage
from medtokenbudget.data.manifest.targets import Targets
from medtokenbudget.data.reading.sources import Sources
from medtokenbudget.data.splitting.protocols import apply_protocol, to_targets
from medtokenbudget.data.splitting.splits import (
    link_groups,
    split_by_group,
    split_by_image,
    split_into_folds,
)
from medtokenbudget.errors import UserError
from medtokenbudget.steps import manifest as step

from shipped import read_rows
from support import ROOT, encoded, real_data, save_own_data, save_zip


def picture(seed):
    return encoded(
        Image.fromarray(np.random.default_rng(seed).integers(256, size=(4, 4), dtype="u1"))
    )


@pytest.fixture(scope="module")
def isic():
    data = real_data()
    tables = [data / f"ISIC_2019_Training_{name}.csv" for name in ("GroundTruth", "Metadata")]
    return read_rows(Sources(None, *tables, [data / "ISIC2018_Task1_ids.txt"]))


def test_the_paper_protocol_gives_the_published_table_6(isic):
    manifest = apply_protocol(isic, "paper")
    counts = class_counts(manifest).rename(index={"all": "images"})
    published = pd.read_csv(ROOT / "paper/published.csv").query("table == 6")
    columns = {"val": "val", "val_masked": "val masks", "train_masked": "train masks"}
    ours = [counts.at[row.metric, columns[row.subject]] for row in published.itertuples()]
    assert ours == published["value"].tolist()
    assert counts.loc["images", list(columns.values())].tolist() == [5067, 155, 617]
    assert leakage(manifest) == {"val": (3079, 5067)}


def test_the_strict_protocol_shares_no_lesion_and_joins_more_masks(isic):
    manifest = apply_protocol(isic, "strict")
    lesions = isic["lesion_id"].replace("", None)
    assert manifest.groupby(lesions)["split"].nunique().max() == 1
    assert manifest["has_mask"].sum() == 2593
    shares = manifest["split"].value_counts(normalize=True)
    assert shares.tolist() == pytest.approx([0.7, 0.2, 0.1], abs=0.005)


def test_the_split_by_image_takes_the_first_four_fifths_of_the_permutation():
    assert set(np.flatnonzero(split_by_image(10) == "val")) == {3, 6}  # 8 1 5 0 7 2 9 4 | 3 6


def test_groups_link_through_lesions_patients_and_identical_files():
    links = pd.DataFrame(
        {
            "lesion_id": ["1", "1", "", "", "", "", ""],
            "patient_id": ["", "p", "p", "", "", "1", ""],
            "checksum": ["a", "b", "c", "c", "d", "e", "f"],
        }
    )
    groups = link_groups(pd.Series([*"tuvwxy", "1"]), links)
    assert groups.factorize()[0].tolist() == [0, 0, 0, 0, 1, 2, 3]


@given(st.lists(st.integers(1, 4), min_size=30, max_size=60))
def test_no_group_is_ever_split(sizes):
    groups = pd.Series(np.repeat(np.arange(len(sizes)), sizes))
    split = pd.Series(split_by_group((groups % 2).astype("category"), groups))
    assert split.groupby(groups).nunique().max() == 1
    assert set(split) == {"train", "val", "test"}


def test_only_strict_joins_masks_without_the_downsampled_suffix(tmp_path):
    names = [f"i{n}" + "_downsampled" * (n == 1) for n in range(20)]
    (tmp_path / "labels.csv").write_text("image,label\n" + "".join(f"{n},x\n" for n in names))
    masks = save_zip(tmp_path / "m.zip", {f"m/i{n}_segmentation.png": encoded() for n in (0, 1)})
    rows = read_rows(Sources(labels=tmp_path / "labels.csv", masks=[masks]))
    assert [apply_protocol(rows, p)["has_mask"].sum() for p in ("paper", "strict")] == [1, 2]


def test_given_splits_are_kept(tmp_path):
    members = {
        f"set/{s}/{c}/1.png": picture([*(s + c).encode()])
        for s in ("train", "val", "test")
        for c in "ab"
    }
    rows = read_rows(Sources(save_zip(tmp_path / "set.zip", members)))
    manifest = apply_protocol(rows, "paper")
    assert manifest["split"].tolist() == ["test", "test", "train", "train", "val", "val"]
    assert to_targets(manifest, None).reported.tolist() == [0, 1]


def test_shown_masks_are_a_fixed_draw_from_the_training_images(tmp_path):
    save_own_data(tmp_path, 60)
    rows = read_rows(
        Sources(tmp_path / "photos", tmp_path / "labels.csv", None, [tmp_path / "masks"])
    )
    first, again = (to_targets(apply_protocol(rows, "paper"), 5) for _ in range(2))
    assert first.mask_shown.sum() == first.mask_shown[first.train].sum() == 5
    assert (first.mask_shown == again.mask_shown).all()


def test_images_may_be_missing_only_from_an_unofficial_download(tmp_path):
    save_own_data(tmp_path, 60)
    sources = Sources(tmp_path / "photos", tmp_path / "labels.csv")
    whole = apply_protocol(read_rows(sources), "paper")
    (tmp_path / "photos/003.png").unlink()
    with pytest.raises(UserError, match=r"1 labelled images are missing: 003 \(row 5"):
        step.run(tmp_path, sources, [], "own", ["paper"], None, 10, 0, None, {}, {})

    (tmp_path / "download.json").write_text('{"official": false}')
    step.run(tmp_path, sources, [sources.images], "official", ["paper"], None, 10, 0, None, {}, {})
    assert pd.read_csv(tmp_path / "paper.csv")["split"].tolist() == whole["split"].drop(3).tolist()


@pytest.mark.parametrize(
    ("table", "folders"),
    [
        ("image,label\na,x\nb,x\n", "val/ train/"),
        ("image,label,Split\na,x,Val\nb,x,train\n", "i/ i/"),
    ],
)
def test_splits_given_beside_a_label_table_are_kept(tmp_path, table, folders):
    (tmp_path / "labels.csv").write_text(table)
    members = {
        f"{folder}{name}.png": picture(ord(name))
        for folder, name in zip(folders.split(), "ab", strict=True)
    }
    rows = read_rows(Sources(save_zip(tmp_path / "set.zip", members), tmp_path / "labels.csv"))
    assert apply_protocol(rows, "strict")["split"].tolist() == ["val", "train"]


def test_without_validation_images_some_training_lesions_are_held_out(tmp_path):
    members = {
        f"{'Testing' if n < 9 else 'Training'}/{n % 2}/{n}.png": picture(n) for n in range(49)
    }
    manifest = apply_protocol(read_rows(Sources(save_zip(tmp_path / "i.zip", members))), "strict")
    assert manifest["split"].value_counts().to_dict() == {"train": 36, "test": 9, "val": 4}
    assert (manifest["file"].str.startswith("Testing") == (manifest["split"] == "test")).all()


def test_a_class_that_a_reduced_archive_lacks_is_left_out(tmp_path):
    labels = "image,label\n" + "".join(f"{n},{'abc'[n % 3]}\n" for n in range(30))
    (tmp_path / "labels.csv").write_text(labels)
    images = save_zip(tmp_path / "i.zip", {f"{n}.png": picture(n) for n in range(30) if n % 3 != 1})
    (tmp_path / "download.json").write_text('{"official": false}')
    sources = Sources(images, tmp_path / "labels.csv")
    step.run(tmp_path, sources, [sources.images], "official", ["paper"], None, 10, 0, None, {}, {})
    assert json.loads((tmp_path / "summary.json").read_text())["classes"] == ["a", "c"]
    assert Targets.load(tmp_path / "paper.safetensors").labels.tolist() == [0, 1] * 10


@given(st.integers(2, 6), st.integers(0, 100))
def test_folds_test_every_group_once_and_keep_it_whole(folds, seed):
    random = np.random.default_rng(seed)
    groups = pd.Series(random.integers(40, size=120))
    splits = split_into_folds((groups % 3).astype("category"), groups, folds)
    assert ((np.array(splits) == "test").sum(0) == 1).all()
    for split in splits:
        assert set(split) == {"train", "val", "test"}
        assert (pd.Series(split).groupby(groups).nunique() == 1).all()
