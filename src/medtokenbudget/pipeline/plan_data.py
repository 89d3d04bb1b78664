"""The tasks up to the manifest, which can be planned from params.yaml alone."""

from pathlib import Path

from medtokenbudget.config import Params
from medtokenbudget.data.catalogue import CATALOGUE, OFFICIAL, is_url
from medtokenbudget.errors import UserError
from medtokenbudget.pipeline.store import Store
from medtokenbudget.pipeline.tasks import Input, Job, Task


class DataPlan:
    def __init__(self, params: Params, store: Store, home: Path) -> None:
        """`home` is the checkout, where the working directory is a copy of it."""
        self.params, self.store, self.home = params, store, home
        self.study = study = params.studies[params.study]
        self.downloads: list[Task] = []
        self.local: dict[str, Input] = {}  # the user's own files, as params.yaml names them
        self.method_files = [entry.rpartition(":")[0] for entry in study.methods if ":" in entry]

        if study.sources:
            given = study.sources
            self.images = self._source(given.images)
            self.masks = [self._source(source) for source in given.masks]
            others = {
                "labels": given.labels and self._source(given.labels),
                "metadata": given.metadata and self._source(given.metadata),
                "lesion_prefix": given.lesion_prefix,
                "columns": given.columns.model_dump(),
            }
            if given.images.lower().endswith(".npz"):
                unpacked = self._unpack(self.images)
                self.images, others["labels"] = map(unpacked.output, ["images.zip", "labels.csv"])
        else:
            made = self.task("synthesize", "images", count=study.synthetic_images)
            self.images, self.masks = made.output("images.zip"), [made.output("masks.zip")]
            others = {"labels": made.output("labels.csv")}

        fetched = self.images.made_by if self.images.made_by in self.downloads else None
        self.manifest = self.task(
            "manifest",
            params.study,
            sources={"images": self.images, "masks": self.masks, **others},
            protocols=sorted({*study.protocols, *(["strict"] if study.inside_methods else [])}),
            shown_masks=study.shown_masks,
            shard_size=study.shard_size,
            tuning_images=params.priors.images if study.tune_priors else 0,
            image_download=fetched and fetched.output("download.json"),
        )
        is_local = self._locate(study.backbone).is_dir()
        self.backbone = self.task(
            "backbone",
            "weights",
            name=self._source(study.backbone) if is_local else study.backbone,
            revision=study.revision,
            image_size=study.image_size,
        )
        fetches = [*dict.fromkeys([*self.downloads, *self.manifest.upstream, self.backbone])]
        self.tasks = [*fetches, self.manifest]
        # The rest of the study is planned from the results of all these.
        self.checkpoint = Job("manifest", params.study, [self.manifest], after=fetches)
        self.jobs = [*map(Job.of, fetches), self.checkpoint]

    def task(self, step: str, label: str, /, **arguments: object) -> Task:
        return Task(self.store.root, step, label, arguments)

    def _unpack(self, npz: Input) -> Task:
        # PNG compresses about as well as the npz did.
        size = npz.made_by.size if npz.made_by else Path(npz.location).stat().st_size
        return Task(self.store.root, "unpack", "images", {"npz": npz}, size=size)

    def _source(self, source: str) -> Input:
        if source.startswith(OFFICIAL):
            name = source.removeprefix(OFFICIAL)
            return self._download(name).output(name)
        self.local[source] = self._watched(self._locate(source))
        return self.local[source]

    def _locate(self, source: str) -> Path:
        """A queued experiment has its own copy of what git and DVC track, but of nothing else."""
        path = Path(source).expanduser()
        return path.absolute() if path.exists() else self.home / path

    def _watched(self, path: Path) -> Input:
        return Input(path, self.store.content(path), watched=True)

    def _download(self, name: str) -> Task:
        official, mirror = CATALOGUE[name], self.params.mirror
        # Only the official file is accepted unless told otherwise, so its address is immaterial.
        unofficial = self.params.allow_unofficial
        size = official.size
        if not mirror or is_url(mirror):
            url = f"{mirror.rstrip('/')}/{name}" if mirror else official.url
            location = Input(url, url if unofficial else official.checksum)
        else:
            file = self._locate(mirror) / name
            if not file.is_file():
                raise UserError(f"The mirror {file.parent} has no {name}.")
            known = official.checksum and not unofficial
            location = Input(file, official.checksum) if known else self._watched(file)
            size = file.stat().st_size
        arguments = {"name": name, "location": location, "allow_unofficial": unofficial}
        self.downloads.append(Task(self.store.root, "download", name, arguments, size=size))
        return self.downloads[-1]
