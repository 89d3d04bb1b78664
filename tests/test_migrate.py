"""The migration's own rules. tests/released has whole studies in the earlier formats."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from medtokenbudget import migrate
from medtokenbudget.config import Study
from medtokenbudget.errors import UserError
from medtokenbudget.methods import base
from medtokenbudget.methods.loading import resolve

from project import TINY


def python(lines):
    return subprocess.run(
        [sys.executable, "-c", lines], capture_output=True, text=True, check=False
    )


def test_it_is_light_to_import():
    found = python("import sys, medtokenbudget.migrate; print(*sys.modules)").stdout.split()
    assert "medtokenbudget.migrate" in found
    assert not {"torch", "pandas", "numpy"} & set(found)


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("from medtokenbudget.routing.method import Selector, top_k", "Selector"),
        ("from medtokenbudget.routing import method", "method.Selector"),
        ("import medtokenbudget.routing.method", "medtokenbudget.routing.method.Selector"),
    ],
)
def test_a_users_file_may_import_from_routing(tmp_path, line, name):
    (file := tmp_path / "mine.py").write_text(f"{line}\nclass Mine({name}): ...\n")
    assert issubclass(resolve(f"{file}:Mine", base.Method), base.Selector)


def test_other_programs_may_not():
    assert "No module named" in python("import medtokenbudget.routing.method").stderr


@pytest.mark.parametrize(
    ("upgrade", "stored"),
    [
        (migrate.provenance, {"format": migrate.RESULTS_FORMAT + 1}),
        (migrate.card, {"format": migrate.MODEL_FORMAT + 1}),
        (migrate.onnx_card, {"format": json.dumps(migrate.ONNX_FORMAT + 1)}),
    ],
)
def test_a_newer_format_is_refused_by_name(upgrade, stored):
    with pytest.raises(UserError, match="theirs was written by a newer medtokenbudget"):
        upgrade(stored, Path("theirs"))


def test_earlier_intervals_are_not_recomputed_by_todays_rule():
    record = {"stored_format": 2, "methods": {}}
    figures = dict.fromkeys(["mean", "low", "high", "p", "seeds"], 1)
    today = pd.DataFrame({"measure": ["accuracy", "auroc"], "method": "a"} | figures)
    found = migrate.comparable(record, "contrasts.csv", today)
    assert [*found] == ["measure", "method", "mean"]
    assert found["measure"].tolist() == ["accuracy"]


def test_a_study_that_leaves_the_keys_out_gets_the_better_settings():
    better = {"min_steps": 1000, "checkpoint": "log_loss", "probe_penalty": 100}
    better["small_lesions"] = True
    study = Study(**{key: value for key, value in TINY.items() if key not in better})
    assert study.model_dump(include=set(better)) == better
