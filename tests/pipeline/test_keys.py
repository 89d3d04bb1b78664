"""What a key depends on. Dry runs plan the jobs, and their orders say which are due."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import torch

from medtokenbudget.errors import UserError
from medtokenbudget.pipeline import code
from medtokenbudget.pipeline.dvc import locate
from medtokenbudget.pipeline.keys import digest
from medtokenbudget.pipeline.store import is_sealed
from medtokenbudget.pipeline.worker import carry_out

from project import TAIL

EVERYTHING = {"extract", "train", "predict"}


def plan(project, **environment):
    """The orders of the jobs that are due, by step."""
    shutil.rmtree(project.root / ".snakemake")
    project.planned = project.run("snakemake -n all", **environment)
    orders = (json.loads(f.read_bytes()) for f in project.root.glob(".snakemake/orders/*/*"))
    due = (order for order in orders if not is_sealed(project.root / order["entry"]))
    return {Path(order["entry"]).parent.name: order for order in due}


def change(project, changes):
    params = project.params
    project.configure(
        **{k: params[k] | v if isinstance(v, dict) else v for k, v in changes.items()}
    )


@pytest.mark.parametrize(
    ("changes", "steps"),
    [
        ({"train": {"lr": "1e-3"}, "budget": 1, "budgets": [1, 0.5, 0.3], "mirror": "x"}, set()),
        ({"budgets": [0.3, 0.6]}, {"predict"}),
        ({"train": {"weight_decay": 0}}, {"train", "predict"}),
        ({"lats": {"last_budget": 0.3}}, {"train", "predict"}),
        ({"features": {"neighbours": "grid"}}, EVERYTHING),
        ({"features": {"views": 1}}, EVERYTHING | {"masks"}),
        ({"compute": {"threads": 2}}, EVERYTHING),
    ],
)
def test_what_a_setting_makes_due(project, changes, steps):
    change(project, changes)
    assert set(plan(project)) - (TAIL - {"predict"}) == steps


def test_results_of_other_hardware_are_explained_and_can_be_kept(project):
    used = json.loads((project.results / "provenance.json").read_text())["compute"]["precision"]
    other = "fp32" if used == "bf16" else "bf16"
    machine = (
        f"from medtokenbudget import hardware\nhardware.has_bf16 = lambda _: {other == 'bf16'}"
    )
    (project.root / "src/sitecustomize.py").write_text(machine)
    assert set(plan(project, PYTHONPATH="src")) >= EVERYTHING
    note = f"made with {used}, but `auto` means {other} .* set compute.precision to {used} in"
    assert re.search(note, project.planned.output)
    change(project, {"compute": {"precision": used}})
    assert not plan(project, PYTHONPATH="src")
    assert "Note" not in project.planned.output


@pytest.mark.slow
def test_keys_do_not_depend_on_pythons_hash_seed(wide, tmp_path):
    project = wide.copy(tmp_path / "copy")
    assert not plan(project, PYTHONHASHSEED="1")
    assert not plan(project, PYTHONHASHSEED="2")


def test_a_fingerprint_has_code_and_versions_but_no_comments(tmp_path):
    def of(name, text):
        (tmp_path / name).write_text(text)
        return code.fingerprint(f"{tmp_path / name}:Class")

    plain = of("a.py", "def f():\n    import torch\n    return 1\n")
    assert of("b.py", '"""Doc."""\ndef f():  # why\n    import torch\n    return (1)\n') == plain
    for index, value in enumerate(["2", "1.0", "True", "None", "'1'", "f'1'", ""]):
        assert of(f"c{index}.py", f"def f():\n    import torch\n    return {value}\n") != plain
    assert torch.__version__.startswith(plain.libraries["torch"])
    with pytest.raises(UserError, match="helper is imported but not installed"):
        of("d.py", "import helper")


def test_source_has_the_same_digest_under_every_python():
    others = [shutil.which(f"python3.{minor}") for minor in range(12, 20)]
    others += Path.home().glob(".pyenv/versions/3.1[2-9]*/bin/python")
    working = [p for p in filter(None, others) if not subprocess.run([p, "-V"]).returncode]
    if not working:
        pytest.skip("no later Python is installed")
    script = "from medtokenbudget.pipeline.code import PACKAGE, _read\n"
    script += "print(*(_read(file)[0] for file in sorted(PACKAGE.rglob('*.py'))))"
    expected = [code._read(file)[0] for file in sorted(code.PACKAGE.rglob("*.py"))]
    for python in working:
        found = subprocess.check_output([python, "-Bc", script], cwd=code.PACKAGE.parent, text=True)
        assert found.split() == expected


def test_a_library_upgrade_reruns_the_steps_that_import_it(project):
    (project.root / "src/seaborn-99.dist-info").mkdir()
    (project.root / "src/seaborn-99.dist-info/METADATA").write_text("Name: seaborn\nVersion: 99\n")
    assert set(plan(project)) == {"figures", "pictures"}


def test_adding_a_built_in_method_reruns_no_other(wide, tmp_path):
    project, methods = wide.copy(tmp_path / "copy"), "src/medtokenbudget/methods"
    shutil.copy(project.root / "unlike.py", project.root / methods / "inside/new.py")
    line = '"new": _built_in("New", "inside.new:Unlike", "baseline", about="New.", **_BORROWS),'
    project.edit(f"{methods}/registry.py", "METHODS = {", "METHODS = {" + line)
    project.configure_study(methods=[*project.params["studies"]["tiny"]["methods"], "new"])
    assert set(plan(project)) == TAIL - {"predict"} | {"encode", "classify"}
    jobs = dict(re.findall(r"^(\w+) +(\d+)$", project.planned.output, re.M))
    assert (jobs["encode"], jobs["classify"], jobs["export"]) == ("1", "1", "1")


def test_a_download_keeps_the_key_under_which_it_was_released(project):
    project.configure(study="kvasir", mirror="http://127.0.0.1:9")
    checksum = "sha256:1c7129a377a7730d019e1d18808e26bb33d5b0af986bfd067783ba986d297fc4"
    given = {"name": "kvasir-dataset-v2.zip", "location": checksum, "allow_unofficial": False}
    assert plan(project)["download"]["entry"].endswith(f"v2.zip-{digest([given, None])}")


def test_edits_made_while_a_job_is_queued_are_not_stored_under_its_key(project, monkeypatch):
    monkeypatch.chdir(project.root)
    project.configure_study(shard_size=20)
    order = plan(project)["manifest"]
    with pytest.raises(UserError, match="source or a library changed during the run"):
        carry_out(order | {"code": order["code"] | {"source": "as it was"}})
    project.edit("data/labels.csv", "\n001,regular,", "\n001,ragged,")
    with pytest.raises(UserError, match=r"labels\.csv changed during the run"):
        carry_out(order)
    assert not Path(order["entry"]).exists()


def test_too_little_disk_stops_a_run_before_it_starts(project):
    disk = "import shutil, types\nshutil.disk_usage = lambda _: types.SimpleNamespace(free=1000)"
    (project.root / "src/sitecustomize.py").write_text(disk)
    change(project, {"features": {"views": 1}})
    outcome = project.run("snakemake all", fails=True, PYTHONPATH="src")
    assert re.search(r"training need 528\.4 kB in .*; 1\.0 kB is free", outcome.output)
    assert not outcome.jobs


def test_a_queued_experiment_reads_its_own_copy_of_tracked_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DVC_ROOT", "/checkout")
    (tmp_path / "labels.csv").touch()
    assert locate("labels.csv") == tmp_path / "labels.csv"
    assert locate("photos") == Path("/checkout/photos")
