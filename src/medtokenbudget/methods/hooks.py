"""Running a module's hooks around a function that does the module's work in its place.

torch runs hooks only around a module's own `forward`, and replacing that would alter the model.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from torch import nn
from torch.nn.modules import module as shared  # holds the hooks that apply to every module
from torch.utils.hooks import BackwardHook

Extra = TypeVar("Extra")


def has_hooks(module: nn.Module) -> bool:
    """Of its own."""
    return bool(
        module._forward_pre_hooks
        or module._forward_hooks
        or module._backward_pre_hooks
        or module._backward_hooks
    )


def call_as(
    module: nn.Module, forward: Callable[..., tuple[Any, Extra]], *args: Any, **kwargs: Any
) -> tuple[Any, Extra]:
    """`forward` gives the module's output, which hooks may replace, and what they do not see."""
    if not (has_hooks(module) or shared._has_any_global_hook()):
        return forward(*args, **kwargs)

    args, kwargs = _run_pre_hooks(module, args, kwargs)
    (full, deprecated), early = module._get_backward_hooks(), module._get_backward_pre_hooks()
    backward = BackwardHook(module, full, early) if full or early else None
    if backward:
        args = backward.setup_input_hook(args)
    try:
        output, extra = forward(*args, **kwargs)
    except Exception:
        _run_forward_hooks(module, args, kwargs, None, failed=True)
        raise
    output = _run_forward_hooks(module, args, kwargs, output)
    if backward:
        output = backward.setup_output_hook(output)
    for hook in deprecated:  # of `register_backward_hook`, which older Grad-CAM code calls
        if output.grad_fn is not None:
            output.grad_fn.register_hook(shared._WrappedHook(hook, module))
    return output, extra


def _run_pre_hooks(module: nn.Module, args: Any, kwargs: Any) -> tuple[Any, Any]:
    hooks = [*shared._global_forward_pre_hooks.items(), *module._forward_pre_hooks.items()]
    for key, hook in hooks:
        if key in module._forward_pre_hooks_with_kwargs:
            args, kwargs = hook(module, args, kwargs) or (args, kwargs)
        elif (changed := hook(module, args)) is not None:
            args = changed if isinstance(changed, tuple) else (changed,)
    return args, kwargs


def _run_forward_hooks(
    module: nn.Module, args: Any, kwargs: Any, output: Any, failed: bool = False
) -> Any:
    with_kwargs = [*shared._global_forward_hooks_with_kwargs, *module._forward_hooks_with_kwargs]
    always = [*shared._global_forward_hooks_always_called, *module._forward_hooks_always_called]
    for key, hook in [*shared._global_forward_hooks.items(), *module._forward_hooks.items()]:
        if not failed or key in always:
            given = (args, kwargs) if key in with_kwargs else (args,)
            changed = hook(module, *given, output)
            output = output if changed is None else changed
    return output
