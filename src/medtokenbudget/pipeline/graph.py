"""The plan as Snakemake sees it.

The store alone says what is finished. Each job has an empty marker file as its output, and before
Snakemake looks, the markers are made to agree with the store. Times and histories never count.
"""

import json
import logging
import os
import shutil
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

from rich.filesize import decimal

from medtokenbudget import hardware
from medtokenbudget.config import validate_params
from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.provenance import find_results
from medtokenbudget.messages import plain_errors
from medtokenbudget.pipeline.dvc import refuse_undeclared_inputs
from medtokenbudget.pipeline.plan_data import DataPlan
from medtokenbudget.pipeline.plan_merging import MergingPlan
from medtokenbudget.pipeline.plan_models import ModelPlan
from medtokenbudget.pipeline.plan_results import artifacts_folder, plan_results, plan_saved_results
from medtokenbudget.pipeline.publishing import Publication
from medtokenbudget.pipeline.store import Store, write_atomically
from medtokenbudget.pipeline.tasks import Job, Task, digest

log = logging.getLogger(__name__)

JOBS = ".snakemake/jobs"


def marker(rule: str, job: str = "{job}") -> str:
    return f"{JOBS}/{rule}/{job}"


class Graph:
    @plain_errors()
    def __init__(self, config: Mapping[str, Any], forced: Callable[[], bool], plans: bool) -> None:
        """`forced` tells of --forcerun and --forceall, which are unknown while a Snakefile loads.

        Only the main process `plans`: on a cluster node, the job's order is already written.
        """
        self.params, self.forced, self.plans = validate_params(config), forced, plans
        # A queued or temporary experiment runs in a copy, but shares the checkout's data and store.
        self.home = Path(os.environ.get("DVC_ROOT", ".")).absolute()
        self.store = Store(self.home / self.params.store.expanduser())
        device, _ = hardware.resolve(self.params.compute.device, self.params.compute.precision)
        self.gpus = int(device == "cuda")
        self._started = time.time()  # the time of every marker, so that none is newer than another
        self._job_of: dict[Task, Job] = {}
        self._needs: dict[str, list[str]] = {}  # markers, by marker
        self._finished: set[str] = set()
        self._jobs: dict[str, Job] = {}

    def needs(self, rule: str) -> Callable[[Any], list[str]]:
        """A rule's input function."""
        return lambda wildcards: self._needs[marker(rule, wildcards.job)] if self.plans else []

    @plain_errors()
    def results(self, wait_for_manifest: Callable[..., object]) -> str:
        """The marker of the whole study."""
        # Without a wait Snakemake sees the whole graph at once, which --until and --dag need.
        if not self._settled(self._data.manifest):
            wait_for_manifest(job=self._data.checkpoint.wildcard)
        return self._results

    @plain_errors()
    def saved_results(self) -> str:
        return self._saved_results

    @plain_errors()
    def reclaim(self) -> None:
        log.warning("Freed %s in %s.", decimal(self.store.reclaim()), self.store.root)

    @cached_property
    def _data(self) -> DataPlan:
        self._in_use = self.store.hold()
        self.store.adopt(artifacts_folder(self.params.study))
        data = DataPlan(self.params, self.store, self.home)
        refuse_undeclared_inputs([*data.local, *data.method_files])
        self._announce(data.jobs)
        self._check_space([self._marker(data.manifest)], "Downloads")
        return data

    @cached_property
    def _results(self) -> str:
        models = ModelPlan(self._data)
        merging = MergingPlan(models)
        jobs, publication = plan_results(models, merging)
        self._announce([*self._data.jobs, *models.jobs, *merging.jobs, *jobs])
        target = self._announce_publication(publication)
        self._check_space([target], "Features and training")
        return target

    @cached_property
    def _saved_results(self) -> str:
        jobs, publication = plan_saved_results(find_results(Path()), self.store)
        self._announce(jobs)
        return self._announce_publication(publication)

    def _announce(self, jobs: list[Job]) -> None:
        """`jobs` come after those that they need."""
        self.store.verify(task.entry for job in jobs for task in job.tasks if task.entry.exists())
        for job in jobs:
            name = marker(job.rule, job.wildcard)
            self._job_of |= dict.fromkeys(job.tasks, job)
            self._jobs[name] = job
            needed = [*job.after]
            for task in job.tasks:
                # Features may be gone, and a finished model must not call for them again.
                done = task.entry.exists() and not self.forced()
                needed += [
                    u for u in task.upstream if not done or self._marker(u) in self._finished
                ]
            finished = all(task.entry.exists() for task in job.tasks + job.after)
            self._post(name, needed, finished, {"tasks": [task.order() for task in job.tasks]})

    def _announce_publication(self, publication: Publication) -> str:
        order = asdict(publication)
        entries = {entry for entry, _ in publication.files + publication.entries}
        needed = [task for task in self._job_of if str(task.entry) in entries]
        name = marker("publish", f"publish-{digest(order)[:8]}")
        self._post(name, needed, publication.is_current(self.store), {"publication": order})
        return name

    def _post(self, name: str, needed: list[Task], finished: bool, order: dict[str, Any]) -> None:
        """Make a job's marker agree with the store, and write what its worker would need."""
        # With a finished checkpoint in its graph, Snakemake finds nothing to do for --until.
        needed = [task for task in needed if task.step != "manifest" or not self._settled(task)]
        self._needs[name] = [m for m in dict.fromkeys(map(self._marker, needed)) if m != name]
        common = {"store": str(self.store.root), "forced": self.forced()}
        write_atomically(Path(f"{name}.json"), json.dumps(common | order))
        if finished:
            self._finished.add(name)
            Path(name).touch()
            os.utime(name, (self._started, self._started))
        else:
            Path(name).unlink(missing_ok=True)

    def _settled(self, task: Task) -> bool:
        return self._marker(task) in self._finished and not self.forced()

    def _marker(self, task: Task) -> str:
        return marker(self._job_of[task].rule, self._job_of[task].wildcard)

    def _check_space(self, names: list[str], what: str) -> None:
        due = set()
        while names:
            if (name := names.pop()) not in due:
                due.add(name)
                names += self._needs[name]
        size = 0
        for job in (self._jobs[name] for name in due if name in self._jobs):
            tasks = [task for task in job.tasks if not task.entry.exists()]
            size += sum(max(0, task.size - self.store.begun(task.entry)) for task in tasks)
            size += max((task.scratch for task in tasks), default=0)
        if size:
            free = shutil.disk_usage(self.store.root).free
            statement = (
                f"{what} need {decimal(size)} in {self.store.root}; {decimal(free)} is free."
            )
            if size > free:
                raise UserError(f"{statement} Free some, set `store`, or run `snakemake reclaim`.")
            log.warning(statement)
