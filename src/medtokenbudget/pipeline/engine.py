"""All that we read of Snakemake's own objects, for which pyproject.toml bounds its version."""

import logging
import re
from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from snakemake.exceptions import IncompleteCheckpointException as Pending
from snakemake.io import strip_wildcard_constraints
from snakemake.logging import logger
from snakemake.settings.enums import Quietness

__all__ = ["Engine", "Pending", "job_title"]
_DEFAULT_RATE_LIMIT = 100, 1  # jobs and seconds


def job_title(docstring: str, wildcards: Mapping[str, str]) -> str:
    """The first sentence of a rule's docstring, with a fold or an external set in words."""
    endings = {
        "fold": re.sub("^-fold", ", fold ", wildcards.get("fold", "")),
        "external": re.sub("^-external-", ", external set ", wildcards.get("external", "")),
    }
    return docstring.partition(". ")[0].removesuffix(".").format_map({**wildcards, **endings})


class Engine:
    def __init__(self, workflow: Any, checkpoints: Any) -> None:
        self._workflow, self._checkpoints = workflow, checkpoints
        self.plans: bool = workflow.is_main_process  # a cluster node has its order already
        self.verbose: bool = workflow.output_settings.verbose
        self.silent = Quietness.ALL in (workflow.output_settings.quiet or ())
        self.terminals = [h for h in logger.handlers if not isinstance(h, logging.FileHandler)]

    def rule(self, name: str) -> SimpleNamespace:
        """What a rule says."""
        rule = self._workflow.get_rule(name)
        return SimpleNamespace(
            inputs=dict(rule.input.items()),
            outputs=[*map(strip_wildcard_constraints, rule.output)],
            params=dict(rule.params.items()),
            wildcards=sorted(rule.wildcard_names - {"key"}),
            title=partial(job_title, rule.docstring or ""),
        )

    @property
    def executes(self) -> bool:
        """False in a dry run, and for --summary, --dag and the like."""
        return self.plans and bool(self._workflow.executor_plugin) and not self._workflow.dryrun

    @property
    def submits(self) -> bool:
        """Whether jobs go to a cluster. A dry run has no executor, so there --jobs tells."""
        workflow = self._workflow
        if not (self.plans and workflow.executor_plugin):
            return False
        return workflow.nodes is not None if workflow.dryrun else workflow.non_local_exec

    def total(self, resource: str) -> int | None:
        """Of --resources or a profile. On a cluster's node, what the job was submitted with."""
        return self._workflow.global_resources.get(resource).value

    def set_total(self, resource: str, amount: int | None, per_submission: bool = False) -> None:
        """As --resources does. None lifts the limit."""
        self._workflow.register_resource(resource, amount)
        if per_submission:
            self._workflow.resource_scopes[resource] = "local"

    def lift_default_rate_limit(self) -> None:
        """Under a limit, each job that ends adds a timer that wakes the scheduler every second."""
        settings = self._workflow.scheduling_settings
        limit = settings.max_jobs_per_timespan
        if limit and (limit.max_jobs, limit.timespan) == _DEFAULT_RATE_LIMIT:
            settings.max_jobs_per_timespan = None

    def gather(self, group: str, jobs: int) -> None:
        """Submit so many jobs of a group as one, unless --group-components says how many."""
        settings = self._workflow.group_settings
        settings.group_components = {group: jobs, **settings.group_components}
        # Or one job's failure would delete the entries that the others have sealed.
        self._workflow.execution_settings.keep_incomplete = True

    @property
    def stops_early(self) -> bool:
        return bool(self._workflow.dag_settings.until or self._workflow.dag_settings.omit_from)

    def jobs_left(self) -> list[tuple[str, dict[str, str]]] | None:
        """The rule and wildcards of each unfinished job; None while a checkpoint hides them."""
        jobs = [job for job in self._workflow.dag.needrun_jobs() if job.rule.shellcmd]
        hidden = any(job.is_checkpoint for job in jobs)
        return None if hidden else [(job.rule.name, job.wildcards_dict) for job in jobs]

    def is_forced(self, rule: str, outputs: Iterable[str]) -> bool:
        """By the user, with --forcerun or the like."""
        return not self._forced.isdisjoint([rule, *outputs])

    def force(self, output: Path) -> None:
        """Run the job that makes `output`, whatever the times of its files say."""
        self._forced  # noqa: B018 (taken before we add to it)
        self._workflow.dag.forcefiles.add(str(output))

    def wait_for(self, checkpoint: str, wildcards: dict[str, str]) -> None:
        """Raises `Pending`."""
        getattr(self._checkpoints, checkpoint).get(**wildcards)

    @cached_property
    def _forced(self) -> set[str]:
        dag = self._workflow.dag
        return {rule.name for rule in dag.forcerules} | set(map(str, dag.forcefiles))
