"""Run the study in this folder, job after job in one process, which spares each its imports."""

import json
import subprocess
import sys
from pathlib import Path

from medtokenbudget.pipeline.keys import order_file
from medtokenbudget.pipeline.worker import carry_out


def snakemake(*arguments):
    subprocess.run([sys.executable, "-m", "snakemake", "all", *arguments], check=True)


def make(file, done):
    if file not in done:
        done.add(file)
        order = json.loads(file.read_bytes())
        for entry in order["upstream"]:
            make(order_file(Path(entry)), done)
        carry_out(order)


for _ in ("up to the manifest", "the rest"):
    snakemake("--dry-run", "--quiet")
    done = set()
    for file in sorted(Path(".snakemake/orders").glob("*/*.json")):
        make(file, done)
snakemake()
