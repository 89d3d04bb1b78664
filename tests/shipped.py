"""Miniature data sets, in whatever layout a test names."""

import numpy as np
from PIL import Image

from medtokenbudget.data.images import read_lesions

from support import encoded

CASES = [
    {"c": "ab"[n % 2], "n": n + 1, "own": n // 2 + 1, "word": letter * 3}
    for n, letter in enumerate("cdefghijklmn")
]


def photo(number):
    return encoded(
        Image.fromarray(
            np.random.default_rng(number).integers(256, size=(32, 32, 3), dtype=np.uint8)
        )
    )


def mask(number, kind="PNG", shade=255):
    """The lesion covers `number` of the 16 patches."""
    patches = np.uint8(np.arange(16).reshape(4, 4) < number) * np.uint8(shade)
    return encoded(Image.fromarray(patches).resize((32, 32), Image.Resampling.NEAREST), kind)


def members(images, masks=None, **drawing):
    found = {images.format(**case): photo(case["n"]) for case in CASES}
    return found | {masks.format(**case): mask(case["n"], **drawing) for case in CASES if masks}


def lesion_sizes(rows, source):
    listed = [{"source": 0, "files": files, "image_checksum": ""} for files in rows["mask_files"]]
    return dict(zip(rows["file"], read_lesions([source], listed, 4)[0].sum(1), strict=True))


def save_table(folder, lines, header="image,label"):
    (folder / "labels.csv").write_text("\n".join([header, *lines]))
    return folder / "labels.csv"
