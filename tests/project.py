"""A throwaway checkout with a tiny study, driven by the real snakemake, dvc and git."""

import atexit
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from copy import deepcopy
from functools import cache
from pathlib import Path

import pandas as pd
import yaml

from medtokenbudget.data.synthetic import generate
from medtokenbudget.evaluation.predictions import find_runs

from support import ROOT, default_params, encoded, save_npz, save_own_data, save_tiny_vit, save_zip
from warm import REDIRECTION

CHECKOUT = "Snakefile constraints.txt dvc.yaml .dvcignore .gitignore .dvc/config .dvc/.gitignore"
CHECKOUT += " Makefile paper/published.csv paper/dvc.yaml results/dvc.yaml"
CHECKOUT += " profiles src workflow"
OUTPUT = (
    ".store",
    ".snakemake",
    "work",
    "logs",
    "results",
    "model-history",
    "generated",
    ".dvc",
    ".git",
)
COSTLY = {"download", "extract", "train"}
TAIL = {"evaluate", "provenance", "render", "export"}
RELINK = {"backbone", "manifest"} | TAIL  # fills work/ again, while the rest comes from the store
_PAUSE = """    join_run()
    while Path(f"pause-{snakemake.rule}").exists():
        Path("paused").touch()
        time.sleep(0.05)
"""
TINY = {
    "title": "Tiny",
    "sources": {"images": "data/photos", "labels": "data/labels.csv", "masks": ["data/masks"]},
    "backbone": "data/vit",
    "image_size": 32,
    "shard_size": 32,
    "epochs": {"lats": 3, "baselines": 3, "probe": 3},
    "protocols": ["strict"],
    "methods": ["random", "lats"],
    "min_steps": 0,
    "checkpoint": "accuracy",
    "small_lesions": False,
    "probe_penalty": 0,
}
EVERY_STAGE = {
    "methods": ["lats", "spatial_tome", "lats_early"],
    "keeps": [0.3],
    "tune_priors": True,
}
CANDIDATES = {
    "frozen_short": {"method": "downscale", "keep": 0.3, "blocks": 1, "steps": 0},
    "tuned_short": {"method": "downscale", "keep": 0.3, "blocks": 1, "steps": 16, "lr": 1e-3},
    "tuned_merging": {"method": "spatial_tome", "keep": 0.3, "steps": 3, "batch_size": 8},
    "tuned_zoom": {"method": "lats_zoom", "keep": 0.3, "steps": 3, "batch_size": 8},
}


class Outcome:
    def __init__(self, output, root, since):
        """`made` has the jobs that computed, as rule/name without the study."""
        self.output = output
        logs = [file for file in root.glob("logs/*/*.log") if file.stat().st_mtime_ns > since]
        logs = [file for file in logs if re.search(r"Started\.\n(.*\n)*Done in", file.read_text())]
        self.made = {short_name(file) for file in logs}
        self.steps = {name.split("/")[0] for name in self.made}
        self.costly = {name for name in self.made if name.split("/")[0] in COSTLY}
        self.jobs = re.findall(r"^\[[\d/?]+\] (?!all$|begin)([^;\n]+)", output, re.M)


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@cache
def warm_server():
    """Start warm.py's. Returns its client, and the file that makes bash send jobs to it."""
    folder, script = Path(tempfile.mkdtemp()), ROOT / "tests/warm.py"
    command = [sys.executable, script, folder / "socket"]
    one_thread = os.environ | {"OMP_NUM_THREADS": "1"}  # as Snakemake sets it for a job
    server = subprocess.Popen(command, env=one_thread, stdout=subprocess.PIPE, text=True)
    atexit.register(shutil.rmtree, folder)
    atexit.register(server.kill)
    assert server.stdout.readline() == "ready\n"
    names = dict(zip(["python", "script", "address"], map(str, command), strict=True))
    quoted = {name: shlex.quote(text) for name, text in names.items()}
    (file := folder / "bash").write_text(REDIRECTION.format_map(quoted))
    return "{python} -S {script} {address}".format_map(quoted), str(file)


def short_name(log):
    parts = log.stem.split("-")[log.parent.name != "download" :]
    return "/".join(filter(None, [log.parent.name, "-".join(parts)]))


class Project:
    def __init__(self, root):
        self.root = root

    @classmethod
    def create(cls, root):
        for name in CHECKOUT.split():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, root / name)
        save_own_data(root / "data", 64)
        save_tiny_vit(root / "data/vit")
        params = default_params() | {"study": "tiny", "seeds": [42], "budgets": [0.3, 0.5, 1.0]}
        params["train"]["batch_size"], params["paper"] = 8, []
        for study in params["studies"].values():
            for key in ("seeds", "precision", "timed"):
                study.pop(key, None)
        params["studies"] |= {
            "tiny": TINY,
            "other": deepcopy(TINY) | {"image_size": 24, "shard_size": 64},
        }
        (root / "params.yaml").write_text(yaml.safe_dump(params))
        project = cls(root)
        project.edit("results/dvc.yaml", "always_changed: false", "always_changed: true")
        project.run("git init -q -b main")
        return project.commit()

    def copy(self, root, without=()):
        """As if its runs had been made there, so that the next one has nothing to link again."""
        shutil.copytree(self.root, root, symlinks=True, ignore=shutil.ignore_patterns(*without))
        for link in filter(Path.is_symlink, root.glob("work/**/*")):
            target, stat = root / link.readlink().relative_to(self.root), link.lstat()
            link.unlink()
            link.symlink_to(target)
            os.utime(link, ns=(stat.st_atime_ns, stat.st_mtime_ns), follow_symlinks=False)
        if (root / "work").exists():
            marker = root / ".snakemake/marker"
            (root / "work/.origin").write_text(f"{marker} {marker.stat().st_ctime_ns}")
        return Project(root)

    def clone(self, root):
        self.run(f"git clone -q . {shlex.quote(str(root))}")
        return Project(root)

    def commit(self):
        self.run("git add -A")
        self.run("git commit -q --allow-empty -m commit")
        return self

    def from_scratch(self):
        """A copy with these files and settings, run with an empty store."""
        fresh = self.copy(Path(tempfile.mkdtemp(dir=self.root.parent)) / "fresh", OUTPUT)
        fresh.run("snakemake --cores 2 all")
        return fresh

    @property
    def params(self):
        return yaml.safe_load((self.root / "params.yaml").read_text())

    @property
    def results(self):
        return self.root / "results" / self.params["study"]

    @property
    def work(self):
        return self.root / "work" / self.params["study"]

    @property
    def generated(self):
        return self.root / "paper/generated" / self.params["study"]

    @property
    def files(self):
        """What the report's steps read."""
        return [*self.results.iterdir(), self.root / "paper/published.csv"]

    def configure(self, **changes):
        (self.root / "params.yaml").write_text(yaml.safe_dump(self.params | changes))

    def configure_study(self, **changes):
        studies, name = self.params["studies"], self.params["study"]
        self.configure(studies=studies | {name: studies[name] | changes})

    def use_miniature_kvasir(self, mirror):
        """Switch to the real `kvasir` study, on the tiny ViT; returns its archive's bytes."""
        members = {
            f"kvasir-dataset-v2/{sample.label}/{number:08x}.jpg": encoded(sample.image, "JPEG")
            for number, sample in enumerate(generate(64))
        }
        self.configure(study="kvasir", mirror=mirror, allow_unofficial=True)
        small = {key: TINY[key] for key in ("backbone", "image_size", "shard_size", "epochs")}
        self.configure_study(**small, revision=None, min_steps=0)
        return save_zip(self.root / "data/kvasir-dataset-v2.zip", members).read_bytes()

    def use_miniature_medmnist(self, study, size):
        """Switch to the real study of that name, on the tiny ViT and a local mirror."""
        name = f"{study}.npz" if size == 28 else f"{study}_{size}.npz"
        save_npz(self.root / "data" / name, size)
        self.configure(study=study, mirror="data", allow_unofficial=True)
        small = {"backbone": "data/vit", "image_size": 32, "shard_size": 32, "keeps": [0.3, 0.5]}
        small |= {"revision": None, "min_steps": 30}
        self.configure_study(sources={"images": f"official:{name}"}, **small)

    def edit(self, name, old, new, keep_time=False):
        file = self.root / name
        before, text = file.stat(), file.read_text()
        assert old in text
        file.write_text(text.replace(old, new))
        if keep_time:
            os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))

    def published(self):
        """Every published file of the study: metrics, models, predictions, tables and figures."""
        files = [*self.results.rglob("*"), *self.generated.rglob("*")]
        assert self.results / "metrics.csv" in files
        return {str(f.relative_to(self.root)): f.read_bytes() for f in files if f.is_file()}

    def differences_from(self, other):
        ours, theirs = self.published(), other.published()
        return sorted(name for name in ours | theirs if ours.get(name) != theirs.get(name))

    def metrics(self):
        return pd.read_csv(self.results / "metrics.csv")

    def predictions(self, method, protocol="strict"):
        runs = find_runs(file.parent for file in self.results.glob("artifacts/*/*/run.json"))
        return next(run for run in runs if (run.protocol, run.name) == (protocol, method)).read()

    def due(self, options="", **environment):
        """How many jobs of each rule a dry run plans, beside those of every run."""
        self.planned = self.run(f"snakemake --dry-run {options}", **environment).output
        counts = dict(re.findall(r"^(\w+) +(\d+)$", self.planned, re.M))
        return {
            rule: int(n)
            for rule, n in counts.items()
            if rule not in ("all", "begin", "publish", "total")
        }

    @contextmanager
    def paused_at(self, rule, command="snakemake --cores 1 all"):
        """Hold a run as a job of `rule` starts. Afterwards it goes on, and has its `output`."""
        if "pause-" not in (self.root / "src/medtokenbudget/pipeline/job.py").read_text():
            self.edit("src/medtokenbudget/pipeline/job.py", "    join_run()\n", _PAUSE)
        (self.root / "paused").unlink(missing_ok=True)
        (pause := self.root / f"pause-{rule}").touch()
        with self.start(command, BASH_ENV=warm_server()[1]) as process:
            try:
                wait_until(lambda: (self.root / "paused").exists() or process.poll() is not None)
                assert process.poll() is None, process.stdout.read()
                yield process
            finally:
                pause.unlink()
                process.output = process.stdout.read()

    def staged(self):
        """What `git add -A` gives git, by name."""
        self.run("git add -A")
        names = self.run("git ls-files -z").output.split("\0")[:-1]
        return {name: (self.root / name).read_bytes() for name in names}

    def is_clean(self):
        return not self.run("git status --porcelain").output

    def run(self, command, fails=False, warm=True, **environment):
        """It starts `warm` unless the environment is changed, which its imports may read."""
        if warm and not environment and command.startswith(("snakemake", "dvc", "mtb")):
            client, environment["BASH_ENV"] = warm_server()
            command = f"{client} {shlex.quote(str(Path(sys.executable).parent))}/{command}"
        since = time.time_ns()
        with self.start(command, **environment) as process:
            output = process.stdout.read()
        assert bool(process.returncode) == fails, output
        assert "Traceback" not in output, output
        return Outcome(output, self.root, since)

    def kill(self, command, when):
        """`kill -9` the command and all its jobs, as soon as `when()` is true."""
        since = time.time_ns()
        with self.start(command) as process:
            wait_until(lambda: when() or process.poll() is not None)
            os.killpg(process.pid, signal.SIGKILL)
            output = process.stdout.read()
        assert process.returncode == -signal.SIGKILL, output
        return Outcome(output, self.root, since)

    def logs(self, step):
        return "".join(file.read_text() for file in self.root.glob(f"logs/{step}/*.log"))

    def start(self, command, **environment):
        identity = {
            f"GIT_{who}_{what}": value
            for who in ("AUTHOR", "COMMITTER")
            for what, value in (("NAME", "Test"), ("EMAIL", "test@example.invalid"))
        }
        tools = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "DVC_SITE_CACHE_DIR": str(self.root.parent / "dvc-site-cache"),
        }
        return subprocess.Popen(
            shlex.split(command),
            cwd=self.root,
            env=os.environ | identity | tools | environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
