"""Reading a file of weights without running any of it, and unwrapping what training saved."""

import argparse
import re
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from medtokenbudget.errors import UserError

Weights = dict[str, Tensor]

# Where a file holds several models, best first. timm too prefers the moving average.
_AVERAGES = ("state_dict_ema", "model_ema", "ema", "ema_state_dict", "ema_model")
_PREFERRED = ("teacher", *_AVERAGES, "state_dict", "model", "model_state_dict")
_WRAPPERS = re.compile(r"(?<![^.])(module|_orig_mod)\.")  # DataParallel's and torch.compile's

# What training scripts save beside the weights: scores, paths and times. None of it is rebuilt.
_RECORDS = (
    *(
        f"numpy.{core}.multiarray.{name}"
        for core in ("core", "_core")
        for name in ("scalar", "_reconstruct")
    ),
    *(
        f"{module}.{name}"
        for module in ("pathlib", "pathlib._local")
        for name in ("PosixPath", "WindowsPath")
    ),
    "numpy.ndarray",
    "numpy.dtype",
    "datetime.datetime",
    "datetime.timedelta",
    "builtins.list",
    "builtins.dict",
    "builtins.int",
    "builtins.float",
)


class _Unread:
    """Takes a record's place, so that a file's bytes reach none of its library's code."""

    def __init__(self, *arguments: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        pass


def read_weights(file: Path, notes: list[str]) -> Weights:
    """`notes` gains what the user should know of the choices made."""
    saved = _read(file)
    if not _holds_model(saved):
        raise UserError(f"{file} holds no weights of a model.")
    while inner := [key for key, value in saved.items() if _holds_model(value)]:
        saved = saved[choose_model(inner, notes)]
    tensors = {name: value for name, value in saved.items() if isinstance(value, Tensor)}
    if adapters := [name for name in tensors if re.search(r"(?i)(?<![a-z])lora(?![a-z])", name)]:
        raise UserError(
            f"{file} holds LoRA adapters, such as {adapters[0]}, but not their scale. Merge them "
            "into the weights and save again; peft does so with merge_and_unload()."
        )
    return {_WRAPPERS.sub("", name): tensor for name, tensor in tensors.items()}


def choose_model(names: list[str], notes: list[str]) -> str:
    """Of the keys, or the prefixes, under which a file holds a model."""
    if len(names) == 1:
        return names[0]
    problem = f"The checkpoint holds several models: {', '.join(map(repr, names))}."
    for preferred in _PREFERRED:
        if len(found := [name for name in names if preferred in name.split(".")]) == 1:
            notes.append(f"{problem} {found[0]!r} is used. To use another, save it alone.")
            return found[0]
    raise UserError(f"{problem} Save the one to use alone.")


def leave_out(weights: Weights, names: Iterable[str], notes: list[str]) -> Weights:
    if unused := set(names):
        parts = sorted({name.partition(".")[0] for name in unused})
        note = f"These weights are no part of the ViT, and are left out: {', '.join(parts)}."
        if re.search("head|classifier|fc|linear", " ".join(parts)):
            note += " A study's keep_head needs a classifier to be saved as the ViT's own `head`."
        notes.append(note)
    return {name: tensor for name, tensor in weights.items() if name not in unused}


def _read(file: Path) -> Any:
    try:
        if file.suffix == ".safetensors":
            return load_file(file)
        allowed: list[Any] = [argparse.Namespace, *((_Unread, name) for name in _RECORDS)]
        allowed.append((lambda *factory: {}, "collections.defaultdict"))
        with torch.serialization.safe_globals(allowed):
            # Mapped, so that an optimiser's state takes no memory.
            return torch.load(file, "cpu", weights_only=True, mmap=zipfile.is_zipfile(file))
    except Exception as error:  # a damaged pickle can raise anything
        if needed := re.search(r"GLOBAL (\S+)|TorchScript", str(error)):
            raise UserError(
                f"{file} needs {needed[1] or needed[0]} to be read, and code in a checkpoint is "
                "never run. Save the weights alone, with torch.save(model.state_dict(), file)."
            ) from None
        if "Unsupported operand 149" in str(error):  # a frame, which protocol 4 brought
            raise UserError(
                f"{file} cannot be read safely. Save it with torch.save, and no pickle_protocol."
            ) from None
        raise UserError(f"{file} is damaged, or is not a file of weights.") from error


def _holds_model(saved: object) -> bool:
    """Only a model has named tensors of three or more axes: an optimiser numbers its own."""
    return isinstance(saved, Mapping) and any(
        value.ndim >= 3 if isinstance(value, Tensor) else _holds_model(value)
        for key, value in saved.items()
        if isinstance(key, str)
    )
