import numpy as np
import pytest
from PIL import Image

from medtokenbudget.data.reading.dataset import read_dataset
from medtokenbudget.data.reading.external import External, read_external
from medtokenbudget.data.reading.sources import Sources
from medtokenbudget.errors import UserError

from support import save_zip


def save_set(folder, classes, shade):
    for label, name in enumerate(classes):
        (folder / name).mkdir(parents=True)
        for number in range(3):
            pixels = np.random.default_rng([shade, label, number]).integers(256, size=(8, 8, 3))
            Image.fromarray(np.uint8(pixels)).save(folder / name / f"{name}{number}.png")
    return folder


@pytest.fixture
def study(tmp_path):
    return read_dataset(Sources(save_set(tmp_path / "study", ["AK", "MEL", "SCC"], 0)))


def test_classes_that_stand_for_several_sum_their_probabilities(study, tmp_path):
    images = save_set(tmp_path / "other", ["AKIEC", "MEL"], 1)
    found, targets = read_external(External(images, classes={"AKIEC": ["AK", "SCC"]}), study)
    assert list(found.rows["label"].cat.categories) == ["AKIEC", "MEL"]
    assert targets.as_labelled(np.array([[0.3, 0.4, 0.3]]))[0] == pytest.approx([0.6, 0.4])
    assert (len(targets.train), len(targets.val), len(targets.reported)) == (0, 0, 6)


def test_a_class_of_one_image_and_a_table_in_a_zip_are_read(study, tmp_path):
    images = save_set(tmp_path / "other", ["AK", "MEL"], 1)
    table = {"truth/labels.csv": "image,MEL,AK\nAK0,0.0,1.0\nMEL0,1.0,0.0\nMEL1,1.0,0.0\n"}
    labels = save_zip(tmp_path / "truth.zip", table | {"truth/LICENSE.txt": "text"})
    found, _ = read_external(External(images, labels), study)
    assert found.rows["label"].tolist() == ["AK", "MEL", "MEL"]


@pytest.mark.parametrize(
    ("classes", "shade", "given", "message"),
    [
        (["AK", "NV"], 1, {}, "The study has no class NV"),
        (["AK", "MEL"], 1, {"classes": {"NV": ["MEL"]}}, "`classes` names NV"),
        (["AK", "MEL"], 1, {"classes": {"MEL": ["MEL", "AK"]}}, "AK is part of both"),
        (["AK", "MEL"], 1, {"leave_out_images": ["AK7"]}, "names AK7"),
        (["AK", "MEL"], 0, {}, "share a file, lesion"),
    ],
)
def test_what_cannot_be_scored_is_refused(study, tmp_path, classes, shade, given, message):
    with pytest.raises(UserError, match=message):
        read_external(External(save_set(tmp_path / "other", classes, shade), **given), study)


def test_a_patient_of_the_study_stops_the_run_until_left_out(study, tmp_path):
    images = save_set(tmp_path / "other", ["AK"], 1)
    (images / "AK/AK2.png").write_bytes(b"cut")
    (labels := tmp_path / "l.csv").write_text(
        "image,label,patient_id\nAK0,AK,7\nAK1,AK,8.0\nAK2,AK,9"
    )
    study.rows["patient_id"] = "008"
    with pytest.raises(UserError, match=r"which leaks: AK1\."):
        read_external(External(images, labels, leave_out_images=["AK2"]), study)
    found, _ = read_external(External(images, labels, leave_out_images=["AK1", "AK2"]), study)
    assert found.left_out == {"named": 2}
