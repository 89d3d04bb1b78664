"""The official downloads, by file name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

OFFICIAL = "official:"  # in params.yaml, marks a source as one of these


@dataclass(frozen=True)
class Download:
    url: str
    size: int  # bytes; approximate where there is no checksum
    checksum: str | None  # algorithm:digest
    holds: tuple[int, str] = (0, "")  # so many files of that ending, where no checksum is known


def is_url(location: str) -> bool:
    return location.startswith(("http://", "https://"))


def packed_parts(images: Sequence[str | Path]) -> tuple[str, ...]:
    """What a set that is shipped as arrays holds, by its files' names; nothing for any other."""
    names = [Path(str(source).removeprefix(OFFICIAL)).name for source in images]
    if len(names) == 1 and names[0].lower().endswith(".npz"):
        return "images", "labels"
    if names and all(re.fullmatch(r"brainTumorDataPublic.*\.zip", name) for name in names):
        return "images", "labels", "masks"
    return ()


_ISIC = "https://isic-archive.s3.amazonaws.com/challenges"
_ZENODO = "https://zenodo.org/records/10519652/files"
_ISIC_2019 = {  # bytes and MD5
    "ISIC_2019_Training_Input.zip": (9_771_618_190, "0ecdc9554ef6273b04e59a0bc420ca9d"),
    "ISIC_2019_Training_GroundTruth.csv": (1_291_479, "2c02bdcc6e7f36d355f4f86b210595ae"),
    "ISIC_2019_Training_Metadata.csv": (1_214_351, "8ca5fdef200ffd8579f48c823b504f7e"),
}
_MEDMNIST = {
    "bloodmnist.npz": (35_461_855, "7053d0359d879ad8a5505303e11de1dc"),
    "bloodmnist_224.npz": (1_540_731_655, "b718ff6835fcbdb22ba9eacccd7b2601"),
    "pathmnist.npz": (205_615_438, "a8b06965200029087d5bd730944a56c1"),
    "pathmnist_224.npz": (12_629_854_322, "2c51a510bcdc9cf8ddb2af93af1eadec"),
}
_BRAIN_MRI = {  # figshare's file id, bytes and MD5
    "1-766": (3381290, 214_401_279, "74b949ad33f042e6e103523091cd1428"),
    "767-1532": (3381296, 217_848_429, "7e8a875500d2c8a346f270538e29890e"),
    "1533-2298": (3381293, 215_563_856, "8227bf6080cb71f15a88be8d25c79ae7"),
    "2299-3064": (3381302, 231_679_762, "b378a80d6174e5317d59eb28430c6652"),
}

CATALOGUE = {
    # 780 images and 798 masks.
    "Dataset_BUSI.zip": Download(
        "https://scholar.cu.edu.eg/Dataset_BUSI.zip", 300_000_000, None, (1578, "png")
    ),
    "ISIC2018_Task1_Training_GroundTruth.zip": Download(
        f"{_ISIC}/2018/ISIC2018_Task1_Training_GroundTruth.zip", 27_000_000, None, (2594, "png")
    ),
    "ISIC2018_Task3_Test_Input.zip": Download(
        f"{_ISIC}/2018/ISIC2018_Task3_Test_Input.zip", 421_000_000, None, (1512, "jpg")
    ),
    "ISIC2018_Task3_Test_GroundTruth.zip": Download(
        f"{_ISIC}/2018/ISIC2018_Task3_Test_GroundTruth.zip", 12_000, None, (1, "csv")
    ),
    "HAM10000_segmentations_lesion_tschandl.zip": Download(
        "https://dataverse.harvard.edu/api/access/datafile/3838943",
        10_808_743,
        "md5:6e8d252e09cfdb0189199f15985a5b84",
    ),
    "kvasir-dataset-v2.zip": Download(
        "https://datasets.simula.no/downloads/kvasir/kvasir-dataset-v2.zip",
        2_489_312_085,
        "sha256:1c7129a377a7730d019e1d18808e26bb33d5b0af986bfd067783ba986d297fc4",
    ),
}
for name, (size, md5) in _ISIC_2019.items():
    CATALOGUE[name] = Download(f"{_ISIC}/2019/{name}", size, f"md5:{md5}")
for name, (size, md5) in _MEDMNIST.items():
    CATALOGUE[name] = Download(f"{_ZENODO}/{name}?download=1", size, f"md5:{md5}")
for slices, (number, size, md5) in _BRAIN_MRI.items():
    url = f"https://ndownloader.figshare.com/files/{number}"
    CATALOGUE[f"brainTumorDataPublic_{slices}.zip"] = Download(url, size, f"md5:{md5}")
