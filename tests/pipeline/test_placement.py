"""What jobs ask for, with stand-ins for the cards."""

import json
import os
import re
from collections import Counter

import pytest
from stubs import H100, T4, V100, fake_smi, pretend_cuda, rows

from medtokenbudget.hardware.cards import torch_needs

pytestmark = pytest.mark.slow
WITH_CUDA = pytest.mark.skipif(not torch_needs(), reason="torch was built without CUDA")


def requests(project, rule, options="", **environment):
    """The resources of the rule's first job, in a dry run."""
    output = project.run(f"snakemake -n -R {rule} {options}", **environment).output
    line = re.search(rf"rule {rule}:.*?resources: (.*?)\n", output, re.S)[1]
    return {name: int(amount) for name, amount in re.findall(r"(\w+)=(\d+)(?:,|$)", line)}


@WITH_CUDA
def test_jobs_spread_over_the_cards_and_are_kept_on_other_cards(project, tmp_path):
    ran, small = pretend_cuda(project), T4.replace("15360", "3000")
    machine = {"PATH": fake_smi(tmp_path, rows(V100, small, small)), "TMPDIR": str(tmp_path)}

    outcome = project.run("snakemake --cores 8 models", **machine)
    assert outcome.output.count("not using the Tesla V100") == 1
    assert Counter(job["card"] for job in ran()[:2]) == {"GPU-1abc": 1, "GPU-2abc": 1}
    assert {job["card"] for job in ran()} == {"GPU-1abc", "GPU-2abc"}
    receipt = json.loads((project.work / "train/strict-lats-42/receipt.json").read_bytes())
    assert receipt["hardware"].endswith("Tesla T4")

    assert not project.run("snakemake models", CUDA_VISIBLE_DEVICES="2", **machine).made


def test_a_cpu_run_asks_for_what_it_would_without_cards(project, tmp_path):
    project.configure(compute=project.params["compute"] | {"device": "cpu"})
    asked = requests(project, "train", PATH=fake_smi(tmp_path, rows(H100)))
    assert (asked["mem_mb"], asked.get("gpu"), asked["runtime"]) == (1500, None, 720)


def test_a_cluster_is_asked_for_the_mapped_features_too(project):
    pytest.importorskip("snakemake_executor_plugin_slurm")
    os.truncate((project.work / "extract/view0-0000/tokens.npy").resolve(), 5 * 10**9)
    asked = requests(project, "predict", "--profile profiles/slurm")
    assert asked["mem_mb"] == pytest.approx(3000 + 5000, rel=0.05)
