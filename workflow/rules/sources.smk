# Where a study's files are: among the user's own, or in the store.

from medtokenbudget.data.catalogue import CATALOGUE, OFFICIAL, is_url, packed_parts
from medtokenbudget.pipeline.dvc import locate
from medtokenbudget.pipeline.keys import Input


def source_of(w, role: str) -> Input | list[Input] | None:
    """The `images`, `labels`, `metadata` or `masks` of a study, or of one of its external sets."""
    given = study(w).external.get(getattr(w, "external", ""), study(w).given.sources)
    file = f"{role}.csv" if role == "labels" else f"{role}.zip"
    if given is None:
        found = None if role == "metadata" else made_by("synthesize", file).find(w)
        return [found] if role == "masks" else found
    packed = role in packed_parts(given.image_sources)
    if role == "masks":  # the user's come first
        own = [named(w, source) for source in given.masks]
        return [*own, made_by("unpack", file).find(w)] if packed else own
    if packed:
        return made_by("unpack", file).find(w)
    if role == "images":
        return [named(w, source) for source in given.image_sources]
    return named(w, getattr(given, role))


def external_sets(w) -> dict[str, dict]:
    """Each one's settings, with its files found."""
    found = {}
    for wildcard, (name, given) in zip(study(w).external, study(w).given.external.items()):
        job = SimpleNamespace(study=w.study, external=wildcard)
        paths = {role: source_of(job, role) for role in ("images", "labels", "metadata", "masks")}
        found[name] = given.model_dump() | paths | {"parts": given.images}
    return found


def named(w, source: str | None) -> Input | None:
    if source and (file := source.removeprefix(OFFICIAL)) != source:
        return made_by("download", file, file=file).find(w)
    return keyed.own(source)


def location(w) -> Input:
    """Only the official file is accepted unless told otherwise, so its address is immaterial."""
    official, mirror, lenient = CATALOGUE[w.file], PARAMS.mirror, PARAMS.allow_unofficial
    if mirror and not is_url(mirror) and not locate(mirror).is_dir():
        raise UserError(f"The mirror {mirror} is neither a folder nor an address.")
    if not mirror or is_url(mirror):
        url = f"{mirror.rstrip('/')}/{w.file}" if mirror else official.url
        return Input(url, url if lenient else official.checksum)
    if not (file := locate(mirror) / w.file).is_file():
        note(f"Note: the mirror has no {w.file}, so it comes from {official.url}.")
        return Input(official.url, official.url if lenient else official.checksum)
    return Input(file, official.checksum) if official.checksum and not lenient else keyed.own(file)


def source_bytes(source: Input, name: str) -> int:
    file = Path(source.location)
    return file.stat().st_size if file.exists() else CATALOGUE[name.removeprefix(OFFICIAL)].size


def unpacked_bytes(w) -> int:
    """PNG compresses about as well as the arrays did."""
    return sum(source_bytes(named(w, name), name) for name in study(w).sources.image_sources)
