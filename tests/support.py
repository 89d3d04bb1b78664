"""Small things to test on: features, checkpoints, data sets and a web server."""

import contextlib
import io
import json
import os
import re
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import h5py
import numpy as np
import pydicom
import pytest
import timm
import torch
import yaml
from PIL import Image
from safetensors.torch import save_file

from medtokenbudget.backbone.features import Features
from medtokenbudget.data.official.catalogue import CATALOGUE
from medtokenbudget.data.synthetic import KINDS, generate

ROOT = Path(__file__).parents[1]
TINY_VIT = {"img_size": 32, "patch_size": 4, "embed_dim": 32, "depth": 2, "num_heads": 2}


def real_data():
    """The folder of official tables and images, which is not part of the repository."""
    if "MTB_TEST_DATA" not in os.environ:
        pytest.skip("set MTB_TEST_DATA to a folder with ISIC's tables; see docs/development.md")
    return Path(os.environ["MTB_TEST_DATA"])


def default_params():
    return yaml.safe_load((ROOT / "params.yaml").read_text())


def save_the_manuals_methods(folder):
    """Each class of docs/development.md, in a file of the page's own text. Returns the entries."""
    entries = []
    for text in re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/development.md").read_text(), re.S
    ):
        for name in re.findall(r"^class (\w+)", text, re.M):
            (folder / f"{name.lower()}.py").write_text(text)
            entries.append(f"{name.lower()}.py:{name}")
    return entries


def random_features(images=3, side=6, width=32, seed=0, **given):
    generator = torch.Generator().manual_seed(seed)
    signals = torch.rand(4, images, side * side, generator=generator)
    fields = dict(zip(["entropy", "norm", "contrast", "teacher"], signals, strict=True))
    fields["tokens"] = torch.randn(images, side * side, width, generator=generator)
    fields["class_token"] = torch.randn(images, width, generator=generator)
    fields["received"] = torch.rand(images, side * side, generator=generator)
    return Features(**fields | given)


def save_tiny_vit(folder, **changes):
    """A random ViT with an 8x8 grid, as a local checkpoint in timm's format."""
    arguments = TINY_VIT | changes
    torch.manual_seed(0)
    model = timm.create_model("vit_tiny_patch16_224", num_classes=0, **arguments)
    folder.mkdir(parents=True, exist_ok=True)
    save_file(model.state_dict(), folder / "model.safetensors")
    preprocessing = {"mean": [0.4, 0.5, 0.6], "std": [0.1, 0.2, 0.3], "input_size": [3, 32, 32]}
    config = {
        "architecture": "vit_tiny_patch16_224",
        "num_classes": 0,
        "model_args": arguments,
        "pretrained_cfg": preprocessing,
    }
    (folder / "config.json").write_text(json.dumps(config))
    return model.eval()


def save_classifier(folder, architecture="test_efficientnet"):
    """One of timm's smallest, with random weights, as a local checkpoint."""
    torch.manual_seed(0)
    model = timm.create_model(architecture)
    timm.models._hub.save_for_hf(model, folder, safe_serialization=True)
    return model.eval()


def save_own_data(folder, count):
    """photos/, masks/ and labels.csv, as a researcher would have them."""
    lines = ["image,label,lesion_id"]
    for name in ("photos", "masks"):
        (folder / name).mkdir(parents=True)
    for number, sample in enumerate(generate(count)):
        sample.image.resize((64, 48)).save(folder / "photos" / f"{number:03d}.png")
        sample.mask.resize((64, 48)).save(folder / "masks" / f"{number:03d}.png")
        lines.append(f"{number:03d},{sample.label},{sample.lesion_id}")
    (folder / "labels.csv").write_text("\n".join(lines) + "\n")


def save_npz(path, size=28, **changes):
    """32, 8 and 16 images of four classes, laid out as MedMNIST's."""
    samples, arrays = generate(56), {}
    for split, count in (("train", 32), ("val", 8), ("test", 16)):
        drawn = [next(samples) for _ in range(count)]
        arrays[f"{split}_images"] = np.stack([s.image.resize((size, size)) for s in drawn])
        arrays[f"{split}_labels"] = np.uint8([[list(KINDS).index(s.label)] for s in drawn])
    arrays = {name: array for name, array in (arrays | changes).items() if array is not None}
    np.savez_compressed(path, **arrays)
    return arrays


def dicom(pixels, **fields):
    """The bytes of a grey CT slice, unless `fields` say otherwise."""
    data = pydicom.Dataset()
    data.SOPClassUID = pydicom.uid.CTImageStorage
    data.set_pixel_data(pixels, "MONOCHROME2", 8 * pixels.itemsize)
    data.update(fields)
    data.save_as(buffer := io.BytesIO(), enforce_file_format=True)
    return buffer.getvalue()


def save_brain_mri(folder, count=64):
    """The four zips, in miniature. Patients have two scans. Returns them, and the slices."""
    names = [name for name in CATALOGUE if name.startswith("brainTumor")]
    members, slices = [{} for _ in names], {}
    for number, sample in enumerate(generate(count), 1):
        image, mask = (
            np.asarray(own.convert("L").resize((40, 32))) for own in (sample.image, sample.mask)
        )
        with h5py.File(content := io.BytesIO(), "w", userblock_size=512) as mat:
            mat["cjdata/image"] = image.T.astype(np.int16) * 9
            mat["cjdata/tumorMask"] = np.uint8(mask.T > 127)
            mat["cjdata/label"] = [[1.0 + number // 2 % 3]]
            mat["cjdata/PID"] = np.uint16(
                [[ord(c)] for c in f"MR9{number // 2}{'B' * (number % 2)}"]
            )
        members[(number - 1) * 4 // count][f"{number}.mat"] = content.getvalue()
        slices[number] = image, mask > 127
    return [save_zip(folder / name, own) for name, own in zip(names, members, strict=True)], slices


def encoded(image=None, kind="PNG", **options):
    buffer = io.BytesIO()
    (image or Image.new("RGB", (8, 8))).save(buffer, kind, **options)
    return buffer.getvalue()


def save_zip(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return path


class Mirror(ThreadingHTTPServer):
    """Serves `files` on loopback, with ranges. Each request takes the next of `faults`."""

    def __init__(self, files):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files, self.faults, self.ranges, self.agents = files, [], [], set()
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        fault = self.server.faults.pop(0) if self.server.faults else None
        content = self.server.files.get(self.path.lstrip("/"))
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.server.ranges.append(start)
        self.server.agents.add(self.headers["User-Agent"])
        if fault in (200, 202, 204):  # and no body
            self.send_response(fault)
            return self.end_headers()
        if content is None or isinstance(fault, int):
            return self.send_error(fault or 404)
        if fault == "no ranges":
            start = 0
        if start >= len(content):
            self.send_response(416)
            self.send_header("Content-Range", f"bytes */{len(content)}")
            return self.end_headers()
        body = content[start:]
        self.send_response(206 if start else 200)
        if fault != "silent cut":
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        with contextlib.suppress(ConnectionError):
            self.wfile.write(
                body[: len(body) // 2] if fault in ("cut", "silent cut", "stall") else body
            )
        if fault == "stall":
            self.server.closing.wait(120)
        return None

    def log_message(self, *_):
        pass
