"""Input past a stated limit is refused before it is unpacked, with little memory."""

import io
import resource
import struct
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

import numpy as np
import openpyxl
import pydicom
import pytest

from shipped import save_table
from support import dicom, encoded

MEMORY = 2 * 10**9


def image(folder, content, size=None):
    (folder / "set/a").mkdir(parents=True)
    with (folder / "set/a/1.tif").open("wb") as file:
        file.write(content)
        file.truncate(size)
    return "--images", folder / "set"


def huge_file(folder):
    return image(folder, encoded(kind="TIFF"), 3 * 10**9)


def huge_tiles(folder):
    """Of 8 by 8 pixels, in one tile of 32,768 a side."""
    tags = {256: 8, 257: 8, 258: 8, 259: 8, 262: 1, 322: 2**15, 323: 2**15, 324: 0, 325: 8}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    return image(folder, b"II*\0" + struct.pack("<IH", 8, len(tags)) + entries + bytes(4))


def deflated_dicom(folder):
    data = pydicom.dcmread(io.BytesIO(dicom(np.int16([[1]]))))
    data.file_meta.TransferSyntaxUID = pydicom.uid.DeflatedExplicitVRLittleEndian
    data.save_as(content := io.BytesIO(), enforce_file_format=True)
    header = content.getvalue()[: 144 + int.from_bytes(content.getvalue()[140:144], "little")]
    packer = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    block = packer.compress(bytes(10**7)) + packer.flush(zlib.Z_FULL_FLUSH)
    return image(folder, header + 400 * block + packer.flush())


def merged_columns(folder):
    book = openpyxl.Workbook()
    book.active.append(["image", "label"])
    book.active.merge_cells("C1:D2")
    book.save(content := io.BytesIO())
    with zipfile.ZipFile(content) as plain, zipfile.ZipFile(folder / "a.xlsx", "w") as merged:
        for name in plain.namelist():
            merged.writestr(name, plain.read(name).replace(b"C1:D2", b"C1:Z1048576"))
    return "--labels", folder / "a.xlsx"


def huge_table(folder):
    with (folder / "a.csv").open("wb") as file:
        file.truncate(3 * 10**9)
    return "--labels", folder / "a.csv"


def scattered_cells(folder):
    lines = [f"{n},x{',' * n}y" for n in range(5000)]
    return "--labels", save_table(folder, lines)


def many_classes(folder):
    return "--labels", save_table(folder, [f"{n},c{n % 5000}" for n in range(15_000)])


@pytest.mark.slow
@pytest.mark.parametrize(
    "make",
    [
        huge_file,
        huge_tiles,
        deflated_dicom,
        merged_columns,
        huge_table,
        scattered_cells,
        many_classes,
    ],
)
def test_it_is_refused_by_its_limit(tmp_path, make):
    done = subprocess.run(
        [Path(sys.executable).with_name("mtb"), "inspect", *make(tmp_path)],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert " limit " in done.stderr
    assert "Traceback" not in done.stderr
