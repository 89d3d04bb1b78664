"""Finding the class that `module:Class` or `file.py:Class` refers to."""

import runpy
from importlib import import_module
from typing import Any

from medtokenbudget.errors import UserError


def resolve(target: str, base: type) -> Any:
    """`base` is what the caller's stage needs it to derive from."""
    place, _, name = target.rpartition(":")
    namespace = runpy.run_path(place) if place.endswith(".py") else vars(import_module(place))
    if name not in namespace:
        raise UserError(f"{place} does not define {name}.")
    if not (isinstance(namespace[name], type) and issubclass(namespace[name], base)):
        raise UserError(
            f"{target} must derive from Before, Inside, Method, Selector or Learned, "
            "and its file must name that class among the bases."
        )
    return namespace[name]
