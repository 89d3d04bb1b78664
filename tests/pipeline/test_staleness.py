"""What makes a job due, by dry runs and fingerprints."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import torch

from medtokenbudget.errors import UserError
from medtokenbudget.pipeline import fingerprints
from medtokenbudget.project import locate

from project import TAIL

DECODING = "__init__ dicom files greys images limits masks unreadable"
EVERYTHING = {"extract", "train", "predict"}


def change(project, changes):
    params = project.params
    project.configure(
        **{k: params[k] | v if isinstance(v, dict) else v for k, v in changes.items()}
    )


@pytest.mark.parametrize(
    ("changes", "steps"),
    [
        ({"train": {"lr": "1e-3"}, "budgets": [1, 0.5, 0.3], "mirror": "x"}, set()),
        ({"budgets": [0.3, 0.6]}, {"predict"}),
        ({"train": {"weight_decay": 0}}, {"train", "predict"}),
        ({"lats": {"last_budget": 0.3}}, {"train", "predict"}),
        # Snakemake compares a rule's params as a set: two settings that swap values must count.
        ({"lats": {"mask_weight": 0.05, "diversity_weight": 0.1}}, {"train", "predict"}),
        ({"features": {"neighbours": "grid"}}, EVERYTHING),
        ({"features": {"views": 1}}, EVERYTHING | {"masks"}),
        ({"compute": {"threads": 2}}, EVERYTHING),
    ],
)
def test_what_a_setting_makes_due(project, changes, steps):
    change(project, changes)
    assert project.due().keys() - TAIL == steps


def test_results_of_other_hardware_are_explained_and_can_be_kept(project):
    used = json.loads((project.results / "provenance.json").read_text())["compute"]["precision"]
    other = "fp32" if used == "bf16" else "bf16"
    machine = (
        "from pathlib import Path\nread = Path.read_text\n"
        f"Path.read_text = lambda path, *a, **k: 'flags: avx512_{other}' "
        "if path.name == 'cpuinfo' else read(path, *a, **k)"
    )
    (project.root / "src/sitecustomize.py").write_text(machine)
    assert project.due(PYTHONPATH="src").keys() >= EVERYTHING
    note = f"made with {used}, but `auto` means {other} .* set compute.precision to {used} in"
    assert re.search(note, project.planned)
    change(project, {"compute": {"precision": used}})
    assert not project.due(PYTHONPATH="src")
    assert "Note" not in project.planned


@pytest.mark.slow
def test_params_do_not_depend_on_pythons_hash_seed(wide, tmp_path):
    project = wide.copy(tmp_path / "copy")
    assert not project.due(PYTHONHASHSEED="1")
    assert not project.due(PYTHONHASHSEED="2")


def test_a_fingerprint_has_code_and_versions_but_no_comments(tmp_path):
    def of(name, text):
        (tmp_path / name).write_text(text)
        digests, libraries = fingerprints.sources(f"{tmp_path / name}:Class")
        return [*digests.values()], libraries

    plain = of("a.py", "def f():\n    import torch\n    return 1\n")
    assert of("b.py", '"""Doc."""\ndef f():  # why\n    import torch\n    return (1)\n') == plain
    for index, value in enumerate(["2", "1.0", "True", "None", "'1'", "f'1'", ""]):
        assert of(f"c{index}.py", f"def f():\n    import torch\n    return {value}\n") != plain
    assert torch.__version__.startswith(plain[1]["torch"])
    with pytest.raises(UserError, match="helper is imported but not installed"):
        of("d.py", "import helper")


def test_the_store_remembers_a_source_by_its_content(tmp_path, monkeypatch):
    monkeypatch.setenv(fingerprints.CACHE_VARIABLE, str(tmp_path))
    for name, text in {
        "a.py": "import torch",
        "b.py": "import torch",
        "c.py": "import timm",
    }.items():
        (file := tmp_path / name).write_text(text)
        assert fingerprints._recall(file) == fingerprints._read(file)
    assert len([*tmp_path.glob("sources/*")]) == 2


def test_source_has_the_same_digest_under_every_python():
    others = [shutil.which(f"python3.{minor}") for minor in range(12, 20)]
    others += Path.home().glob(".pyenv/versions/3.1[2-9]*/bin/python")
    working = [p for p in filter(None, others) if not subprocess.run([p, "-V"]).returncode]
    if not working:
        pytest.skip("no later Python is installed")
    script = "from medtokenbudget.pipeline.fingerprints import PACKAGE, _read\n"
    script += "print(*(_read(file)[0] for file in sorted(PACKAGE.rglob('*.py'))))"
    expected = [fingerprints._read(file)[0] for file in sorted(fingerprints.PACKAGE.rglob("*.py"))]
    for python in working:
        found = subprocess.check_output(
            [python, "-Bc", script], cwd=fingerprints.PACKAGE.parent, text=True
        )
        assert found.split() == expected


def test_a_library_upgrade_reruns_the_steps_that_import_it(project):
    (project.root / "src/seaborn-99.dist-info").mkdir()
    (project.root / "src/seaborn-99.dist-info/METADATA").write_text("Name: seaborn\nVersion: 99\n")
    assert project.due().keys() == {"render"}


def test_adding_a_built_in_method_reruns_no_other(wide, tmp_path):
    project, methods = wide.copy(tmp_path / "copy"), "src/medtokenbudget/methods"
    shutil.copy(project.root / "unlike.py", project.root / methods / "inside/new.py")
    line = '"new": _built_in("New", "inside.new:Unlike", "baseline", about="New.", **_BORROWS),'
    project.edit(f"{methods}/registry.py", "METHODS = {", "METHODS = {" + line)
    project.configure_study(methods=[*project.params["studies"]["tiny"]["methods"], "new"])
    due = project.due()
    assert {rule: due[rule] for rule in due.keys() - TAIL} == {"encode": 1, "predict": 1}


@pytest.mark.parametrize(
    ("step", "packages"),
    [
        ("extract", f"{DECODING} batches listings"),
        ("resize", f"{DECODING} batches listings pixels"),
        ("train", "parts targets"),
    ],
)
def test_a_costly_step_imports_little(step, packages):
    """An edit to any of these files computes it again."""
    files, _ = fingerprints.sources(f"medtokenbudget.steps.{step}")
    names = [file.relative_to(fingerprints.PACKAGE).with_suffix("").parts for file in files]
    assert {name[-1] for name in names if name[0] == "data"} == set(packages.split())
    assert not {"config", "migrate", "evaluation", "report", "pipeline"} & {n[0] for n in names}


def test_too_little_disk_stops_a_run_before_it_starts(project):
    disk = "import shutil, types\nshutil.disk_usage = lambda _: types.SimpleNamespace(free=1000)"
    (project.root / "src/sitecustomize.py").write_text(disk)
    project.configure(study="kvasir", mirror="http://127.0.0.1:9")
    outcome = project.run("snakemake all", fails=True, PYTHONPATH="src")
    assert re.search(r"Downloads need 2\.5 GB in .*; 1\.0 kB is free", outcome.output)
    assert not outcome.jobs

    project.configure(study="other", features={"views": 99, "neighbours": "grid"})
    outcome = project.run("snakemake all", fails=True, PYTHONPATH="src")
    assert re.search(r"features of other need 19\.8 MB in .*; 1\.0 kB is free", outcome.output)
    assert outcome.steps == {"backbone", "manifest"}


def test_a_queued_experiment_reads_its_own_copy_of_tracked_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DVC_ROOT", "/checkout")
    (tmp_path / "labels.csv").touch()
    assert locate("labels.csv") == Path("labels.csv")
    assert locate("photos") == Path("/checkout/photos")
