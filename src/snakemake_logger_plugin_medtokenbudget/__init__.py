"""A run as a person would tell it: a line for each job, with the time left.

Snakemake finds its logger plugins by this package's name. Its own account is in .snakemake/log/.
It is loaded before the Snakefile has chosen its copy of medtokenbudget, so it imports that late.
"""

import ast
import logging
import sys
import time
from pathlib import Path
from typing import Any

from snakemake_interface_logger_plugins.base import LogHandlerBase

# A second notice of a failure, and warnings that follow from a file that is only looked for.
_IDLE = ("RuleException", "Shutting down", "Cannot restore", "Warning: the following output")
_LONG = 60  # seconds of work left that are worth a mention


class LogHandler(LogHandlerBase):
    writes_to_file = has_filter = has_formatter = needs_rulegraph = False

    def __post_init__(self) -> None:
        self.started: dict[int, dict[str, Any]] = {}  # by job
        self.finished: list[str] = []  # their rules
        self.manifests = 0  # the size of a study is known only once its manifest is made
        self.total: int | None = None
        self.paced_from = time.monotonic(), 0  # when that was, and how many jobs had finished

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
                self.manifests = facts["stats"].get("manifest", 0)
                self.total = None if self.manifests else facts["stats"]["total"]
            case "job_info":
                self.started[facts["jobid"]] = facts
                count = f"{len(self.started)}/{self.total or '?'}"
                return f"[{count}] {self._title(facts)}{self._time_left()}"
            case "job_finished":
                self.finished.append(self.started[facts["job_id"]]["rule_name"])
            case "progress" if self.finished[-1] == "manifest":  # its jobs are not counted yet
                self.paced_from = time.monotonic(), len(self.finished)
            case "progress" if self.finished.count("manifest") >= self.manifests:
                self.total = facts["total"]
            case "job_error":
                title = self._title(self.started[facts["jobid"]])
                return f"Failed: {title}. See {' '.join(facts['log'])}."
            case "group_error":
                return f"Failed: a group of jobs. See {' '.join(facts['aux_logs'])}."
            case None | "error" if record.levelno > logging.INFO or "SLURM" in text:
                return None if text.startswith(_IDLE) else self.format(record)
        return None

    def _title(self, job: dict[str, Any]) -> str:
        """What its step says of itself, and its log's name, which holds the wildcards."""
        from medtokenbudget import steps

        step = Path(steps.__file__).with_name(f"{job['rule_name']}.py")
        title = step.exists() and ast.get_docstring(ast.parse(step.read_bytes()))
        name = f" ({Path(job['log'][0]).stem})" if job["wildcards"] and job["log"] else ""
        return (title or job["rule_name"]).removesuffix(".") + name

    def _time_left(self) -> str:
        from medtokenbudget.progress import about

        (since, before), done = self.paced_from, len(self.finished)
        if not self.total or done - before < 3:
            return ""
        seconds = (time.monotonic() - since) / (done - before) * (self.total - done)
        return f"; {about(seconds)} left at this pace" if seconds > _LONG else ""
