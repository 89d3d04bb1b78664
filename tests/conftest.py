import os

import pytest
from hypothesis import settings

from medtokenbudget.methods.registry import INSIDE, METHODS

from project import Project

os.environ |= {"DVC_NO_ANALYTICS": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "NO_PROXY": "127.0.0.1"}
settings.register_profile("quick", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    """The tiny study, run once from scratch by Snakemake. Tests must not change it."""
    project = Project.create(tmp_path_factory.mktemp("reference") / "a project")
    project.first_run = project.run("snakemake --cores 8 all")
    return project


@pytest.fixture
def project(reference, tmp_path):
    """A copy of the finished reference, store and all."""
    return reference.copy(tmp_path / "copy")


@pytest.fixture(scope="session")
def wide(tmp_path_factory):
    """The results of every method, under both protocols, with two seeds and awkward names."""
    project = Project.create(tmp_path_factory.mktemp("wide") / "project")
    project.edit("data/labels.csv", ",ragged,", ",NA,")
    project.edit("data/labels.csv", ",reddish,", ",=50% & $x_1$ \\input{é}<script>,")
    project.edit("data/labels.csv", ",speckled,", ",Melanoma,")
    project.configure(seeds=[42, 43], features={"views": 1, "neighbours": "grid"})
    # Some CPUs' bf16 depends on a batch's shape, and `mtb predict` takes one image at a time.
    project.configure(compute=project.params["compute"] | {"precision": "fp32"})
    everything = {"methods": [*METHODS, *INSIDE], "protocols": ["paper", "strict"]}
    everything |= {"keeps": [0.3, 0.5], "tune_priors": True}
    project.configure_study(title="A_b #1 {$ <i>", shown_masks=10, **everything)
    return project.from_scratch()
