"""What jobs ask for, with stand-ins for the cards."""

import json
import re
import zipfile
from collections import Counter

import pytest
from stubs import H100, T4, V100, fake_smi, pretend_cuda, rows

from medtokenbudget.hardware.cards import torch_needs

from support import ROOT

pytestmark = pytest.mark.slow
WITH_CUDA = pytest.mark.skipif(not torch_needs(), reason="torch was built without CUDA")


def requests(project, rule, options="", **environment):
    """The resources of the rule's first job, in a dry run."""
    output = project.run(f"snakemake -n -R extract {options}", **environment).output
    line = re.search(rf"rule {rule}:.*?resources: (.*?)\n", output, re.S)[1]
    return {name: int(amount) for name, amount in re.findall(r"(\w+)=(\d+)(?:,|$)", line)}


@pytest.mark.parametrize("option", ["", "--max-jobs-per-timespan 5/1s"])
def test_on_one_machine_jobs_start_at_a_limited_rate_only_on_request(project, option):
    output = project.run(f"snakemake -R latex --verbose {option}").output
    assert ("Submitting maximum" in output) == bool(option)


@WITH_CUDA
def test_a_released_folder_spreads_its_jobs_and_keeps_them_on_other_cards(project, tmp_path):
    with zipfile.ZipFile(ROOT / "tests/released/formats-2.zip") as released:
        profile = released.read("study/profiles/default/config.yaml")
    (project.root / "profiles/default/config.yaml").write_bytes(profile)
    ran, small = pretend_cuda(project), T4.replace("15360", "3000")
    machine = {"PATH": fake_smi(tmp_path, rows(V100, small, small)), "TMPDIR": str(tmp_path)}

    outcome = project.run("snakemake --cores 8 models", **machine)
    assert outcome.output.count("not using the Tesla V100") == 1
    assert Counter(job["card"] for job in ran()[:2]) == {"GPU-1abc": 1, "GPU-2abc": 1}
    assert {job["card"] for job in ran()} == {"GPU-1abc", "GPU-2abc"}
    log = "".join(file.read_text() for file in project.root.glob(".snakemake/log/*"))
    assert re.search(r"Provided resources: .*gpu_mb\D+5632", log)
    stamp = max(project.root.glob(".store/train/*/stamp.json"), key=lambda f: f.stat().st_mtime)
    assert json.loads(stamp.read_bytes())["hardware"].endswith("Tesla T4")

    assert not project.run("snakemake models", CUDA_VISIBLE_DEVICES="2", **machine).made


def test_a_cpu_run_asks_for_what_it_would_without_cards(project, tmp_path):
    project.configure(compute=project.params["compute"] | {"device": "cpu"})
    asked = requests(project, "train", PATH=fake_smi(tmp_path, rows(H100)))
    assert (asked["mem_mb"], asked["gpu"], asked["gpu_mb"], asked["runtime"]) == (1500, 0, 0, 720)


def test_a_cluster_is_asked_for_the_mapped_features_too(project):
    """More than the default profile's total, which is for one machine."""
    project.configure(compute=project.params["compute"] | {"device": "cuda"})
    project.edit("workflow/rules/common.smk", "+ 16 * patches", "+ 16 * patches + 10**9")
    disk = "import shutil, types\nshutil.disk_usage = lambda _: types.SimpleNamespace(free=1e15)"
    (project.root / "src/sitecustomize.py").write_text(disk)
    asked = requests(project, "predict", "--jobs 9", CUDA_VISIBLE_DEVICES="", PYTHONPATH="src")
    assert (asked["mem_mb"], asked["gpu"], asked["gpu_mb"]) == (3000 + 64_000, 1, 1)


def test_the_disk_check_counts_dvcs_copies_of_a_download(project):
    project.configure(study="kvasir", mirror="data", allow_unofficial=True)
    (project.root / "data/kvasir-dataset-v2.zip").write_bytes(bytes(100_000))
    assert "Downloads need 100.0 kB" in project.run("snakemake -n data").output
    under_dvc = project.run("snakemake -n data", DVC_STAGE="data").output
    assert "Downloads, with DVC's copies, need 300.0 kB" in under_dvc
