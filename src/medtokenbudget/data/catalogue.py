"""The official downloads, by file name."""

from dataclasses import dataclass

OFFICIAL = "official:"  # in params.yaml, marks a source as one of these


@dataclass(frozen=True)
class Download:
    url: str
    size: int  # bytes; approximate where there is no checksum
    checksum: str | None  # algorithm:digest
    images: int | None = None  # what the archive is checked by where no checksum is known


def is_url(location: str) -> bool:
    return location.startswith(("http://", "https://"))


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

CATALOGUE = {
    "ISIC2018_Task1_Training_GroundTruth.zip": Download(
        f"{_ISIC}/2018/ISIC2018_Task1_Training_GroundTruth.zip", 27_000_000, None, images=2594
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
