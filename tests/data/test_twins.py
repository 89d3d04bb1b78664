"""One image in several types of file."""

import numpy as np
import pytest

from medtokenbudget.data.sources import Sources, join_sources
from medtokenbudget.errors import UserError

from shipped import CASES, lesion_sizes, mask, members, photo, save_table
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
def test_a_mask_does_not_replace_the_dicom_of_its_name(tmp_path, caplog, listed):
    images, labels = scans("{c}/{n}.dcm"), table(tmp_path, listed)
    masks = {"{c}/{n}.png".format(**case): mask(case["n"]) for case in CASES}
    archive = save_zip(tmp_path / "a.zip", images | masks)
    if listed:
        assert join_sources(Sources(archive, labels))["file"].tolist() == [*images]
        assert "look like masks, and are passed over: a/1.png" in caplog.text
    else:
        with pytest.raises(UserError, match=r"look like masks.*--masks"):
            join_sources(Sources(archive))
    rows = join_sources(Sources(archive, labels, masks=[archive]))
    assert lesion_sizes(rows, archive) == dict(zip(images, range(1, 13), strict=True))


@pytest.mark.parametrize("listed", [None, "{n}", "path"])
@pytest.mark.parametrize(
    ("usual", "rarer"), [("{c}", "{c}"), ("jpeg/{c}", "dicom/{c}"), ("{c}/jpg", "{c}/DICOM")]
)
def test_a_converted_image_is_read_with_its_dicoms_patient(tmp_path, usual, rarer, listed):
    converted = members(usual + "/{n}.jpg")
    archive = save_zip(tmp_path / "a.zip", converted | scans(rarer + "/{n}.dcm"))
    labels = table(tmp_path, listed and listed.replace("path", usual + "/{n}.jpg"))
    rows = join_sources(Sources(archive, labels)).set_index("file").loc[[*converted]]
    assert rows["patient_id"].tolist() == [f"P{case['own']}" for case in CASES]
    assert rows["label"].tolist() == [case["c"] for case in CASES]


@pytest.mark.parametrize(
    ("usual", "rarer"), [("train/{c}", "test/{c}"), ("{c}/images", "{c}x/images")]
)
def test_files_of_another_split_or_class_are_no_twins(tmp_path, usual, rarer):
    archive = save_zip(tmp_path / "a.zip", members(usual + "/{n}.jpg") | scans(rarer + "/{n}.dcm"))
    assert len(join_sources(Sources(archive))) == 24


def test_twins_are_found_where_every_patient_has_the_same_names(tmp_path):
    found = members("made/{c}/{n}/s/1.jpg") | scans("raw/{c}/{n}/s/1.dcm")
    rows = join_sources(Sources(save_zip(tmp_path / "a.zip", found), layout="{class}/*/*/*"))
    patients = {"made/{c}/{n}/s/1.jpg".format(**case): f"P{case['own']}" for case in CASES}
    assert dict(zip(rows["file"], rows["patient_id"], strict=True)) == patients


def test_two_usual_types_both_count_with_a_warning(tmp_path, caplog):
    archive = save_zip(tmp_path / "a.zip", members("{c}/{n}.jpg") | {"a/1.tif": photo(99)})
    assert len(join_sources(Sources(archive))) == 13
    assert "each counts as an image: a/1.jpg and a/1.tif." in caplog.text


def test_a_loose_file_of_a_rarer_type_is_passed_over(tmp_path, caplog):
    archive = save_zip(tmp_path / "a.zip", members("{c}/{n}.jpg") | {"preview.gif": photo(99)})
    assert len(join_sources(Sources(archive))) == 12
    assert "passed over: preview.gif." in caplog.text
