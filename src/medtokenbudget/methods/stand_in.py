"""A module that has another's layers, weights and settings under their own names."""

from collections import ChainMap
from typing import Any, Self

from timm.models import VisionTransformer
from torch import Tensor, nn

from medtokenbudget.methods.base import Reducer

# Where torch keeps a module's contents. The tables themselves are shared, not copied, so that a
# layer which is replaced on either module is replaced on both.
_TABLES = (
    "_modules",
    "_parameters",
    "_buffers",
    "_non_persistent_buffers_set",
    "_state_dict_pre_hooks",
    "_state_dict_hooks",
    "_load_state_dict_pre_hooks",
    "_load_state_dict_post_hooks",
)
_RELEASED_PREFIX = "model."  # of the keys in state dicts that version 0.1 saved


class StandIn(nn.Module):
    """Reads and writes `model`'s attributes. `method` is a child only if it has weights."""

    model: VisionTransformer
    method: Reducer

    def __init__(self, model: VisionTransformer, method: Reducer) -> None:
        super().__init__()
        del vars(self)["training"]  # the model's counts
        self._link(model=model, method=method.train(model.training))

    def _link(self, **parts: nn.Module) -> None:
        own = vars(self)
        own.update(parts)
        own.update({table: vars(self.model)[table] for table in _TABLES})
        if [*self.method.parameters(), *self.method.buffers()]:
            own["_modules"] = _Children({"method": self.method}, self.model._modules)

    def _is_own(self, name: str) -> bool:
        return name in self.__dict__ or hasattr(type(self), name)

    def __getattr__(self, name: str) -> Any:
        if name == "model" or name.startswith("__"):  # asked of an empty object while copying
            raise AttributeError(name)
        return getattr(self.model, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("model", "method"):
            self._link(**{name: value})
        elif self._is_own(name):
            object.__setattr__(self, name, value)
        elif hasattr(self.model, name) or isinstance(value, Tensor | nn.Module):
            setattr(self.model, name, value)
        else:  # such as the marks that torch's tools leave
            object.__setattr__(self, name, value)

    def __delattr__(self, name: str) -> None:
        if name in self.__dict__:
            object.__delattr__(self, name)
        else:
            delattr(self.model, name)

    def train(self, mode: bool = True) -> Self:
        self.model.train(mode)
        self.method.train(mode)
        return self

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        released = prefix + _RELEASED_PREFIX
        for key in [key for key in state_dict if key.startswith(released)]:
            state_dict[prefix + key.removeprefix(released)] = state_dict.pop(key)
        super()._load_from_state_dict(state_dict, prefix, *rest)

    def _replicate_for_data_parallel(self) -> Self:
        """Or every card would run the first card's model."""
        replica = super()._replicate_for_data_parallel()
        replica.model = self.model._replicate_for_data_parallel()
        return replica


class _Children(ChainMap[str, Any]):
    """The method, which the model must not gain, and the model's children."""

    def __setitem__(self, name: str, child: Any) -> None:
        own, models = self.maps
        (own if name in own else models)[name] = child
