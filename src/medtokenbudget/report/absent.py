"""What a template gets in place of something that the results lack, so that it can go on."""

from numbers import Real
from typing import Any, Self

import pandas as pd
from jinja2 import ChainableUndefined, UndefinedError
from jinja2.runtime import Context
from jinja2.utils import missing

from medtokenbudget.errors import UserError


class Absent(ChainableUndefined):
    """Like NaN, it spreads to all that is computed from it. A comparison with it never holds."""

    __array_ufunc__ = None  # or NumPy's numbers would take it for an empty array
    __hash__ = ChainableUndefined.__hash__

    def __init__(
        self, hint: str | None = None, obj: Any = missing, name: str | None = None
    ) -> None:
        if name and obj is missing:  # a misspelt variable is the template's fault
            raise UndefinedError(f"{name!r} is undefined")
        super().__init__(hint, obj, name)

    def __str__(self) -> str:
        return "?"

    def _spread(self, *_: Any, **__: Any) -> Self:
        return self

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _spread  # type: ignore
    __truediv__ = __rtruediv__ = __pow__ = __neg__ = __call__ = _spread  # type: ignore
    __lt__ = __le__ = __gt__ = __ge__ = __eq__ = __ne__ = _spread  # type: ignore


class Lenient(Context):
    """A template's call gives `Absent` if it finds no such file, method, column or row."""

    def call(self, function: Any, /, *arguments: Any, **named: Any) -> Any:
        if "caller" in named:  # a finding is written whatever became of its conditions
            return super().call(function, *arguments, **named)
        if any(isinstance(part, Absent) for part in (function, *arguments, *named.values())):
            return Absent()
        try:
            found = super().call(function, *arguments, **named)
        except UserError:
            raise
        except (FileNotFoundError, LookupError, ValueError):
            return Absent()
        return Absent() if is_absent(found) else found


def is_absent(value: Any) -> bool:
    if isinstance(value, pd.Series):
        return pd.isna(value["mean"]) if "mean" in value else value.isna().all()
    return (
        value is None or isinstance(value, Absent) or (isinstance(value, Real) and pd.isna(value))
    )
