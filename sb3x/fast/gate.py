"""The gate to every fast path. It passes only what it knows to be stock.

A fast path gives what the stock code would. So it may run only where nothing is overridden, hooked,
frozen or swapped, and a `Gate` must be asked again whenever a user's code may have run.
"""

import inspect
import operator
from collections.abc import Callable
from functools import partial, partialmethod
from itertools import chain
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

import torch as th
from torch import nn
from torch.nn.modules import module as torch_module

_STOCK_PACKAGES = ("torch", "gymnasium", "stable_baselines3", "sb3_contrib", "sb3x")
# No fast path stands in for these.
_SAVING = ("state_dict", "load_state_dict", "_running_state", "_excluded_save_params")
_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
_hooks_of = operator.attrgetter(*_HOOKS)
_GLOBAL_HOOKS = [getattr(torch_module, f"_global{name}") for name in _HOOKS]
_marks_of = operator.attrgetter("requires_grad", "_backward_hooks", "_post_accumulate_grad_hooks")

_Methods = tuple[frozenset[str], frozenset[str]]
_known_classes: dict[type, _Methods] = {}


def is_stock(thing: Any) -> bool:
    """Whether neither `thing` nor its class puts a user's code in place of a stock method."""
    return not overridden(thing)


def overridden(thing: Any) -> frozenset[str]:
    """The stock methods that a user's code stands in for. A constructor does not count."""
    methods, by_class = _methods_of(type(thing))
    if methods.isdisjoint(own := vars(thing)):
        return by_class
    return by_class | {
        name
        for name in methods.intersection(own)
        if isinstance(own[name], MethodType) or not _is_stock_code(own[name])
    }


def is_plain(module: nn.Module, kind: type) -> bool:
    """Whether `module` is exactly a `kind`, with nothing that a shortcut past it would skip."""
    if type(module) is not kind or has_hooks(module):
        return False
    methods, by_class = _methods_of(kind)
    return not by_class and methods.isdisjoint(vars(module))


def has_hooks(module: nn.Module) -> bool:
    return any(_hooks_of(module)) or any(_GLOBAL_HOOKS)


def is_watched(net: nn.Module) -> bool:
    """Whether any of its layers or weights has a hook."""
    has_gradient_hooks = any(any(_marks_of(weights)[1:]) for weights in net.parameters())
    return has_gradient_hooks or any(map(has_hooks, net.modules()))


def call_as(module: nn.Module, forward: Callable[..., Any], *args: Any) -> Any:
    """`forward(*args)` in place of the module's own, with the module's hooks around it."""
    if not has_hooks(module):
        return forward(*args)
    vars(module)["forward"] = forward
    try:
        return module(*args)
    finally:
        del vars(module)["forward"]


class Gate:
    """Watches a model and its policy. A look takes microseconds while nothing has changed."""

    def __init__(self) -> None:
        self.is_open = False
        self.reset()

    def reset(self) -> None:
        """Make the next look a full one. Only that sees a method put on a class."""
        self._outline: list[Any] = []

    def has_changed(self, model: Any) -> bool:
        """True at the first look, and after any change but to numbers. It sets `is_open`."""
        if self._outline and self._is_as_before(model):
            return False
        _known_classes.clear()
        policy = model.policy
        self._modules, self._weights = list(policy.modules()), list(policy.parameters())
        self._owners = [model, *self._modules]
        self._owners += [m.action_dist for m in self._modules if hasattr(m, "action_dist")]
        self._hooks = [*chain.from_iterable(map(_hooks_of, self._modules)), *_GLOBAL_HOOKS]
        tables = (table for each in self._modules for table in (each._modules, each._parameters))
        self._members = [table.values() for table in tables if table]
        self._nets = [name for name, each in vars(model).items() if isinstance(each, nn.Module)]
        self._own = [vars(owner) for owner in self._owners[1:]]
        self._model_methods = _methods_of(type(model))[0]
        self._outline, self._measures = self._objects(model), self._numbers(model)
        # A team's target nets are frozen from the start.
        is_thawed = all(w.requires_grad or "_target." in n for n, w in policy.named_parameters())
        self.is_open = all(map(is_stock, self._owners)) and is_thawed and not is_watched(policy)
        return True

    def _is_as_before(self, model: Any) -> bool:
        if self._numbers(model) != self._measures:
            return False
        objects = self._objects(model)
        return len(objects) == len(self._outline) and all(map(operator.is_, objects, self._outline))

    def _objects(self, model: Any) -> list[Any]:
        policy = model.policy
        members = chain.from_iterable(self._members)
        kinds = type(model), type(policy), vars(policy).get("action_dist")
        return [*map(vars(model).get, self._nets), *kinds, *members]

    def _numbers(self, model: Any) -> tuple[Any, ...]:
        return (
            sum(map(len, self._hooks)),
            sum(map(len, self._own)),
            list(map(vars(model).get, self._model_methods.intersection(vars(model)))),
            list(map(th.Tensor.data_ptr, self._weights)),
            list(map(bool, chain.from_iterable(map(_marks_of, self._weights)))),
        )


def _is_stock_code(function: Any) -> bool:
    """Whether torch, gymnasium, SB3, sb3-contrib or sb3x wrote it, and all that it wraps."""
    if isinstance(function, partial | partialmethod):
        return _is_stock_code(function.func)
    if isinstance(function, property):
        return _is_stock_code(function.fget)
    function = getattr(function, "__func__", function)
    home: str | None
    if not inspect.isfunction(function):
        home = function.__module__ if isinstance(function, type) else type(function).__module__
        return isinstance(function, BuiltinFunctionType) or is_stock_module(home)
    # Not its `__module__`, which `functools.wraps` takes from the function that it replaces.
    home, wrapped = function.__globals__.get("__name__"), getattr(function, "__wrapped__", None)
    return is_stock_module(home) and (wrapped is None or _is_stock_code(wrapped))


def is_stock_module(name: str | None) -> bool:
    return str(name).partition(".")[0] in _STOCK_PACKAGES


def _methods_of(kind: type) -> _Methods:
    """The methods of its stock bases, and those of them that it takes from elsewhere."""
    if kind in _known_classes:
        return _known_classes[kind]
    methods = frozenset(
        name
        for base in kind.__mro__
        if is_stock_module(base.__module__)
        for name, member in vars(base).items()
        if isinstance(member, FunctionType | classmethod | staticmethod)
        if name == "__call__" or not (name.startswith("__") or name in _SAVING)
    )
    owners = {name: base for base in kind.__mro__[::-1] for name in vars(base).keys() & methods}
    foreign = frozenset(
        name
        for name, base in owners.items()
        if not (is_stock_module(base.__module__) and _is_stock_code(vars(base)[name]))
    )
    return _known_classes.setdefault(kind, (methods, foreign))
