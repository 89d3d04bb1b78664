import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from PIL import Image

import medtokenbudget as mtb
from medtokenbudget.backbone import finding
from medtokenbudget.errors import UserError


@pytest.fixture(scope="module")
def model(wide):
    return mtb.load_model(str(wide.results / "models/lats"))


def test_paths_pil_images_and_arrays_give_the_pipelines_probabilities(wide, model, photos):
    stored = wide.predictions("lats")[0.3].probabilities[0]
    pictures = [Image.open(file) for file in photos]
    arrays = np.stack(pictures)
    for images in (photos, map(str, photos), pictures, [*arrays], arrays):
        assert model.predict(images) == pytest.approx(stored, abs=2e-4)
    assert model.predict([]).shape == (0, len(model.classes))


def test_an_opened_image_is_read_as_its_file_is(model, photos, tmp_path):
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.open(photos[0]).save(tmp_path / "turned.jpg", exif=turned)
    grey = np.asarray(Image.open(photos[0]).convert("L"))
    Image.fromarray(grey.astype(np.uint16) << 8).save(tmp_path / "deep.png")
    files = [tmp_path / "turned.jpg", tmp_path / "deep.png"]
    assert (model.predict(map(Image.open, files)) == model.predict(files)).all()
    assert (model.predict([grey]) == model.predict(files[1:])).all()


def test_threads_get_their_own_answers(model, photos):
    alone = [model.predict([file]) for file in photos]
    with ThreadPoolExecutor(8) as pool:
        together = [*pool.map(lambda file: model.predict([file]), photos * 4)]
    assert np.array(together) == pytest.approx(np.array(alone * 4), abs=1e-6)


def test_only_a_few_images_are_held_at_a_time(model, photos, monkeypatch):
    read, when_run, run = [], [], model._run
    monkeypatch.setattr(model, "_run", lambda pixels: when_run.append(len(read)) or run(pixels))
    model.predict(read.append(file) or file for file in photos[:10])
    assert when_run == [4, 8, 10]


@pytest.mark.parametrize("method", ["lats", "lats_zoom"])
def test_torch_is_left_as_it_was(wide, photos, method):
    def state():
        flags = torch.is_grad_enabled(), torch.are_deterministic_algorithms_enabled()
        return torch.get_num_threads(), torch.get_rng_state().tolist(), flags

    threads = torch.get_num_threads()
    torch.set_num_threads(3)
    before = state()
    mtb.load_model(wide.results / "models" / method).predict(photos[:1])
    after = state()
    torch.set_num_threads(threads)
    assert after == before


def test_weights_that_are_there_need_no_network(wide, tmp_path, monkeypatch):
    folder = shutil.copytree(wide.results / "models/lats", tmp_path / "lats")
    card = json.loads((folder / "model.json").read_text())
    card["backbone"] |= {"name": "someone/vit", "local": False}
    (folder / "model.json").write_text(json.dumps(card))
    cache, asked = tmp_path / "cache", []

    def snapshot(*_, local_files_only, **__):
        asked.append("cache" if local_files_only else "hub")
        if local_files_only and not cache.exists():
            raise OSError("Not cached.")
        return cache if local_files_only else shutil.copytree(wide.root / "data/vit", cache)

    monkeypatch.setattr(finding, "snapshot_download", snapshot)
    mtb.load_model(folder)
    mtb.load_model(folder)
    assert asked == ["cache", "hub", "cache"]


@pytest.mark.parametrize(
    ("images", "message"),
    [
        ("a.png", "list of images"),
        (np.zeros((8, 8, 3), np.uint8), "list of images"),
        (Image.new("L", (8, 8)), "list of images"),
        ([np.zeros((8, 8, 3))], "float64. Give uint8"),
        ([np.zeros((3, 8, 8), np.uint8)], r"shape \(3, 8, 8\)"),
        ([np.zeros((0, 8), np.uint8)], r"shape \(0, 8\)"),
        ([torch.zeros(8, 8, 3)], "Image 0 is a Tensor"),
        ([Image.new("F", (8, 8))], "floating-point"),
        (["gone.png"], "gone.png is not a file"),
    ],
)
def test_what_is_no_image_is_named(model, images, message):
    with pytest.raises(UserError, match=message):
        model.predict(images)
