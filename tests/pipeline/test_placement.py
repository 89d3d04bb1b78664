"""What jobs ask for, with stand-ins for the cards."""

import os
import re

import pytest
from stubs import H100, T4, pretend_card, pretend_cuda

pytestmark = pytest.mark.slow


def requests(project, rule, options="", **environment):
    """The resources of the rule's first job, in a dry run."""
    output = project.run(f"snakemake -n -R {rule} {options}", **environment).output
    line = re.search(rf"rule {rule}:.*?resources: (.*?)\n", output, re.S)[1]
    return {name: int(amount) for name, amount in re.findall(r"(\w+)=(\d+)(?:,|$)", line)}


def test_auto_takes_the_card_and_claims_no_more_than_it_has(project):
    ran, machine = pretend_cuda(project), pretend_card(project, T4)
    asked = requests(project, "extract", "--set-resources extract:gpu_mb=9000", **machine)
    assert (asked["gpu"], asked["gpu_mb"]) == (1, 2250)
    project.run("snakemake --cores 8 all", **machine)
    assert len(ran()) == 6  # two shards, and two methods that train and predict


def test_a_cpu_run_asks_for_what_it_would_without_cards(project):
    project.configure(compute=project.params["compute"] | {"device": "cpu"})
    asked = requests(project, "train", **pretend_card(project, H100))
    assert (asked["mem_mb"], asked.get("gpu"), asked["runtime"]) == (1500, None, 720)


def test_a_cluster_is_asked_for_the_mapped_features_too(project):
    pytest.importorskip("snakemake_executor_plugin_slurm")
    os.truncate((project.work / "extract/view0-0000/tokens.npy").resolve(), 5 * 10**9)
    asked = requests(project, "predict", "--profile profiles/slurm")
    assert asked["mem_mb"] == pytest.approx(3000 + 5000, rel=0.05)
