import tracemalloc
from zipfile import ZipFile

import numpy as np
import pytest

from medtokenbudget.data.decoding import decode
from medtokenbudget.data.files import ImageFiles
from medtokenbudget.data.official.medmnist import read_npz_labels, stream_images
from medtokenbudget.errors import UserError
from medtokenbudget.steps import unpack

from shipped import read_labels
from support import save_npz


@pytest.mark.parametrize("size", [28, 224])
def test_unpacking_keeps_every_pixel_label_and_split(tmp_path, size):
    arrays = save_npz(tmp_path / "bloodmnist_224.npz", size)
    unpack.run(tmp_path, tmp_path / "bloodmnist_224.npz")
    rows, files = read_labels(tmp_path / "labels.csv"), ImageFiles(tmp_path / "images.zip")
    names = np.array(["basophil", "eosinophil", "erythroblast", "immature granulocytes"])
    for split in ("train", "val", "test"):
        own = rows[rows["split"] == split]
        assert own["label"].tolist() == names[arrays[f"{split}_labels"][:, 0]].tolist()
        pixels = np.stack([decode(files, f"{name}.png") for name in own["image"]])
        assert (pixels == arrays[f"{split}_images"]).all()


def test_other_files_may_be_grey_and_their_classes_are_numbers(tmp_path):
    save_npz(tmp_path / "own.npz", val_images=np.ones((8, 5, 7), np.uint8))
    assert set(read_npz_labels(tmp_path / "own.npz")["label"]) == {"0", "1", "2", "3"}
    assert next(stream_images(tmp_path / "own.npz", "val", 8)).shape == (5, 7)


def test_images_are_streamed(tmp_path):
    images = np.zeros((400, 224, 224, 3), np.uint8)
    save_npz(tmp_path / "big.npz", train_images=images)
    tracemalloc.start()
    try:
        assert sum(1 for _ in stream_images(tmp_path / "big.npz", "train", 400)) == 400
        assert tracemalloc.get_traced_memory()[1] < images.nbytes / 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"val_labels": None}, "has no val_labels"),
        ({"test_images": None}, "has no test_images"),
        ({"val_labels": np.zeros((8, 14), np.uint8)}, "one whole number per image"),
        ({"val_labels": np.full((8, 1), 9, np.uint8)}, "beyond its 9 classes"),
        ({"val_labels": np.array([{}] * 8)}, "Cannot read val_labels"),
        ({"val_images": np.zeros((8, 4, 4, 3))}, "not float64"),
        ({"val_images": np.zeros((8, 28, 28, 28), np.uint8)}, r"shape \(8, 28, 28, 28\)"),
        ({"val_images": np.zeros((7, 4, 4), np.uint8)}, "7 val images but 8 labels"),
    ],
)
def test_what_would_be_misread_is_refused(tmp_path, changes, message):
    save_npz(tmp_path / "pathmnist.npz", **changes)
    with pytest.raises(UserError, match=message):
        unpack.run(tmp_path, tmp_path / "pathmnist.npz")


def test_labels_that_declare_a_vast_shape_are_refused(tmp_path):
    header = {"descr": "<i8", "fortran_order": False, "shape": (10**17,)}
    with ZipFile(tmp_path / "own.npz", "w") as npz, npz.open("train_labels.npy", "w") as labels:
        np.lib.format.write_array_header_1_0(labels, header)
    with pytest.raises(UserError, match="Cannot read train_labels"):
        unpack.run(tmp_path, tmp_path / "own.npz")


def test_a_cut_off_file_is_refused(tmp_path):
    save_npz(file := tmp_path / "own.npz")
    file.write_bytes(file.read_bytes()[:-500])
    with pytest.raises(UserError, match="Cannot read"):
        unpack.run(tmp_path, file)
