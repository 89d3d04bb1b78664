"""The layouts in which public data sets are shipped."""

import os
import re
import zipfile
from itertools import product

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter

from medtokenbudget.cli.inspection import check_data
from medtokenbudget.data.reading.dataset import read_dataset
from medtokenbudget.data.reading.names import Index
from medtokenbudget.data.reading.sources import Sources
from medtokenbudget.errors import UserError
from medtokenbudget.steps import unpack

from shipped import CASES, lesion_sizes, mask, members, photo, read_labels, read_rows, save_table
from support import ROOT, encoded, real_data, save_brain_mri, save_zip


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
        ("{c}/{n}.jpg", "{c}/{n}.png", {}),
        ("{c}/{n}.dcm", "{c}/{n}.png", {}),
        ("{c}/bus_{n}.png", "{c}/mask_{n}.png", {}),
        ("{c}/{word}.jpg", "{c}/{word}.png", {}),
        ("{c}/{word}.png", "{c}/gt_{word}.png", {}),
    ],
)
def test_masks_are_told_from_images_and_find_their_own(tmp_path, images, masks, drawing):
    archive = save_zip(tmp_path / "a b.zip", members(images, masks, **drawing))
    with pytest.raises(UserError, match=f"seem to be masks.* add --masks '{archive}'"):
        read_rows(Sources(archive))
    rows = read_rows(Sources(archive, masks=[archive]))
    assert lesion_sizes(rows, archive) == {images.format(**case): case["n"] for case in CASES}
    assert dict(zip(rows["file"], rows["label"], strict=True)) == {
        images.format(**case): case["c"] for case in CASES
    }


def test_masks_that_only_their_pixels_betray_are_warned_of(tmp_path, caplog):
    read_rows(Sources(save_zip(tmp_path / "a.zip", members("{c}/{n}_0.png", "{c}/{n}_1.png"))))
    assert "look like masks: a/11_1.png" in caplog.text


def test_a_layout_does_not_make_images_of_masks(tmp_path):
    archive = save_zip(tmp_path / "a.zip", members("{c}/{n}.jpg", "{c}/{n}_gt.png"))
    with pytest.raises(UserError, match=r"seem to be masks.*If they are images, list them"):
        read_rows(Sources(archive, layout="{class}/*"))
    assert len(read_rows(Sources(archive, layout="{class}/*.jpg"))) == 12


def test_a_mask_in_each_patients_folder_is_told(tmp_path):
    archive = save_zip(tmp_path / "a.zip", members("{c}/{word}/scan.png", "{c}/{word}/drawn.png"))
    with pytest.raises(UserError, match=r"seem to be masks.*: a/ccc/drawn\.png"):
        read_rows(Sources(archive, layout="{class}/{group}/*"))
    rows = read_rows(Sources(archive, masks=[archive], layout="{class}/{group}/*"))
    assert lesion_sizes(rows, archive) == {"{c}/{word}/scan.png".format(**c): c["n"] for c in CASES}


def test_masks_are_told_under_mixed_names(tmp_path):
    found = members("{c}/{n}.png")
    for case, form in zip(CASES, ["{n}_mask", "{n}-gt", "{n} roi", "{n}_tumor"] * 3, strict=True):
        found[f"{case['c']}/{form.format(**case)}.png"] = mask(case["n"])
    archive = save_zip(tmp_path / "a.zip", found)
    rows = read_rows(Sources(archive, masks=[archive]))
    assert lesion_sizes(rows, archive) == {"{c}/{n}.png".format(**c): c["n"] for c in CASES}


@pytest.mark.parametrize(("side", "radius", "blur"), [(64, 4, 1), (224, 6, 1.5), (600, 12, 2)])
def test_small_soft_masks_are_told(tmp_path, side, radius, blur):
    found = members("{c}/{n}.png")
    for case in CASES:
        disc = np.hypot(*(np.indices((side, side)) - 20 - case["n"])) < radius
        soft = Image.fromarray(disc).convert("L").filter(ImageFilter.GaussianBlur(blur))
        found["{c}/{n}_gt.jpg".format(**case)] = encoded(soft, "JPEG")
    archive = save_zip(tmp_path / "a.zip", found)
    assert (read_rows(Sources(archive, masks=[archive]))["mask"] != "").sum() == 12


@pytest.mark.parametrize("shaded", [[], [0], range(0, 48, 6)])
def test_line_drawings_are_images(tmp_path, shaded):
    found = {}
    for number in range(48):
        trace = Image.new("L", (64, 32), 255)
        ImageDraw.Draw(trace).line([0, 16, number + 8, 2, 63, 16])
        content = photo(number) if number in shaded else encoded(trace)
        found[f"{'ab'[number % 2]}/{number}.png"] = content
    assert len(read_rows(Sources(save_zip(tmp_path / "a.zip", found)))) == 48


def test_a_blank_slice_is_no_mask(tmp_path, caplog):
    found = members("{c}/{own}.png") | {"b/1.png": mask(0), "b/1_2.png": mask(0)}
    assert len(read_rows(Sources(save_zip(tmp_path / "a.zip", found)))) == 13
    assert "almost no contrast: b/1.png, b/1_2.png." in caplog.text


def test_an_images_several_masks_are_joined(tmp_path):
    corner = Image.new("L", (8, 8))
    corner.paste(1, (6, 6, 8, 8))
    found = members("{c}/{n}.png", "{c}/{n}_mask.png") | {"a/3_mask_1.png": encoded(corner)}
    archive = save_zip(tmp_path / "a.zip", found)
    assert lesion_sizes(read_rows(Sources(archive, masks=[archive])), archive)["a/3.png"] == 4


def test_a_mask_is_not_lent_to_an_image_of_its_name_elsewhere(tmp_path):
    found = members("{c}/images/{own}.png", "{c}/masks/{own}.png")
    archive = save_zip(tmp_path / "a.zip", {n: f for n, f in found.items() if "a/masks" not in n})
    rows = read_rows(Sources(archive, masks=[archive]))
    assert ((rows["mask"] != "") == (rows["label"] == "b")).all()


def test_a_usual_mask_is_not_picked_over_another(tmp_path):
    images = save_zip(tmp_path / "i.zip", members("{c}/{n}.png"))
    masks = save_zip(tmp_path / "m.zip", {"1.png": mask(1), "1_old.png": mask(9)})
    with pytest.raises(UserError, match=r"different kinds, such as 1\.png and 1_old\.png"):
        read_rows(Sources(images, masks=[masks]))


@pytest.mark.parametrize("names", ["{n}", "{own}", "{own}_cell"])
@pytest.mark.parametrize("layout", [None, "{class}/*"])
def test_a_class_of_bright_spots_on_a_dark_ground_is_no_class_of_masks(tmp_path, names, layout):
    cases = {f"{{c}}/{names}".format(**case): case for case in CASES}
    images = {f"{n}.png": (photo if c["c"] == "a" else mask)(c["n"]) for n, c in cases.items()}
    masks = {f"{name}_mask.png": mask(c["n"] + 1) for name, c in cases.items() if c["own"] > 2}
    plain, both = save_zip(tmp_path / "a.zip", images), save_zip(tmp_path / "b.zip", images | masks)
    assert read_rows(Sources(plain, layout=layout))["file"].tolist() == sorted(images)
    rows = read_rows(Sources(both, masks=[both], layout=layout))
    assert rows["file"].tolist() == sorted(images)
    assert set(rows["mask"]) == {"", *masks}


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
    if layout and "**" not in layout:
        with pytest.raises(UserError, match="--layout"):
            read_rows(Sources(archive))
    rows = read_rows(Sources(archive, layout=layout))
    assert len(rows) == 12
    for row in rows.itertuples():
        assert (row.label, row.split) == (named[row.file]["c"], named[row.file]["split"])
        assert not layout or row.patient_id == f"P{named[row.file]['own']}"


@pytest.mark.parametrize(
    ("images", "layout"),
    [
        ("{c}/P{n}/1.png", "{class}/{group}/*"),
        ("set/{c}/P{n}/study{n}/series{own}/1.png", "{class}/{group}/*/*/*"),
        ("set/{c}/P{n}/{deeper}1.png", "set/{class}/{group}/**/*"),
    ],
)
def test_the_layout_that_an_error_suggests_reads_the_set(tmp_path, images, layout):
    named = {images.format(**c, deeper="x/" * (c["own"] % 2)): c for c in CASES}
    archive = save_zip(tmp_path / "a.zip", {name: photo(c["n"]) for name, c in named.items()})
    with pytest.raises(UserError, match=re.escape(f"'{layout}', whose classes are a, b")):
        read_rows(Sources(archive))
    for row in read_rows(Sources(archive, layout=layout)).itertuples():
        assert (row.label, row.patient_id) == (named[row.file]["c"], f"P{named[row.file]['n']}")


def in_folders(tmp_path, *folders):
    found = {f"{folder}/{n}.png": photo(n) for n, folder in enumerate(folders * 3)}
    return save_zip(tmp_path / "a.zip", found)


def test_outer_folders_that_may_be_the_classes_stop_the_run(tmp_path):
    folders = map("/".join, product("ab", ["train", "test"], ["CC", "MLO"]))
    with pytest.raises(UserError, match=re.escape("'{class}/{split}/*/*', whose classes are a, b")):
        read_rows(Sources(in_folders(tmp_path, *folders)))


@pytest.mark.parametrize("classes", [("a", "b"), ("valid", "invalid")])
def test_the_innermost_folder_that_is_no_class_sets_the_split(tmp_path, caplog, classes):
    splits = {"Training": "train", "Training/val": "val", "Testing": "test"}
    archive = in_folders(tmp_path, *map("/".join, product(splits, classes)))
    rows = read_rows(Sources(archive, layout="{class}/*" if "valid" in classes else None))
    assert rows["split"].tolist() == [splits[file.rsplit("/", 2)[0]] for file in rows["file"]]
    assert not caplog.text


@pytest.mark.parametrize("images", ["P{n}/1.png", "P{n}_left.png"])
def test_a_table_with_a_row_per_patient_is_named_as_such(tmp_path, images):
    table = save_table(tmp_path, ["P{n},{c}".format(**case) for case in CASES], "id,label")
    with pytest.raises(UserError, match=r"P1 .*files are like P1.*a row with its whole name"):
        read_rows(Sources(save_zip(tmp_path / "a.zip", members(images)), table))


def test_one_name_in_two_splits_needs_its_folder(tmp_path):
    cases = [c | {"s": ["train", "test"][c["n"] % 2], "c": "ab"[c["n"] % 3 > 0]} for c in CASES]
    archive = save_zip(
        tmp_path / "a.zip", {"{s} set/{own}.png".format(**c): photo(c["n"]) for c in cases}
    )
    header = "image,label,split"
    table = save_table(tmp_path, ["{own},{c},{s}".format(**c) for c in cases], header)
    with pytest.raises(UserError, match=r"list it as in test set/1\.png") as caught:
        read_rows(Sources(archive, table))
    assert "multilabel" not in str(caught.value)
    save_table(tmp_path, ["{s} set/{own},{c},{s}".format(**c) for c in cases], header)
    assert len(read_rows(Sources(archive, table))) == 12


@pytest.mark.parametrize(("found", "lacking"), [("a", "b"), ("train/a", "val/a")])
def test_a_row_does_not_take_the_file_of_another_folder(tmp_path, found, lacking):
    archive = save_zip(tmp_path / "a.zip", members(found + "/{n}.png"))
    table = save_table(tmp_path, [f"{found if n > 1 else lacking}/{n},a" for n in range(1, 13)])
    with pytest.raises(UserError, match=f"1 labelled images are missing: {lacking}/1 "):
        read_rows(Sources(archive, table))


@pytest.mark.parametrize("notes", [["Total,a"], [",", "Legend,", "benign,a", "malignant,b"]])
def test_only_rows_that_name_no_file_are_notes(tmp_path, notes):
    controls = {f"control {word}.png": photo(n) for n, word in enumerate("xyz", 20)}
    archive = save_zip(tmp_path / "a.zip", members("{n}.png") | controls)
    lines = [*("{n},{c}".format(**case) for case in CASES), ","]
    lines += [f"control {word},normal" for word in "xyz"]
    rows = read_rows(Sources(archive, save_table(tmp_path, [*lines, *notes])))
    assert rows["label"].value_counts().to_dict() == {"a": 6, "b": 6, "normal": 3}


def test_a_layout_chooses_among_files_of_one_name(tmp_path):
    small = {f"small/{case['n']}.png": photo(99 + case["n"]) for case in CASES}
    archive = save_zip(tmp_path / "a.zip", members("large/{n}.png") | small)
    (tmp_path / "a.csv").write_text(
        "image,label\n" + "".join("{n},{c}\n".format(**c) for c in CASES)
    )
    with pytest.raises(UserError, match=r"large/1\.png and small/1\.png.*--layout"):
        read_rows(Sources(archive, tmp_path / "a.csv"))
    rows = read_rows(Sources(archive, tmp_path / "a.csv", layout="small/*"))
    assert rows["file"].tolist() == [*small]
    with pytest.raises(
        UserError, match=r"No file fits the layout tiny/\*\. The files are like large/1"
    ):
        read_rows(Sources(archive, tmp_path / "a.csv", layout="tiny/*"))


def test_a_set_that_holds_a_copy_of_itself_reads_as_one(tmp_path):
    once = members("{c}/{own}.png", "{c}/{own}_mask.png")
    plain = save_zip(tmp_path / "a.zip", once)
    twice = save_zip(tmp_path / "b.zip", once | {f"0/{name}": f for name, f in once.items()})
    rows, expected = (read_rows(Sources(own, masks=[own])) for own in (twice, plain))
    assert lesion_sizes(rows, twice) == lesion_sizes(expected, plain)
    assert read_dataset(Sources(twice, masks=[twice])).left_out == {"copy": 12, "spare mask": 12}


def test_several_sources_read_as_folders_side_by_side(tmp_path):
    found = members("{c}/{own}.png", "{c}/{own}_mask.png")
    parts = [
        save_zip(tmp_path / f"{c}.zip", {n[2:]: f for n, f in found.items() if n[0] == c})
        for c in "ab"
    ]
    rows = read_rows(Sources(parts, masks=parts))
    whole = read_rows(Sources(save_zip(tmp_path / "set.zip", found), masks=[tmp_path / "set.zip"]))
    assert rows[["file", "label", "checksum"]].equals(whole[["file", "label", "checksum"]])
    assert rows["mask"].tolist() == whole["mask"].tolist()


def test_one_name_in_thousands_of_folders_finds_its_own_file():
    patients = range(3000)
    masks = [f"p{number}/masks/1.png" for number in patients]
    found = [*map(Index(masks).find, (f"p{number}/images/1" for number in patients))]
    assert found == [[name] for name in masks]


@pytest.mark.parametrize("name", [b"a/l\xe9sion.png", b"b\xe9nin/1.png"])
def test_a_name_that_is_not_utf_8_is_named(tmp_path, name):
    (file := tmp_path / os.fsdecode(name)).parent.mkdir()
    file.write_bytes(photo(0))
    with pytest.raises(UserError, match=r"not UTF-8.*\\xe9"):
        read_rows(Sources(tmp_path))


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
