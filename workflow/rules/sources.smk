# Where a study's files are: among the user's own, or in the store.

from medtokenbudget.data.catalogue import CATALOGUE, OFFICIAL, is_url
from medtokenbudget.pipeline.dvc import locate
from medtokenbudget.pipeline.keys import Input


def source_of(w, role: str) -> Input | list[Input] | None:
    """A study's `images`, `labels`, `metadata` or `masks`."""
    given, file = study(w).given.sources, {"images": "images.zip", "labels": "labels.csv"}.get(role)
    if role == "masks":
        return (
            [named(w, n) for n in given.masks]
            if given
            else [made_by("synthesize", "masks.zip").find(w)]
        )
    if file and (given is None or given.images.lower().endswith(".npz")):
        return made_by("unpack" if given else "synthesize", file).find(w)
    return given and named(w, getattr(given, role))


def named(w, source: str | None) -> Input | None:
    if source and (file := source.removeprefix(OFFICIAL)) != source:
        return made_by("download", file, file=file).find(w)
    return keyed.own(source)


def location(w) -> Input:
    """Only the official file is accepted unless told otherwise, so its address is immaterial."""
    official, mirror, lenient = CATALOGUE[w.file], PARAMS.mirror, PARAMS.allow_unofficial
    if not mirror or is_url(mirror):
        url = f"{mirror.rstrip('/')}/{w.file}" if mirror else official.url
        return Input(url, url if lenient else official.checksum)
    if not (file := locate(mirror) / w.file).is_file():
        raise UserError(f"The mirror {file.parent} has no {w.file}.")
    return Input(file, official.checksum) if official.checksum and not lenient else keyed.own(file)


def source_bytes(source: Input, name: str) -> int:
    file = Path(source.location)
    return file.stat().st_size if file.exists() else CATALOGUE[name.removeprefix(OFFICIAL)].size


def unpacked_bytes(w) -> int:
    """PNG compresses about as well as the npz did."""
    return source_bytes(named(w, npz := study(w).sources.images), npz)
