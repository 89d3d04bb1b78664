"""What `auto` makes of a stand-in for torch's answer."""

import subprocess
import sys

import pytest
from stubs import H100, T4, V100, with_driver

from medtokenbudget import hardware
from medtokenbudget.hardware import cards


def forget():
    cards.ask_torch.cache_clear()
    hardware._note_once.cache_clear()


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", with_driver(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    forget()
    yield lambda answer: monkeypatch.setattr(cards, "_QUESTION", answer)
    forget()


@pytest.mark.parametrize(("card", "precision", "mb"), [(H100, "bf16", 61169), (T4, "fp32", 2250)])
def test_a_usable_card_is_taken_without_a_word(machine, caplog, card, precision, mb):
    machine(card)
    assert hardware.resolve("auto", "auto") == ("cuda", precision)
    assert cards.memory_limit() == mb
    assert not caplog.messages


@pytest.mark.parametrize(
    ("answer", "reason"),
    [(V100, "no kernel image is available"), ("import os; os.abort()", "torch crashed on it")],
)
def test_auto_says_once_why_it_passes_a_card_over(machine, caplog, answer, reason):
    machine(answer)
    assert [hardware.resolve("auto", "fp32") for _ in range(2)] == [("cpu", "fp32")] * 2
    (note,) = caplog.messages
    assert reason in note


def test_a_driver_that_hangs_is_given_up(machine, monkeypatch):
    monkeypatch.setattr(cards, "_PATIENCE", 0)
    machine(H100)
    assert cards.ask_torch() == "its driver did not answer"


def test_hidden_cards_and_a_named_device_are_respected(machine, monkeypatch, caplog):
    machine(V100)
    assert hardware.resolve("cpu", "fp32") == ("cpu", "fp32")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert hardware.resolve("auto", "fp32") == ("cpu", "fp32")
    assert hardware.resolve("cuda", "bf16") == ("cuda", "bf16")
    assert not caplog.messages


def test_the_real_torch_answers_and_is_not_imported(tmp_path):
    script = "import sys; from medtokenbudget.hardware.cards import ask_torch\n"
    script += "print(ask_torch()); sys.exit('torch' in sys.modules)"
    environment = {"PATH": with_driver(tmp_path), "PYTHONPATH": ":".join(sys.path)}
    said = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert any(word in said for word in ("Card(", "NVIDIA", "CUDA"))
