"""What `auto` makes of a stand-in for nvidia-smi."""

import subprocess
import sys

import pytest
import torch
from stubs import H100, T4, V100, fake_smi, rows

from medtokenbudget import hardware
from medtokenbudget.hardware import cards, smi

DIVIDED = H100.replace("Disabled", "Enabled")
SLICES = """GPU 0: NVIDIA H100 80GB HBM3 (UUID: GPU-0abc)
  MIG 1g.10gb     Device  0: (UUID: MIG-a)
  MIG 3g.40gb     Device  1: (UUID: MIG-b)
GPU 1: NVIDIA H100 80GB HBM3 (UUID: GPU-1abc)
  MIG 3g.40gb     Device  0: (UUID: MIG-c)
"""


def forget():
    cards.survey.cache_clear()
    hardware._note_once.cache_clear()


@pytest.fixture
def machine(tmp_path, monkeypatch):
    def build(answer, visible=None, torch_version="cuda: Optional[str] = '13.0'", **options):
        monkeypatch.setenv("PATH", fake_smi(tmp_path, answer, **options))
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        if visible is not None:
            monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        (tmp_path / "version.py").write_text(torch_version)
        spec = type("Spec", (), {"origin": tmp_path / "__init__.py"})
        monkeypatch.setattr(cards, "find_spec", lambda _: spec)
        forget()
        return [card.uuid for card in cards.survey().cards]

    yield build
    forget()


@pytest.mark.parametrize(("card", "precision"), [(H100, "bf16"), (T4, "fp32")])
def test_a_usable_card_is_taken_without_a_word(machine, caplog, card, precision):
    machine(rows(card))
    assert hardware.resolve("auto", "auto") == ("cuda", precision)
    assert hardware.describe().endswith(card.rpartition(",")[2])
    assert not caplog.messages


@pytest.mark.parametrize(
    ("answer", "options", "reason"),
    [
        (rows(V100, V100), {}, "capability is 7.0, and the installed torch needs 7.5 or later"),
        (
            rows(H100.replace("580.", "550.")),
            {},
            "driver is 550, and the installed torch needs 580",
        ),
        (rows(H100), {"torch_version": "cuda: Optional[str] = None"}, "built without CUDA"),
        (rows(H100.replace("9.0", "12.0")), {"torch_version": "cuda = '12.6'"}, "or earlier"),
        (rows(H100.replace("9.0", "[N/A]")), {}, "does not give its compute capability"),
        (rows(H100.replace("Default", "Prohibited")), {}, "its mode is Prohibited"),
        (rows(DIVIDED), {}, "MIG without slices"),
        (rows(H100), {"visible": "1"}, "CUDA_VISIBLE_DEVICES=1 names none"),
        (rows(H100, H100), {"visible": "GPU-"}, "CUDA_VISIBLE_DEVICES=GPU- names none"),
        ("Failed to initialize NVML: Unknown Error", {"status": 255}, "initialize NVML"),
        ("", {}, "nvidia-smi says: nothing"),
    ],
)
def test_auto_says_once_why_it_passes_a_card_over(machine, caplog, answer, options, reason):
    machine(answer, **options)
    assert [hardware.resolve("auto", "fp32") for _ in range(2)] == [("cpu", "fp32")] * 2
    (note,) = caplog.messages
    assert reason in note


def test_an_older_build_of_torch_takes_an_older_card_and_driver(machine):
    answer = rows(V100.replace("580.", "535."))
    assert machine(answer, torch_version="cuda = '12.6'") == ["GPU-0abc"]


@pytest.mark.parametrize(
    ("visible", "used"),
    [
        (None, "13"),
        ("3, 1", "31"),
        ("2,0", "2"),
        ("GPU-3abc", "3"),
        ("GPU-2a", "2"),
        ("1,-1,3", "1"),
        ("0", ""),
        ("", ""),
        ("-1", ""),
    ],
)
def test_of_the_visible_cards_those_of_the_largest_usable_model_are_used(machine, visible, used):
    assert machine(rows(V100, H100, T4, H100), visible) == [f"GPU-{index}abc" for index in used]


@pytest.mark.parametrize(("visible", "used"), [(None, "bc"), ("MIG-a", "a"), ("1", "c")])
def test_slices_count_as_cards(machine, visible, used):
    assert machine(rows(DIVIDED, DIVIDED), visible, listing=SLICES) == [f"MIG-{x}" for x in used]
    assert cards.survey().cards[0].memory_mb == (9000 if used == "a" else 36000)


def test_warnings_failed_cards_and_withheld_figures_hide_no_card(machine):
    answer = "WARNING: infoROM is corrupted\nUnable to determine the device handle for GPU1\n"
    answer += rows(H100.replace("81559", "[N/A]") + ", rev. 2")
    machine(answer, status=15)
    (card,) = cards.survey().cards
    assert (card.name, card.memory_mb) == ("NVIDIA H100 80GB HBM3, rev. 2", 0)


def test_a_driver_that_hangs_is_given_up(machine, monkeypatch):
    monkeypatch.setattr(smi, "_PATIENCE", 0)
    assert machine(rows(H100)) == []
    assert "did not answer" in cards.survey().passed_over[0]


def test_a_named_device_is_kept(machine, caplog):
    machine(rows(V100))
    assert hardware.resolve("cpu", "fp32") == ("cpu", "fp32")
    assert not caplog.messages
    assert hardware.resolve("cuda", "bf16") == ("cuda", "bf16")


def test_the_needs_are_those_of_the_installed_torch():
    if not (needs := cards.torch_needs()):
        assert torch.version.cuda is None
        return
    built = [int(a[3:]) for a in torch._C._cuda_getArchFlags().split() if a.startswith("sm_")]
    assert (needs.oldest, needs.newest[0]) == (divmod(min(built), 10), max(built) // 10)


def test_choosing_a_card_imports_no_torch(tmp_path):
    script = "import sys; from medtokenbudget import hardware; hardware.resolve('auto', 'auto')\n"
    environment = {"PATH": fake_smi(tmp_path, rows(H100)), "PYTHONPATH": ":".join(sys.path)}
    command = [sys.executable, "-c", script + "sys.exit('torch' in sys.modules)"]
    subprocess.run(command, env=environment, check=True)
