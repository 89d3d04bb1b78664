"""The user's subgroups as a manifest holds them, for the study's own images or an external set."""

import json
from pathlib import Path

import pandas as pd

from medtokenbudget.data.manifest.parts import EXTERNAL


def _file(manifest: Path, test_set: str) -> Path:
    return manifest / f"subgroups{f'-{test_set}' if test_set.startswith(EXTERNAL) else ''}.json"


def save_subgroups(manifest: Path, test_set: str, subgroups: dict[str, pd.Categorical]) -> None:
    stored = {name: [by.codes.tolist(), [*by.categories]] for name, by in subgroups.items()}
    if stored:
        _file(manifest, test_set).write_text(json.dumps(stored))


def load_subgroups(manifest: Path, test_set: str) -> dict[str, pd.Categorical]:
    stored = json.loads(file.read_bytes()) if (file := _file(manifest, test_set)).exists() else {}
    return {name: pd.Categorical.from_codes(*by) for name, by in stored.items()}
