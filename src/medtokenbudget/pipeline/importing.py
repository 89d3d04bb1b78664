"""Finding what `module:name` or `file.py:name` refers to."""

import runpy
from importlib import import_module
from typing import Any

from medtokenbudget.errors import UserError


def resolve(target: str) -> Any:
    place, _, name = target.rpartition(":")
    namespace = runpy.run_path(place) if place.endswith(".py") else vars(import_module(place))
    if name not in namespace:
        raise UserError(f"{place} does not define {name}.")
    return namespace[name]
