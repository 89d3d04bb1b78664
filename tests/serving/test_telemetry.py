"""ONNX Runtime reads its switch for telemetry when it is imported."""

import os
import re
import subprocess
import sys

import pytest

from support import ROOT

# Prints the switch at the first attempt to import onnxruntime, and ends before that succeeds.
WATCH = """
import os, sys
class Watch:
    def find_spec(self, name, *_):
        if name == "onnxruntime":
            print(os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
            os._exit(0)
sys.meta_path.insert(0, Watch())
"""


def programs():
    """Each file and each example of the manual that names onnxruntime."""
    for file in [*ROOT.glob("src/**/*.py"), *ROOT.glob("benchmarks/*.py")]:
        if re.search(r"^\s*(import|from) onnxruntime", file.read_text(), re.M):
            module = ".".join(file.relative_to(ROOT).with_suffix("").parts).removeprefix("src.")
            yield pytest.param(f"import {module}", id=module)
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for lines in re.findall(r"```python\n(.*?)```", page.read_text(), re.S):
            if "onnxruntime" in lines:
                yield pytest.param(lines, id=page.name)


@pytest.mark.parametrize("program", [*programs()])
def test_telemetry_is_off_before_the_import(program):
    environment = {name: text for name, text in os.environ.items() if not name.startswith("ORT_")}
    command = [sys.executable, "-c", WATCH + program]
    assert subprocess.check_output(command, cwd=ROOT, env=environment, text=True) == "1\n"
