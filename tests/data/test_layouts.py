"""The layouts in which public data sets are shipped."""

import os
import zipfile

import numpy as np
import pytest
from PIL import Image

from medtokenbudget.cli.inspection import check_data
from medtokenbudget.data.images import read_lesions
from medtokenbudget.data.labels import read_labels
from medtokenbudget.data.names import match_names
from medtokenbudget.data.sources import Sources, join_sources
from medtokenbudget.errors import UserError
from medtokenbudget.pipeline.steps import unpack

from support import ROOT, encoded, real_data, save_brain_mri, save_zip

CASES = [{"c": "ab"[n % 2], "n": n + 1, "own": n // 2 + 1} for n in range(12)]


def photo(number):
    return encoded(
        Image.fromarray(
            np.random.default_rng(number).integers(256, size=(32, 32, 3), dtype=np.uint8)
        )
    )


def mask(number, kind="PNG", shade=255):
    """The lesion covers `number` of the 16 patches."""
    patches = np.uint8(np.arange(16).reshape(4, 4) < number) * np.uint8(shade)
    return encoded(Image.fromarray(patches).resize((32, 32), Image.Resampling.NEAREST), kind)


def members(images, masks=None, **drawing):
    found = {images.format(**case): photo(case["n"]) for case in CASES}
    return found | {masks.format(**case): mask(case["n"], **drawing) for case in CASES if masks}


def lesion_sizes(rows, source):
    listed = [{"source": 0, "files": files, "image_checksum": ""} for files in rows["mask_files"]]
    return dict(zip(rows["file"], read_lesions([source], listed, 4)[0].sum(1), strict=True))


@pytest.mark.parametrize(
    ("images", "masks", "drawing"),
    [
        ("set/{c}/{c} ({n}).png", "set/{c}/{c} ({n})_mask.png", {}),
        ("{c}/case{n}.png", "{c}/case{n}-gt.png", {}),
        ("{c}/{n}_HC.png", "{c}/{n}_HC_Annotation.png", {"shade": 1}),
        ("{c}/{n}.png", "{c}/{n} outline.jpg", {"kind": "JPEG"}),
        ("{c}/images/{n}.png", "{c}/masks/{n}.png", {}),
        ("{c}/images/{own}.png", "{c}/masks/{own}.png", {}),
        ("{c}/img/{own}.png", "{c}/truth/{own}.png", {}),
        ("set/{c}/{n}.png", "set/drawn/{n}_lesion.png", {}),
        ("{c}/bus_{n}-l.png", "gt/mask_{n}-l.png", {}),
        ("{c}/{n}_training.png", "first/{n}_manual1.gif", {"kind": "GIF"}),
    ],
)
def test_masks_are_told_from_images_and_find_their_own(tmp_path, images, masks, drawing):
    archive = save_zip(tmp_path / "a b.zip", members(images, masks, **drawing))
    with pytest.raises(UserError, match=f"look like masks.* add --masks '{archive}'"):
        join_sources(Sources(archive))
    rows = join_sources(Sources(archive, masks=[archive]))
    assert lesion_sizes(rows, archive) == {images.format(**case): case["n"] for case in CASES}
    assert dict(zip(rows["file"], rows["label"], strict=True)) == {
        images.format(**case): case["c"] for case in CASES
    }


def test_masks_that_only_their_pixels_betray_are_warned_of_and_can_be_read(tmp_path, caplog):
    archive = save_zip(tmp_path / "a.zip", members("{c}/img_{n}.png", "{c}/gt_{n}.png"))
    join_sources(Sources(archive))
    assert "look like masks: a/gt_1.png" in caplog.text
    rows = join_sources(Sources(archive, masks=[archive]))
    assert lesion_sizes(rows, archive)["b/img_12.png"] == 12


def test_a_blank_slice_is_no_mask(tmp_path, caplog):
    found = members("{c}/{own}.png") | {"b/1.png": mask(0), "b/1_2.png": mask(0)}
    assert len(join_sources(Sources(save_zip(tmp_path / "a.zip", found)))) == 13
    assert "blank or look like masks: b/1.png, b/1_2.png." in caplog.text


def test_an_images_several_masks_are_joined(tmp_path):
    corner = Image.new("L", (8, 8))
    corner.paste(1, (6, 6, 8, 8))
    found = members("{c}/{n}.png", "{c}/{n}_mask.png") | {"a/3_mask_1.png": encoded(corner)}
    archive = save_zip(tmp_path / "a.zip", found)
    assert lesion_sizes(join_sources(Sources(archive, masks=[archive])), archive)["a/3.png"] == 4


def test_a_mask_is_not_lent_to_an_image_of_its_name_elsewhere(tmp_path):
    found = members("{c}/images/{own}.png", "{c}/masks/{own}.png")
    archive = save_zip(tmp_path / "a.zip", {n: f for n, f in found.items() if "a/masks" not in n})
    rows = join_sources(Sources(archive, masks=[archive]))
    assert ((rows["mask_file"] != "") == (rows["label"] == "b")).all()


def test_a_usual_mask_is_taken_alone(tmp_path, caplog):
    images = save_zip(tmp_path / "i.zip", members("{c}/{n}.png"))
    masks = save_zip(tmp_path / "m.zip", {"1.png": mask(1), "1_old.png": mask(9)})
    assert lesion_sizes(join_sources(Sources(images, masks=[masks]))[:1], masks) == {"a/1.png": 1}
    assert "no labelled image: 1_old.png" in caplog.text


@pytest.mark.parametrize(
    ("images", "layout"),
    [
        ("{c}/{split}/{n}.png", None),
        ("{split}/{c}/images/{n}.png", None),
        ("set/{c}/P{own}/{split}/{n}.png", "{class}/{group}/*/*"),
        ("P{own}/{c}/{split}_set/{n}.png", "{group}/{class}/{split}_set/*"),
        ("{split}/x/y/P{own}_{n}_{c}.png", "{split}/**/{group}_*_{class}.png"),
    ],
)
def test_a_path_gives_the_class_the_split_and_the_patient(tmp_path, images, layout):
    cases = [case | {"split": "test" if case["own"] > 4 else "train"} for case in CASES]
    named = {images.format(**case): case for case in cases}
    archive = save_zip(tmp_path / "a.zip", {name: photo(c["n"]) for name, c in named.items()})
    if layout:
        with pytest.raises(UserError, match="--layout"):
            join_sources(Sources(archive))
    rows = join_sources(Sources(archive, layout=layout))
    assert len(rows) == 12
    for row in rows.itertuples():
        assert (row.label, row.split) == (named[row.file]["c"], named[row.file]["split"])
        assert not layout or row.patient_id == f"P{named[row.file]['own']}"


def test_a_layout_chooses_among_files_of_one_name(tmp_path):
    small = {f"small/{case['n']}.png": photo(99 + case["n"]) for case in CASES}
    archive = save_zip(tmp_path / "a.zip", members("large/{n}.png") | small)
    (tmp_path / "a.csv").write_text(
        "image,label\n" + "".join("{n},{c}\n".format(**c) for c in CASES)
    )
    with pytest.raises(UserError, match=r"large/1\.png and small/1\.png.*--layout"):
        join_sources(Sources(archive, tmp_path / "a.csv"))
    rows = join_sources(Sources(archive, tmp_path / "a.csv", layout="small/*"))
    assert rows["file"].tolist() == [*small]
    with pytest.raises(UserError, match=r"No file fits the layout tiny/\*\. They are like large/1"):
        join_sources(Sources(archive, tmp_path / "a.csv", layout="tiny/*"))


def test_a_set_that_holds_a_copy_of_itself_reads_as_one(tmp_path):
    once = members("{c}/{own}.png", "{c}/{own}_mask.png")
    plain = save_zip(tmp_path / "a.zip", once)
    twice = save_zip(tmp_path / "b.zip", once | {f"0/{name}": f for name, f in once.items()})
    rows, expected = (join_sources(Sources(own, masks=[own])) for own in (twice, plain))
    assert lesion_sizes(rows, twice) == lesion_sizes(expected, plain)
    assert rows.attrs["left_out"] == {"copy": 12}


def test_several_sources_read_as_folders_side_by_side(tmp_path):
    found = members("{c}/{own}.png", "{c}/{own}_mask.png")
    parts = [
        save_zip(tmp_path / f"{c}.zip", {n[2:]: f for n, f in found.items() if n[0] == c})
        for c in "ab"
    ]
    rows = join_sources(Sources(parts, masks=parts))
    whole = join_sources(
        Sources(save_zip(tmp_path / "set.zip", found), masks=[tmp_path / "set.zip"])
    )
    assert rows[["file", "label", "checksum"]].equals(whole[["file", "label", "checksum"]])
    assert rows["mask_source"].tolist() == [0] * 6 + [1] * 6


def test_one_name_in_thousands_of_folders_finds_its_own_file():
    patients = range(3000)
    masks = [f"p{number}/masks/1.png" for number in patients]
    found = match_names([f"p{number}/images/1" for number in patients], masks)
    assert found == [[name] for name in masks]


@pytest.mark.parametrize("name", [b"a/l\xe9sion.png", b"b\xe9nin/1.png"])
def test_a_name_that_is_not_utf_8_is_named(tmp_path, name):
    (file := tmp_path / os.fsdecode(name)).parent.mkdir()
    file.write_bytes(photo(0))
    with pytest.raises(UserError, match=r"not UTF-8.*\\xe9"):
        join_sources(Sources(tmp_path))


def test_the_brain_mri_is_unpacked_upright_with_its_patients(tmp_path):
    archives, slices = save_brain_mri(tmp_path, 12)
    unpack.run(tmp_path, archives[::-1])
    labels = read_labels(tmp_path / "labels.csv")
    assert labels[:3].to_numpy().tolist() == [
        ["0001", "MR90", "meningioma"],
        ["0002", "MR91", "glioma"],
        ["0003", "MR91", "glioma"],
    ]
    image, lesion = slices[2]
    read = {
        name: Image.open(zipfile.Path(tmp_path / f"{name}.zip", "0002.png").open("rb"))
        for name in ("images", "masks")
    }
    assert abs(read["images"] - (image - image.min()) / np.ptp(image) * 255).max() <= 0.5001
    assert np.array_equal(read["masks"], lesion)


def test_busi_as_it_is_shipped():
    archive = real_data() / "Dataset_BUSI.zip"
    groups = ROOT / "workflow/resources/busi-groups.csv"
    _, manifest = check_data(Sources(archive, metadata=groups, masks=[archive]), "strict")
    assert (len(manifest), manifest["has_mask"].sum(), manifest["group"].nunique()) == (
        780,
        780,
        617,
    )
