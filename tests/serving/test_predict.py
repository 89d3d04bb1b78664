import json
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from medtokenbudget.errors import UserError
from medtokenbudget.methods.registry import METHODS
from medtokenbudget.serving.batch import draw_overlay, predict_files

from project import CANDIDATES
from support import save_tiny_vit

OWN = "Unlike", "Busy", "Outlier"
EXPORTED = sorted({*METHODS, *OWN, *CANDIDATES} - {"oracle", "random", "redi_oracle"})


@pytest.fixture
def model(wide, tmp_path):
    return shutil.copytree(wide.results / "models/lats", tmp_path / "lats")


def test_every_method_that_can_answer_for_a_new_image_is_exported(wide):
    assert sorted(folder.name for folder in wide.results.glob("models/*/")) == EXPORTED
    card = json.loads((wide.results / "models/lats/model.json").read_text())
    assert (card["format"], card["budget"]) == (3, 0.3)
    assert card["preprocessing"]["std"] == [0.1, 0.2, 0.3]


@pytest.mark.parametrize("method", EXPORTED)
def test_predictions_are_the_pipelines_own(wide, photos, method, tmp_path):
    stored = wide.predictions(method)[1 if method == "vanilla" else 0.3]
    model = wide.results / "models" / method
    table = pd.read_csv(predict_files(model, photos, tmp_path, None, trust_code=True))
    found = table.filter(regex="^p_").to_numpy()
    rounded = method in METHODS and METHODS[method].learns_pooling  # from tokens stored in float16
    assert found == pytest.approx(stored.probabilities[0], abs=2e-3 if rounded else 2e-4)
    has_trace = stored.kept is not None or stored.owners is not None
    assert len(list(tmp_path.glob("*_kept.png"))) == len(photos) * has_trace


def test_a_users_code_runs_only_when_trusted(wide, photos, tmp_path):
    model = shutil.copytree(wide.results / "models/Unlike", tmp_path / "model")
    (model / "method.py").write_text("raise SystemExit")
    with pytest.raises(UserError, match=r"method\.py. If you trust it, add --trust-code"):
        predict_files(model, photos, tmp_path, None)
    card = (model / "model.json").read_text()
    (model / "model.json").write_text(card.replace("method.py:", "../other.py:"))
    with pytest.raises(UserError, match="no method named"):
        predict_files(model, photos, tmp_path, None, trust_code=True)


def test_nothing_is_overwritten_and_overlays_are_not_classified(wide, photos, tmp_path):
    shutil.copy(photos[0], tmp_path / "a.png")
    tables = [predict_files(wide.results / "models/lats", [tmp_path], tmp_path, None) for _ in "12"]
    assert [len(pd.read_csv(table)) for table in tables] == [1, 1]
    assert len(list(tmp_path.glob("[!.]*"))) == 5


def test_files_of_a_type_that_is_not_read_are_named(wide, photos, tmp_path):
    shutil.copy(photos[0], tmp_path / "a.png")
    (tmp_path / "b.HEIC").write_bytes(b"from a phone")
    for given in (tmp_path, tmp_path / "b.HEIC"):
        with pytest.raises(UserError, match=r"saved as JPEG or PNG: b\.HEIC"):
            predict_files(wide.results / "models/lats", [given], tmp_path, None)


def test_an_overlay_darkens_what_was_dropped_and_keeps_the_images_shape():
    overlay = np.asarray(draw_overlay(Image.new("L", (40, 20), 200), np.array([0, -1, -1, 1])))
    assert overlay.shape == (224, 448, 3)
    assert overlay[::223, ::447, 0].tolist() == [[200, 50], [50, 200]]


def test_a_moved_model_needs_the_very_backbone_that_it_was_made_with(wide, model, photos, tmp_path):
    assert predict_files(model, photos[:1], tmp_path, wide.root / "data/vit").exists()
    save_tiny_vit(tmp_path / "other", mlp_ratio=2)
    with pytest.raises(UserError, match="not the backbone that the model was made with"):
        predict_files(model, photos[:1], tmp_path, tmp_path / "other")
    with pytest.raises(UserError, match="folder with --backbone"):
        predict_files(model, photos[:1], tmp_path, tmp_path / "gone")


def test_bad_input_is_named(wide, model, photos, tmp_path):
    def refused(message, images=photos[:1]):
        with pytest.raises(UserError, match=message):
            predict_files(model, images, tmp_path / "out", wide.root / "data/vit")
        assert not (tmp_path / "out").exists()

    refused(
        r"(?s)exist: .*gone\.jpg.*not images: model\.json",
        [model / "gone.jpg", model / "model.json"],
    )
    (model / "model.safetensors").write_bytes(b"cut")
    refused("damaged or of another model")
    (model / "model.json").write_text('{"format": 4}')
    refused("newer medtokenbudget")
    (model / "model.json").write_text("{")
    refused("is damaged")
    (model / "model.json").unlink()
    refused("no exported model")
