"""A run as a person would tell it, in place of Snakemake's account of its own workings.

That account is still in .snakemake/log/, and --verbose brings it back.
"""

import logging
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import mean
from typing import Any

from medtokenbudget.pipeline.engine import Engine
from medtokenbudget.pipeline.store import is_sealed
from medtokenbudget.progress import about

# Warnings that follow from how we use `update`, and a second notice of a failure.
_IDLE = ("Cannot restore", "Warning: the following output", "RuleException", "Shutting down")
_IDLE_IN_GROUPS = "--keep-incomplete"  # which we set, and which keeps only whole entries
_LONG = 60  # seconds of work left that are worth a mention

Kind = tuple[str, str | None]  # jobs of one rule and method take about as long as each other


class Narrator(logging.Filter):
    def __init__(self, engine: Engine, conclude: Callable[[], None]) -> None:
        super().__init__()
        self.engine, self.conclude, self.counted = engine, conclude, 0
        self.running: dict[int, tuple[Kind, str, float]] = {}
        self.durations: dict[Kind, list[float]] = defaultdict(list)
        for handler in engine.terminals:
            handler.filters.insert(0, self)

    def filter(self, record: logging.LogRecord) -> bool:
        if not self.engine.executes:
            return True
        facts, text = vars(record), str(record.msg)
        event = getattr(facts.get("event"), "value", None)
        if event == "job_info" and facts["shellcmd"]:
            self._start(facts)
        elif event == "job_finished" and facts["job_id"] in self.running:
            kind, _, started = self.running.pop(facts["job_id"])
            self.durations[kind].append(time.monotonic() - started)
        elif event == "job_error" and facts["jobid"] in self.running:
            self._fail(facts)
        elif event == "group_error":
            self._say(f"Failed: a group of jobs. See {' '.join(facts['aux_logs'])}.")
        elif text.startswith("Nothing to be done"):  # Snakemake then calls no handler
            self._say("Nothing to be done.")
            self.conclude()
        problem = record.levelno > logging.INFO and event not in ("job_error", "group_error")
        idle = text.startswith((*_IDLE, _IDLE_IN_GROUPS))
        return self.engine.verbose or "SLURM" in text or (problem and not idle)

    def _fail(self, job: dict[str, Any]) -> None:
        title, grouped = self.running.pop(job["jobid"])[1], job["indent"]
        if not grouped:
            self._say(f"Failed: {title}. See {' '.join(job['log'])}.")
        elif not is_sealed(Path(job["output"][0]).parent):  # Snakemake blames the whole group
            self._say(f"  Not finished: {title}.")

    def _start(self, job: dict[str, Any]) -> None:
        kind, left = (job["rule_name"], job["wildcards"].get("method")), self.engine.jobs_left()
        title = self.engine.rule(job["rule_name"]).title(job["wildcards"])
        self.running[job["jobid"]] = kind, title, time.monotonic()
        if left is None:  # the size of the study is known only once its data is
            return self._say(f"[data] {title}")
        self.counted += 1
        total = self.counted + len(left) - len(self.running)
        alike = sum((rule, wildcards.get("method")) == kind for rule, wildcards in left)
        seconds = mean(self.durations[kind] or [0]) * alike / min(alike, len(self.running))
        ahead = f" ({alike} such jobs to go, {about(seconds)})" * (alike > 1 and seconds > _LONG)
        return self._say(f"[{self.counted}/{total}] {title}{ahead}")

    def _say(self, line: str) -> None:
        if not self.engine.silent:
            print(line, file=sys.stderr, flush=True)
