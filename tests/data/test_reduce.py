"""The reduced copy of HAM10000, and telling whether data is the paper's."""

import io
import zipfile
from pathlib import Path

from PIL import Image

from medtokenbudget.data.official.digests import describe_inputs
from medtokenbudget.steps import reduce

from support import encoded, real_data, save_zip


def by_stem(archive):
    with zipfile.ZipFile(archive) as files:
        return {Path(n).stem: files.read(n) for n in files.namelist() if n.endswith(".jpg")}


def test_the_ten_originals_reduce_to_the_bytes_of_the_papers_copy(tmp_path):
    reduce.run(tmp_path, originals := real_data() / "ham10000-originals.zip")
    reduced, copy = (
        by_stem(tmp_path / originals.name),
        by_stem(real_data() / "ISIC_2019_Training_Input.zip"),
    )
    assert len(reduced) == 10
    assert reduced == {name: copy[name] for name in reduced}


def test_an_image_of_that_size_is_left_alone(tmp_path):
    images = {f"{side}.jpg": encoded(Image.new("RGB", (side, 224)), "JPEG") for side in (224, 600)}
    (out := tmp_path / "out").mkdir()
    reduce.run(out, save_zip(tmp_path / "a.zip", images | {"LICENSE.txt": b"text"}))
    reduced = by_stem(out / "a.zip")
    assert reduced["224"] == images["224.jpg"]
    assert Image.open(io.BytesIO(reduced["600"])).size == (224, 224)


def test_a_run_names_the_inputs_that_are_not_the_pinned_ones():
    pinned = {"images": "a", "labels": "b", "masks": "c"}
    assert describe_inputs(pinned, pinned) == "These are the paper's very inputs."
    found = {"images": "x", "labels": "b"}
    assert describe_inputs(found, pinned) == "These inputs are not the paper's: images, masks."
    assert describe_inputs(found, {}) == ""
