"""Stand-ins for NVIDIA cards."""

import json
import os

# In place of the question to torch.
H100, T4 = """print('["H100", 81559, true]')""", """print('["T4", 3000, false]')"""
V100 = r"raise RuntimeError('CUDA error: no kernel image is available\nFor debugging, try more')"

_ON_THE_CPU = """
def _pretend(self):
    import json
    with open("cards.jsonl", "a") as file:
        card = os.environ.get("CUDA_VISIBLE_DEVICES")
        if self.device == "cuda":
            print(json.dumps({"card": card}), file=file)
    object.__setattr__(self, "device", "cpu")
    _activate(self)

_activate, Compute.activate = Compute.activate, _pretend
"""


def with_driver(folder):
    """Returns a PATH on which there is an nvidia-smi."""
    (folder := folder / "bin").mkdir(exist_ok=True)
    (folder / "nvidia-smi").touch(0o755)
    return f"{folder}{os.pathsep}{os.environ['PATH']}"


def pretend_card(project, answer):
    """Returns the environment in which torch gives that answer."""
    with (project.root / "src/medtokenbudget/hardware/cards.py").open("a") as file:
        file.write(f"\n_QUESTION = {answer!r}\n")
    return {"PATH": with_driver(project.root.parent), "PYTHONPATH": "src"}


def pretend_cuda(project):
    """Its jobs for CUDA compute on the CPU. Returns a function that lists those that have."""
    with (project.root / "src/medtokenbudget/runtime.py").open("a") as file:
        file.write(_ON_THE_CPU)
    record = project.root / "cards.jsonl"
    return lambda: [*map(json.loads, record.read_text().splitlines())]
