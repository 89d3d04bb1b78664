import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from medtokenbudget.config import validate_params
from medtokenbudget.errors import UserError
from medtokenbudget.pipeline import code
from medtokenbudget.pipeline.graph import Graph
from medtokenbudget.pipeline.plan_data import DataPlan
from medtokenbudget.pipeline.plan_models import ModelPlan
from medtokenbudget.pipeline.store import Store
from medtokenbudget.pipeline.worker import run_task

EVERYTHING = {"extract", "train", "predict"}


def plan(project, **changes):
    params = project.params
    for key, value in changes.items():
        params[key] = params[key] | value if isinstance(value, dict) else value
    return ModelPlan(
        DataPlan(validate_params(params), Store(project.root / ".store"), project.root)
    )


def due(models):
    return [task for job in models.jobs for task in job.tasks if not task.entry.exists()]


@pytest.mark.parametrize(
    ("changes", "steps"),
    [
        ({"train": {"lr": "1e-3"}}, set()),  # as PyYAML reads it
        ({"budget": 1, "budgets": [1, 0.5, 0.3], "mirror": "elsewhere"}, set()),
        ({"budgets": [0.3, 0.6]}, {"predict"}),
        ({"train": {"weight_decay": 0}}, {"train", "predict"}),
        ({"lats": {"last_budget": 0.3}}, {"train", "predict"}),
        ({"features": {"neighbours": "grid"}}, EVERYTHING),
        ({"features": {"views": 1}}, EVERYTHING | {"masks"}),
        ({"compute": {"threads": 2}}, EVERYTHING),
    ],
)
def test_what_a_setting_makes_due(reference, changes, steps):
    assert {task.step for task in due(plan(reference, **changes))} == steps


def test_the_precision_really_used_is_in_the_key(reference):
    used = plan(reference).compute["precision"]
    other = "fp32" if used == "bf16" else "bf16"
    assert not due(plan(reference, compute={"precision": used}))
    assert {task.step for task in due(plan(reference, compute={"precision": other}))} == EVERYTHING


def test_a_fingerprint_has_code_and_versions_but_no_comments(tmp_path):
    def of(name, text):
        (tmp_path / name).write_text(text)
        return code.fingerprint(f"{tmp_path / name}:Class")

    plain = of("a.py", "def f():\n    import torch\n    return 1\n")
    assert of("b.py", '"""Doc."""\ndef f():  # why\n    import torch\n    return (1)\n') == plain
    assert of("c.py", "def f():\n    import torch\n    return 2\n") != plain
    assert torch.__version__.startswith(plain.libraries["torch"])
    with pytest.raises(UserError, match="helper is imported but not installed"):
        of("d.py", "import helper")


def test_a_library_upgrade_reruns_the_steps_that_import_it(reference, monkeypatch):
    versions = code._versions
    monkeypatch.setattr(code, "_versions", lambda m: {m: "0"} if m == "timm" else versions(m))
    code.fingerprint.cache_clear()
    try:
        store = Store(reference.root / ".store")
        data = DataPlan(validate_params(reference.params), store, reference.root)
        assert [task.step for task in data.tasks if not task.entry.exists()] == ["backbone"]
    finally:
        code.fingerprint.cache_clear()


def test_code_edited_during_a_run_is_not_stored_under_the_old_key(project):
    order = due(plan(project, seeds=[1]))[0].order()
    order["code"]["source"] = "as it was"
    with pytest.raises(UserError, match="changed during the run"):
        run_task(Store(project.root / ".store"), order)
    assert not Path(order["entry"]).exists()


def test_too_little_disk_stops_a_run_before_it_starts(project, monkeypatch, capsys):
    monkeypatch.chdir(project.root)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    params = project.params | {"features": {"views": 1, "neighbours": "raster"}}
    with pytest.raises(SystemExit, match="1"):
        Graph(params, forced=lambda: False, plans=True).results(lambda job: None)
    assert re.search(r"training need 430\.1 kB in .*; 1\.0 kB is free", capsys.readouterr().err)


def test_labels_edited_during_a_run_are_not_stored_under_the_old_key(project):
    project.configure_study(shard_size=20)
    store = Store(project.root / ".store")
    manifest = DataPlan(validate_params(project.params), store, project.root).manifest
    project.edit("data/labels.csv", "\n001,regular,", "\n001,ragged,")
    with pytest.raises(UserError, match=r"labels\.csv changed during the run"):
        run_task(store, manifest.order())
    assert not manifest.entry.exists()


def test_a_queued_experiment_reads_its_own_copy_of_tracked_data(reference, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    (tmp_path / "data/labels.csv").touch()
    local = DataPlan(
        validate_params(reference.params), Store(tmp_path / "store"), reference.root
    ).local
    assert local["data/labels.csv"].location == tmp_path / "data/labels.csv"
    assert local["data/photos"].location == reference.root / "data/photos"
