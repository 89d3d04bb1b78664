import os
import pickle
import re
import shutil

import pytest
from hypothesis import settings
from PIL import Image, ImageOps

from medtokenbudget.disk import lock
from medtokenbudget.methods.registry import CHOICES

from project import CANDIDATES, EVERY_STAGE, Project
from support import save_own_data, save_the_manuals_methods

os.environ |= {"DVC_NO_ANALYTICS": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "NO_PROXY": "127.0.0.1"}
settings.register_profile("quick", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("quick")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Building either of the two large studies takes a minute."""
    for item in items:
        if {"wide", "folded"} & {*item.fixturenames}:
            item.add_marker(pytest.mark.slow)


def once(build):
    """A fixture that is built once, however many of xdist's workers need it. Do not change it."""

    @pytest.fixture(scope="session", name=build.__name__)
    def fixture(tmp_path_factory, worker_id):
        base = tmp_path_factory.getbasetemp()
        folder = (base if worker_id == "master" else base.parent) / build.__name__
        with lock(folder):
            if not (saved := folder / "project.pickle").exists():
                shutil.rmtree(folder, ignore_errors=True)
                saved.write_bytes(pickle.dumps(build(folder / "a project")))
        return pickle.loads(saved.read_bytes())

    return fixture


@once
def reference(root):
    """The tiny study, run from scratch by Snakemake, each job in a new Python."""
    project = Project.create(root)
    project.first_run = project.run("snakemake --cores 8 all", warm=False)
    return project


@once
def mixed(root):
    """The same with a method before, inside and after the backbone."""
    project = Project.create(root)
    tuned = CANDIDATES["tuned_merging"] | {"method": "tome"}
    project.configure_study(**EVERY_STAGE, fine_tuning={"tuned": tuned})
    project.first_run = project.commit().run("snakemake --cores 8 all")
    return project


@pytest.fixture
def project(reference, tmp_path):
    """A copy of the finished reference, store and all."""
    return reference.copy(tmp_path / "copy")


@once
def wide(root):
    """The results of every method and of the manual's, under both protocols, with awkward names."""
    project = Project.create(root)
    project.edit("data/labels.csv", ",ragged,", ",NA,")
    project.edit("data/labels.csv", ",reddish,", ",=50% & $x_1$ \\input{é}<script>,")
    project.edit("data/labels.csv", ",speckled,", ",Melanoma,")
    project.configure(seeds=[42, 43], features={"views": 1, "neighbours": "grid"})
    # Some CPUs' bf16 depends on a batch's shape, and `mtb predict` takes one image at a time.
    project.configure(compute=project.params["compute"] | {"precision": "fp32"})
    methods = [*CHOICES, *save_the_manuals_methods(root)]
    everything = {"methods": methods, "protocols": ["paper", "strict"]}
    everything |= {"keeps": [0.3, 0.5], "tune_priors": True, "fine_tuning": CANDIDATES}
    project.configure_study(title="A_b #1 {$ <i>", shown_masks=10, **everything)
    return project.from_scratch()


@once
def folded(root):
    """Two folds and an external set, with every kind of thing that is fitted."""
    project = Project.create(root)
    save_own_data(root / "elsewhere", 16)
    for file in root.glob("elsewhere/photos/*"):
        ImageOps.mirror(Image.open(file)).save(file)
    table = root / "elsewhere/labels.csv"
    their_own_ids = re.sub(r"(?m)^(\d.*,)", r"\1clinic ", table.read_text())
    table.write_text(re.sub("ragged|reddish", "odd", their_own_ids))
    clinic = {"images": "elsewhere/photos", "labels": "elsewhere/labels.csv"}
    clinic |= {"classes": {"odd": ["ragged", "reddish"]}, "leave_out_images": ["003"]}
    project.configure(seeds=[42, 43], compute=project.params["compute"] | {"precision": "fp32"})
    methods = ["lats", "redi", "spatial_tome", "lats_early", "lats_zoom", "centre_zoom"]
    amended = {"min_steps": 20, "checkpoint": "log_loss", "class_weighting": 0.5}
    amended |= {"small_lesions": True, "explored_groups": 3, "detail_size": 48}
    amended["fine_tuning"] = {name: CANDIDATES[name] for name in ("tuned_short", "tuned_zoom")}
    project.configure_study(**EVERY_STAGE | {"methods": methods}, **amended)
    project.configure_study(folds=2, external={"clinic": clinic})
    return project.from_scratch()
