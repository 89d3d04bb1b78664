"""Each image gets its own mask, and of one kind."""

import io
import re

import numpy as np
import pytest
from PIL import Image

from medtokenbudget.data.reading.sources import Sources
from medtokenbudget.errors import UserError

from shipped import CASES, lesion_sizes, mask, members, photo, read_rows, save_table
from support import dicom, encoded, save_zip


def drawn(masks, of="ab"):
    return {masks.format(**case): mask(case["n"]) for case in CASES if case["c"] in of}


def only_a(tmp_path, how, masks):
    """The images in `b` have the names of those in `a`, and are not studied."""
    options = {
        "class": {"leave_out_classes": ["b"]},
        "no row": {"labels": save_table(tmp_path, [f"a/{own},a" for own in range(1, 7)])},
        "layout": {"layout": "a/*", "labels": tmp_path / "labels.csv"},
    }
    images = save_zip(tmp_path / "i.zip", members("{c}/{own}.png"))
    return read_rows(Sources(images, masks=[save_zip(tmp_path / "m.zip", masks)], **options[how]))


@pytest.mark.parametrize("how", ["class", "no row", "layout"])
@pytest.mark.parametrize("masks", ["{c}/{own}.png", "{c}_masks/{own}.png"])
def test_the_mask_of_an_image_that_is_not_studied_goes_to_no_other(tmp_path, how, masks):
    assert set(only_a(tmp_path, how, drawn(masks, of="b"))["mask"]) == {""}


def test_a_mask_that_fits_a_left_out_image_too_is_refused(tmp_path):
    with pytest.raises(UserError, match="fit several images"):
        only_a(tmp_path, "class", drawn("{own}.png", of="a"))


def test_a_mask_that_fits_an_unlabelled_image_too_is_warned_of(tmp_path, caplog):
    assert only_a(tmp_path, "no row", drawn("{own}.png", of="a"))["mask"][0] == "1.png"
    assert "fit an unlabelled image too" in caplog.text


@pytest.mark.parametrize(
    ("images", "masks"),
    [("{c}", "{c}_masks"), ("{c}-image", "{c}-mask"), ("images_{c}", "Ground Truth {c}")],
)
def test_folders_pair_up_without_the_words_for_images_and_masks(tmp_path, images, masks):
    archive = save_zip(tmp_path / "a.zip", members(images + "/{own}.png", masks + "/{own}.png"))
    rows = read_rows(Sources(archive, masks=[archive]))
    expected = {f"{images}/{{own}}.png".format(**case): case["n"] for case in CASES}
    assert lesion_sizes(rows, archive) == expected


@pytest.mark.parametrize(
    ("images", "masks"), [("{c}/x", "{c}/y"), ("{c}_images", "{c}_masks"), ("x/{c}", "y/{c}")]
)
def test_each_source_of_masks_serves_the_nearest_source_of_images(tmp_path, images, masks):
    for name, content in members(images + "/{own}.png", masks + "/{own}.png").items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    parts = [tmp_path / images.format(c=c) for c in "ab"]
    sources = [tmp_path / masks.format(c=c) for c in "ba"]
    rows = read_rows(Sources(parts, masks=sources))
    assert lesion_sizes(rows, *sources) == dict(
        zip(rows["file"], [*range(1, 13, 2), *range(2, 13, 2)], strict=True)
    )


@pytest.mark.parametrize(
    ("images", "wanted", "other", "layout"),
    [
        ("{c}/i/{n}.png", "{c}/infection gt/{n}.png", "{c}/lung gt/{n}.png", "infection gt/*.png"),
        ("{c}/images/{n}.png", "{c}/lung masks/{n}.png", "{c}/masks/{n}.png", "lung masks/*.png"),
        ("{c}/{n}.png", "{c}/{n}_lesion.png", "{c}/{n}_roi.png", "*_lesion.png"),
    ],
)
def test_masks_of_different_kinds_are_not_joined(tmp_path, images, wanted, other, layout):
    found = members(images, wanted) | {other.format(**case): mask(15) for case in CASES}
    archive = save_zip(tmp_path / "a.zip", found)
    with pytest.raises(UserError, match=re.escape(f"--mask-layout: '{layout}' fits 12 images")):
        read_rows(Sources(archive, masks=[archive]))
    rows = read_rows(Sources(archive, masks=[archive], mask_layout=layout))
    assert lesion_sizes(rows, archive) == {images.format(**case): case["n"] for case in CASES}


def test_an_overlay_is_not_joined_with_a_mask(tmp_path):
    images = save_zip(tmp_path / "i.zip", members("{c}/{n}.png"))
    overlays = {f"{case['n']}_overlay.png": photo(99) for case in CASES}
    masks = save_zip(tmp_path / "m.zip", drawn("{n}_gt.png") | overlays)
    with pytest.raises(UserError, match=r"_gt\.png and \d+_overlay\.png.*--mask-layout"):
        read_rows(Sources(images, masks=[masks]))


@pytest.mark.parametrize(
    ("given", "layout", "message"),
    [
        (0, "*", "give --masks too"),
        (1, "x/*", "No mask in"),
        (1, "{class}/*", "may have only {image}"),
    ],
)
def test_a_mask_layout_that_cannot_apply_is_refused(tmp_path, given, layout, message):
    images = save_zip(tmp_path / "i.zip", members("{c}/{n}.png"))
    masks = [save_zip(tmp_path / "m.zip", drawn("{n}.png"))] * given
    with pytest.raises(UserError, match=message):
        read_rows(Sources(images, masks=masks, mask_layout=layout))


@pytest.mark.parametrize("given", [0, 1])
def test_a_column_names_each_images_mask(tmp_path, given):
    names = {case["n"]: f"drawn/{case['word'][:2]}.png" for case in CASES}
    images, masks = members("scans/{n}.png"), {name: mask(n) for n, name in names.items()}
    archive = save_zip(tmp_path / "a.zip", images | ({} if given else masks))
    sources = [save_zip(tmp_path / "m.zip", masks)] * given
    lines = [f"{case['n']},{case['c']},{names[case['n']] * (case['n'] > 1)}" for case in CASES]
    table = save_table(tmp_path, lines, "image,label,Mask")
    rows = read_rows(Sources(archive, table, masks=sources))
    assert rows["mask"].tolist() == ["", *[*masks][1:]]
    assert [*lesion_sizes(rows[1:], *sources or [archive]).values()] == [*range(2, 13)]

    save_table(tmp_path, [*lines[:-1], "12,b,gone.png"], "image,label,mask")
    with pytest.raises(UserError, match="row 13: a mask that is not in"):
        read_rows(Sources(archive, table, masks=sources))


def test_a_pattern_says_where_a_masks_name_has_its_images(tmp_path):
    archive = save_zip(tmp_path / "a.zip", members("{c}/{n}.png", "first/{word}.{n}.png"))
    rows = read_rows(Sources(archive, masks=[archive], mask_layout="first/*.{image}.png"))
    assert lesion_sizes(rows, archive) == {"{c}/{n}.png".format(**c): c["n"] for c in CASES}


def label_map(values, kind="PNG", dtype=np.uint8):
    """An organ of eight patches, of which two are tumour."""
    patches = np.array(values, dtype)[np.repeat([0, 1, 2, 1], [8, 1, 2, 5]).reshape(4, 4)]
    pixels = np.kron(patches, np.ones((16, 16), dtype))
    return dicom(pixels) if kind == "DICOM" else encoded(Image.fromarray(pixels), kind)


@pytest.mark.parametrize(
    ("values", "options"),
    [
        ([0, 1, 2], {}),
        ([0, 128, 255], {}),
        ([0, 255, 1], {}),
        ([0, 1000, 2000], {"dtype": np.uint16}),
        ([0, 1, 2], {"kind": "DICOM", "dtype": np.int16}),
    ],
)
def test_a_mask_of_several_things_needs_the_lesions_value(tmp_path, values, options):
    images = save_zip(tmp_path / "i.zip", members("{c}/{n}.png"))
    masks = save_zip(tmp_path / "m.zip", {"1.png": label_map(values, **options)})
    listed = ", ".join(map(str, sorted(values)))
    with pytest.raises(UserError, match=f"by the values {listed}, so give --mask-value"):
        read_rows(Sources(images, masks=[masks]))
    with pytest.raises(UserError, match=f"No mask has a value.* They have {listed}"):
        read_rows(Sources(images, masks=[masks], mask_values=[77]))
    rows = read_rows(Sources(images, masks=[masks], mask_values=values[2:]))
    assert lesion_sizes(rows[:1], masks, values=values[2:]) == {"a/1.png": 2}


def test_jpeg_does_not_hide_that_a_mask_marks_several_things(tmp_path):
    blurred = Image.open(io.BytesIO(label_map([0, 128, 255]))).resize((61, 61))
    images = save_zip(tmp_path / "i.zip", members("{c}/{n}.png"))
    masks = save_zip(tmp_path / "m.zip", {"1.jpg": encoded(blurred, "JPEG")})
    with pytest.raises(UserError, match="several things"):
        read_rows(Sources(images, masks=[masks]))


def test_a_dicom_mask_is_not_windowed_by_its_images_header(tmp_path):
    header = {"RescaleIntercept": -1024, "RescaleSlope": 1, "WindowCenter": 40, "WindowWidth": 400}
    outline = dicom(np.int16(np.arange(16).reshape(4, 4) < 5), **header)
    images = save_zip(tmp_path / "i.zip", members("{c}/{n}.png"))
    masks = save_zip(tmp_path / "m.zip", {"1.dcm": outline})
    assert lesion_sizes(read_rows(Sources(images, masks=[masks]))[:1], masks) == {"a/1.png": 5}
