"""Each image gets its own mask, and of one kind."""

import re

import pytest

from medtokenbudget.data.sources import Sources, join_sources
from medtokenbudget.errors import UserError

from shipped import CASES, lesion_sizes, mask, members, photo, save_table
from support import save_zip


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
    return join_sources(
        Sources(images, masks=[save_zip(tmp_path / "m.zip", masks)], **options[how])
    )


@pytest.mark.parametrize("how", ["class", "no row", "layout"])
@pytest.mark.parametrize("masks", ["{c}/{own}.png", "{c}_masks/{own}.png"])
def test_the_mask_of_an_image_that_is_not_studied_goes_to_no_other(tmp_path, how, masks):
    assert set(only_a(tmp_path, how, drawn(masks, of="b"))["mask_file"]) == {""}


def test_a_mask_that_fits_a_left_out_image_too_is_refused(tmp_path):
    with pytest.raises(UserError, match="fit several images"):
        only_a(tmp_path, "class", drawn("{own}.png", of="a"))


def test_a_mask_that_fits_an_unlabelled_image_too_is_warned_of(tmp_path, caplog):
    assert only_a(tmp_path, "no row", drawn("{own}.png", of="a"))["mask_file"][0] == "1.png"
    assert "fit an unlabelled image too" in caplog.text


@pytest.mark.parametrize(
    ("images", "masks"),
    [("{c}", "{c}_masks"), ("{c}-image", "{c}-mask"), ("images_{c}", "Ground Truth {c}")],
)
def test_folders_pair_up_without_the_words_for_images_and_masks(tmp_path, images, masks):
    archive = save_zip(tmp_path / "a.zip", members(images + "/{own}.png", masks + "/{own}.png"))
    rows = join_sources(Sources(archive, masks=[archive]))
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
    rows = join_sources(Sources(parts, masks=[tmp_path / masks.format(c=c) for c in "ba"]))
    assert rows["mask_source"].tolist() == [1] * 6 + [0] * 6


@pytest.mark.parametrize(
    ("images", "wanted", "other", "layout"),
    [
        ("{c}/i/{n}.png", "{c}/infection/{n}.png", "{c}/lung/{n}.png", "infection/**/*"),
        ("{c}/images/{n}.png", "{c}/lung masks/{n}.png", "{c}/masks/{n}.png", "lung masks/**/*"),
        ("{c}/{n}.png", "{c}/{n}_lesion.png", "{c}/{n}_roi.png", "*_lesion*.png"),
    ],
)
def test_masks_of_different_kinds_are_not_joined(tmp_path, images, wanted, other, layout):
    found = members(images, wanted) | {other.format(**case): mask(15) for case in CASES}
    archive = save_zip(tmp_path / "a.zip", found)
    with pytest.raises(UserError, match=re.escape(f"--mask-layout, such as '{layout}'")):
        join_sources(Sources(archive, masks=[archive]))
    rows = join_sources(Sources(archive, masks=[archive], mask_layout=layout))
    assert lesion_sizes(rows, archive) == {images.format(**case): case["n"] for case in CASES}


def test_an_overlay_is_not_joined_with_a_mask(tmp_path):
    images = save_zip(tmp_path / "i.zip", members("{c}/{n}.png"))
    overlays = {f"{case['n']}_overlay.png": photo(99) for case in CASES}
    masks = save_zip(tmp_path / "m.zip", drawn("{n}_gt.png") | overlays)
    with pytest.raises(UserError, match=r"1_gt\.png and 1_overlay\.png.*--mask-layout"):
        join_sources(Sources(images, masks=[masks]))


@pytest.mark.parametrize(
    ("given", "layout", "message"),
    [(0, "*", "give --masks too"), (1, "x/*", "No file fits"), (1, "{class}/*", "but no")],
)
def test_a_mask_layout_that_cannot_apply_is_refused(tmp_path, given, layout, message):
    images = save_zip(tmp_path / "i.zip", members("{c}/{n}.png"))
    masks = [save_zip(tmp_path / "m.zip", drawn("{n}.png"))] * given
    with pytest.raises(UserError, match=message):
        join_sources(Sources(images, masks=masks, mask_layout=layout))
