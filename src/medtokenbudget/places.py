"""Where the files that a study names will be: among the user's own, or in work/."""

from typing import Any

from medtokenbudget.config import Params, Sources, Study
from medtokenbudget.data.official.catalogue import CATALOGUE, OFFICIAL, is_url, packed_parts
from medtokenbudget.errors import UserError
from medtokenbudget.messages import plain_errors
from medtokenbudget.project import locate


class Places:
    def __init__(self, study: Study, name: str) -> None:
        sources = study.sources or Sources.model_construct(images="")
        self.packed = [*map(_place, sources.image_sources)]
        columns = {"subgroups": study.subgroups}
        self.sources = _located(sources) | columns
        self.external = {name: _located(given) | columns for name, given in study.external.items()}

        folder, parts = f"work/{name}/unpack", packed_parts(sources.image_sources)
        if study.synthetic_images:
            folder, parts = f"work/{name}/synthesize", ("images", "labels", "masks")
        if parts:
            self.sources |= {"images": [f"{folder}/images.zip"], "labels": f"{folder}/labels.csv"}
        if "masks" in parts:
            self.sources["masks"].append(f"{folder}/masks.zip")

        named = (source for given in (sources, *study.external.values()) for source in given.named)
        self.downloads = [_place(n) for n in dict.fromkeys(named) if n.startswith(OFFICIAL)]
        sets = self.sources, *self.external.values()
        images = dict.fromkeys(path for data in sets for path in data["images"])
        self.made = [path for path in images if path.startswith("work/")]  # by a rule


def _located(given: Sources) -> dict[str, Any]:
    found = given.model_dump(exclude={"reduce"})
    folder = "reduced" if given.reduce else "downloads"
    found["images"] = [_place(source, folder) for source in given.image_sources]
    if isinstance(file := found.get("leave_out_images"), str):
        found["leave_out_images"] = _lines_of(file)
    found["masks"] = [*map(_place, given.masks)]
    return found | {role: found[role] and _place(found[role]) for role in ("labels", "metadata")}


@plain_errors()
def _lines_of(file: str) -> list[str]:
    lines = locate(file).read_text(encoding="utf-8-sig", errors="replace").splitlines()
    return [*filter(None, map(str.strip, lines))]


def _place(source: str, folder: str = "downloads") -> str:
    if source.startswith(OFFICIAL):
        return "work/{0}/{1}/{1}".format(folder, source.removeprefix(OFFICIAL))
    return str(locate(source))


def local(name: str) -> list[str]:
    """The file or folder of a backbone, unless it is on the hub."""
    return [str(locate(name))] if locate(name).exists() else []


def download_source(name: str, params: Params) -> str:
    """The mirror's file or address, or else the publisher's."""
    if not (mirror := params.mirror):
        return CATALOGUE[name].url
    if is_url(mirror):
        return f"{mirror.rstrip('/')}/{name}"
    if not locate(mirror).is_dir():
        raise UserError(f"The mirror {mirror} is neither a folder nor an address.")
    return str(file) if (file := locate(mirror) / name).is_file() else CATALOGUE[name].url


def is_lenient(name: str, params: Params) -> bool:
    """Only a mirror may give another file than the official one."""
    return params.allow_unofficial and download_source(name, params) != CATALOGUE[name].url
