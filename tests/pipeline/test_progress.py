import logging
from types import SimpleNamespace

import pytest

from medtokenbudget import progress
from medtokenbudget.messages import Terminal
from snakemake_logger_plugin_medtokenbudget import LogHandler


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(progress.time, "monotonic", lambda: clock.now)
    return clock


def test_the_time_left_counts_only_this_attempts_work(clock, caplog):
    caplog.set_level(logging.INFO)
    meter, clock.now = progress.Meter(50, "epochs", done=10), 120
    meter.reach(12)
    assert caplog.messages == ["12 of 50 epochs, about 38 min left"]


def test_validation_batches_do_not_stand_for_a_trainings_time_left(clock):
    terminal, shown = Terminal("Training"), []
    lines = {20: "1 of 32 batches, a", 21: "1 of 15 epochs, b", 80: "1 of 32 batches, c"}
    for clock.now, line in (lines | {81: "2 of 15 epochs, d"}).items():
        if terminal.filter(logging.makeLogRecord({"msg": line, "levelno": logging.INFO})):
            shown.append(line[-1])
    assert shown == ["a", "d"]


def test_jobs_are_counted_once_the_data_is_known_and_the_pace_gives_the_time_left(clock):
    handler = LogHandler(SimpleNamespace(dryrun=False, verbose=False), None)

    def tell(event, **facts):
        return handler.line(logging.makeLogRecord({"event": event, "levelno": 20, **facts}))

    def job(number, rule, **wildcards):
        job = {"jobid": number, "rule_name": rule, "wildcards": wildcards, "log": ["logs/a-42.log"]}
        line = tell("job_info", **job)
        clock.now += 60
        tell("job_finished", job_id=number)
        tell("progress", done=number, total=14)
        return line

    tell("run_info", stats={"total": 3, "manifest": 1})
    assert job(1, "manifest") == "[1/?] Check and split the images"
    assert job(2, "train", seed="42") == "[2/?] Train a method (a-42)"
    assert [job(number, "mine") for number in (3, 4, 5)] == [
        "[3/14] mine",
        "[4/14] mine",
        "[5/14] mine; about 10 min left at this pace",
    ]
