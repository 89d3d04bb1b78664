"""One image in several types of file."""

import numpy as np
import pytest

from medtokenbudget.data.reading.sources import Sources
from medtokenbudget.errors import UserError

from shipped import CASES, lesion_sizes, mask, members, photo, read_rows, save_table
from support import dicom, save_zip


def scans(form):
    random = np.random.default_rng(0)
    return {
        form.format(**case): dicom(
            random.integers(999, size=(32, 32), dtype=np.int16), PatientID=f"P{case['own']}"
        )
        for case in CASES
    }


def table(tmp_path, name):
    return name and save_table(tmp_path, [f"{name},{{c}}".format(**case) for case in CASES])


@pytest.mark.parametrize("listed", [None, "{n}"])
def test_a_mask_does_not_replace_the_dicom_of_its_name(tmp_path, listed):
    images, labels = scans("{c}/{n}.dcm"), table(tmp_path, listed)
    masks = {"{c}/{n}.png".format(**case): mask(case["n"]) for case in CASES}
    archive = save_zip(tmp_path / "a.zip", images | masks)
    with pytest.raises(UserError, match=r"seem to be masks.*--masks"):
        read_rows(Sources(archive, labels))
    rows = read_rows(Sources(archive, labels, masks=[archive]))
    assert lesion_sizes(rows, archive) == dict(zip(images, range(1, 13), strict=True))


@pytest.mark.parametrize("listed", [None, "{n}", "path"])
@pytest.mark.parametrize(
    ("usual", "rarer"), [("{c}", "{c}"), ("jpeg/{c}", "dicom/{c}"), ("{c}/jpg", "{c}/DICOM")]
)
def test_a_converted_image_is_read_with_its_dicoms_patient(tmp_path, usual, rarer, listed):
    converted = members(usual + "/{n}.jpg")
    archive = save_zip(tmp_path / "a.zip", converted | scans(rarer + "/{n}.dcm"))
    labels = table(tmp_path, listed and listed.replace("path", usual + "/{n}.jpg"))
    rows = read_rows(Sources(archive, labels)).set_index("file").loc[[*converted]]
    assert rows["patient_id"].tolist() == [f"P{case['own']}" for case in CASES]
    assert rows["label"].tolist() == [case["c"] for case in CASES]


@pytest.mark.parametrize(
    ("usual", "rarer"), [("train/{c}", "test/{c}"), ("{c}/images", "{c}x/images")]
)
def test_files_of_another_split_or_class_are_no_copies(tmp_path, usual, rarer):
    archive = save_zip(tmp_path / "a.zip", members(usual + "/{n}.jpg") | scans(rarer + "/{n}.dcm"))
    assert len(read_rows(Sources(archive))) == 24


def test_originals_are_found_where_every_patient_has_the_same_names(tmp_path):
    found = members("jpeg/{c}/{n}/s/1.jpg") | scans("dicom/{c}/{n}/s/1.dcm")
    rows = read_rows(Sources(save_zip(tmp_path / "a.zip", found), layout="{class}/*/*/*"))
    patients = {"jpeg/{c}/{n}/s/1.jpg".format(**case): f"P{case['own']}" for case in CASES}
    assert dict(zip(rows["file"], rows["patient_id"], strict=True)) == patients


@pytest.mark.parametrize("other", ["a/1.tif", "a/1.webp"])
def test_two_pictures_of_one_name_both_count_and_stay_together(tmp_path, other):
    archive = save_zip(tmp_path / "a.zip", members("{c}/{n}.jpg") | {other: photo(99)})
    rows = read_rows(Sources(archive))
    assert (len(rows), rows["group"].nunique()) == (13, 12)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("preview.gif", photo(99), r"These do not: preview\.gif"),
        ("a/phone.heic", b"x", r"such as HEIC.*a/phone\.heic"),
        ("a/phone.jpg", b"\0\0\0\x18ftypheic", r"such as HEIC.*a/phone\.jpg"),
    ],
    ids=["loose", "HEIC", "HEIC as JPEG"],
)
def test_no_picture_is_passed_over_unasked(tmp_path, name, content, message):
    archive = save_zip(tmp_path / "a.zip", members("{c}/{n}.jpg") | {name: content})
    with pytest.raises(UserError, match=message):
        read_rows(Sources(archive))
