"""What Snakemake would let a rule get wrong in silence."""

import ast
import hashlib
import re
import textwrap

import pytest
import yaml

from medtokenbudget.result_files import PROVENANCE, RECORD

from support import ROOT

TEXT = "".join(path.read_text() for path in sorted((ROOT / "workflow/rules").glob("*.smk")))
RULES = re.findall(r"^(?:use )?(?:rule|checkpoint) .*\n(?: +.*\n|\n)+", TEXT, re.M)


def directive(rule, name):
    """Its values, as syntax trees."""
    body = re.search(rf"^    {name}:\n((?:        .*\n)+)", rule, re.M)
    call = ast.parse(f"f({textwrap.dedent(body[1]) if body else ''})").body[0].value
    return [*call.args, *(keyword.value for keyword in call.keywords)]


def faults(rule):
    for value in directive(rule, "params"):
        if isinstance(value, ast.Lambda) and len(value.args.args) > 1:
            yield "a param that takes `input` is never compared"
    watched = "watch=" in rule
    for value in directive(rule, "input"):
        literal = isinstance(value, ast.Constant) and value.value
        if literal and not literal.startswith(("work/", "results/")) and not watched:
            yield "a user's file can be swapped for an older one, unless it is watched"
    if "threads:" in rule and "script:" in rule and not re.search("on_device|runtime=", rule):
        yield "a cluster needs a long job's memory and run time"


def test_no_rule_has_a_fault():
    assert len(RULES) > 25
    assert {rule.partition(":")[0]: found for rule in RULES if (found := [*faults(rule)])} == {}


@pytest.mark.parametrize(
    "body",
    [
        "params:\n        title=lambda w, input: 1,",
        'input:\n        notes="README.md",',
        'threads: 2\n    script:\n        "step.py"',
    ],
)
def test_each_fault_is_found(body):
    assert len([*faults(f"rule new:\n    {body}\n")]) == 1


def test_the_script_that_is_part_of_every_downloads_key_is_as_it_was_released():
    script = (ROOT / "workflow/scripts/download.py").read_bytes()
    assert hashlib.sha256(script).hexdigest()[:16] == "8d12df8fa9695e4d"


def test_dvc_lists_the_results_that_every_study_has(reference):
    stage = yaml.safe_load((ROOT / "results/dvc.yaml").read_text())["stages"]["study"]["do"]
    listed = {path.removeprefix("results/${key}/") for out in stage["outs"] for path in out}
    made = {file.name for file in reference.results.iterdir()}
    assert {PROVENANCE, RECORD, "metrics.csv"} <= listed - {"paper/generated/${key}"} <= made
    shared = yaml.safe_load((ROOT / "params.yaml").read_text()).keys() - {"study", "paper", "store"}
    assert {name.partition(".")[0] for name in stage["params"]} == shared
