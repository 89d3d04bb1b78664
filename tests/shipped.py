"""Miniature data sets, in whatever layout a test names."""

import numpy as np
from PIL import Image

from medtokenbudget.data.images import read_lesions
from medtokenbudget.data.reading import labels
from medtokenbudget.data.reading.dataset import read_dataset
from medtokenbudget.data.reading.problems import collecting
from medtokenbudget.data.reading.sources import Sources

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


def read_rows(sources):
    return read_dataset(sources).rows


def read_labels(path, **options):
    """By the table's row numbers."""
    sources = Sources(**options)
    with collecting(sources.leave_out) as problems:
        table = labels.read_labels(path, sources, problems)
    return table.set_index("table_row").drop(columns=["left_out", "listed"])


def lesion_sizes(rows, *sources, values=()):
    listed = [{"files": files, "values": values, "image_checksum": ""} for files in rows["masks"]]
    return dict(zip(rows["file"], read_lesions(sources, listed, 4)[0].sum(1), strict=True))


def save_table(folder, lines, header="image,label"):
    (folder / "labels.csv").write_text("\n".join([header, *lines]))
    return folder / "labels.csv"
