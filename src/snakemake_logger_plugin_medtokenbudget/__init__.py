"""A run as a person would tell it: a line for each job, with the time left.

Snakemake finds its logger plugins by this package's name. Its own account is in .snakemake/log/.
"""

import logging
import sys
import time
from typing import Any

from snakemake_interface_logger_plugins.base import LogHandlerBase

from medtokenbudget.progress import about

_PLACES = {"study": "{}", "protocol": "{} protocol", "seed": "seed {}", "runtime": "{}"}
_PLACES |= {"part": "{} images", "shard": "shard {}", "fold": "{}", "external": "{}"}
# A second notice of a failure, and warnings that follow from a file that is only looked for.
_IDLE = ("RuleException", "Shutting down", "Cannot restore", "Warning: the following output")
_LONG = 60  # seconds of work left that are worth a mention


class LogHandler(LogHandlerBase):
    writes_to_file = has_filter = has_formatter = needs_rulegraph = False

    def __post_init__(self) -> None:
        self.titles: dict[int, str] = {}  # of the jobs that have started
        self.total = self.done = self.manifests = 0  # the last are those that have yet to start
        self.checkpoints: set[int] = set()  # that are running
        self.paced_from = time.monotonic(), 0  # when the jobs became known, and how many were done

    @property
    def writes_to_stream(self) -> bool:
        """Otherwise Snakemake speaks for itself."""
        return not (self.common_settings.dryrun or self.common_settings.verbose)

    def emit(self, record: logging.LogRecord) -> None:
        if self.writes_to_stream and (line := self.line(record)):
            print(line, file=sys.stderr, flush=True)

    def line(self, record: logging.LogRecord) -> str | None:
        facts, text = vars(record), record.getMessage()
        match facts.get("event"):
            case "run_info":
                self.total = facts["stats"]["total"]
                self.manifests = facts["stats"].get("manifest", 0)
            case "progress":
                self.done, self.total = facts["done"], facts["total"]
            case "job_finished" if facts["job_id"] in self.checkpoints:
                self.checkpoints.remove(facts["job_id"])
                self.paced_from = time.monotonic(), self.done + 1
            case "job_info" if facts["rule_msg"]:
                return self._start(facts)
            case "job_error":
                return f"Failed: {self.titles.get(facts['jobid'])}. See {' '.join(facts['log'])}."
            case "group_error":
                return f"Failed: a group of jobs. See {' '.join(facts['aux_logs'])}."
            case None | "error" if record.levelno > logging.INFO or "SLURM" in text:
                return None if text.startswith(_IDLE) else self.format(record)
        return None

    def _start(self, job: dict[str, Any]) -> str:
        wildcards = {name: value.strip("-") for name, value in job["wildcards"].items() if value}
        places = [
            text.format(wildcards[name]) for name, text in _PLACES.items() if name in wildcards
        ]
        title = f"{job['rule_msg']} ({', '.join(places)})" if places else job["rule_msg"]
        self.titles[job["jobid"]] = title
        if job["rule_name"] == "manifest":
            self.manifests -= 1
            self.checkpoints.add(job["jobid"])
        if (
            self.manifests > 0 or self.checkpoints
        ):  # the size of a study is known only after its manifest
            return f"[data] {title}"
        return f"[{len(self.titles)}/{self.total}] {title}{self._time_left()}"

    def _time_left(self) -> str:
        since, before = self.paced_from
        if self.done - before < 3:
            return ""
        seconds = (time.monotonic() - since) / (self.done - before) * (self.total - self.done)
        return f"; {about(seconds)} left at this pace" if seconds > _LONG else ""
