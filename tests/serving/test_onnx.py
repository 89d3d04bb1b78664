import json
import re
import subprocess
import sys

import numpy as np
import onnx
import pytest
from typer.testing import CliRunner

from medtokenbudget import load_model
from medtokenbudget.cli import app
from medtokenbudget.errors import UserError
from medtokenbudget.serving import onnx_graph
from medtokenbudget.serving.onnx_export import export_onnx

from support import ROOT

pytestmark = pytest.mark.slow
# The others run parts of their code, or are simpler.
UNLIKE = "lats redi tome_post Outlier spatial_tome evit lats_early lats_zoom tuned_short"
BAN = "import sys; sys.modules.update(torch=None, onnx=None, medtokenbudget=None)\n"


@pytest.mark.parametrize("method", UNLIKE.split())
def test_the_file_agrees_with_torch_at_any_batch(wide, photos, method, tmp_path):
    folder = wide.results / "models" / method
    export_onnx(folder, tmp_path / "m.onnx", trust_code=True)
    ours, expected = load_model(tmp_path / "m.onnx"), load_model(folder, trust_code=True)
    assert ours.classes == expected.classes
    for images in (photos[:1], photos):
        assert ours.predict(images) == pytest.approx(expected.predict(images), abs=1e-3)


def test_int8_through_the_command_and_the_manuals_lines(wide, photos, tmp_path):
    folder, file = wide.results / "models/tome", tmp_path / "model.onnx"
    command = [*map(str, ["export", folder, file, "--int8", "--images", photos[0]])]
    assert "on 1 images: 1 get the same class" in CliRunner().invoke(app, command).output
    written = file.read_bytes()
    assert "is not overwritten" in CliRunner().invoke(app, command).output
    assert file.read_bytes() == written
    assert str(ROOT).encode() not in written
    (loop,) = onnx.load(file).graph.node
    kinds = [node.op_type for node in onnx.helper.get_node_attr_value(loop, "body").node]
    assert kinds.count("MatMulInteger") == 2 * 4  # blocks, and layers in each

    model = load_model(file)
    found = model.predict(photos)
    assert (found[:1] == model.predict(photos[:1])).all()
    assert found == pytest.approx(load_model(folder).predict(photos), abs=0.05)
    page = (ROOT / "docs/serving.md").read_text()
    (lines,) = re.findall(r"```python\n(import json\n.*?)```", page, re.S)
    (tmp_path / "new.jpg").write_bytes(photos[0].read_bytes())
    run = [sys.executable, "-c", BAN + lines]
    printed = subprocess.check_output(run, cwd=tmp_path, text=True)
    assert json.loads(printed) == dict(zip(model.classes, found[0].tolist(), strict=True))


def test_a_graph_that_differs_is_not_written(wide, tmp_path, monkeypatch):
    def reversed_classes(self, image):
        return self.predictor(image[None])[0][0].flip(0)

    monkeypatch.setattr(onnx_graph._OneImage, "forward", reversed_classes)
    with pytest.raises(UserError, match="no file was written"):
        export_onnx(wide.results / "models/vanilla", tmp_path / "m.onnx")
    assert not [*tmp_path.iterdir()]


def test_other_files_are_named(tmp_path):
    (tmp_path / "cut.onnx").write_bytes(np.arange(9).tobytes())
    with pytest.raises(UserError, match="nor a whole ONNX file"):
        load_model(tmp_path / "cut.onnx")
