"""A constructor's whole signature, with the arguments that its `**kwargs` pass up to a base class.

So a subclass states, and documents, only the arguments that it adds or changes.
"""

import inspect
import re
from collections import ChainMap
from collections.abc import Callable, Iterable
from functools import wraps
from inspect import Parameter
from typing import Any, TypeVar

Class = TypeVar("Class", bound=type)
Function = TypeVar("Function", bound=Callable[..., Any])

_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
_PARAM = re.compile(r"^:param (\w+):.*(?:\n +\S.*)*", re.MULTILINE)


def parameters_of(cls: type) -> dict[str, Parameter]:
    constructors = (vars(base).get("__init__") and base.__init__ for base in cls.__mro__[:-1])  # type: ignore[misc]
    return _merged([inspect.unwrap(each) for each in constructors if each])


def spell_out(cls: Class) -> Class:
    """Make `help`, an editor's prompt and the manual show and explain every argument of `cls`."""
    kind: Any = cls
    parameters = parameters_of(cls)

    def inherited(self: Any, *args: Any, **kwargs: Any) -> None:
        super(kind, self).__init__(*args, **kwargs)

    constructor = kind.__init__ if "__init__" in vars(cls) else inherited

    @wraps(constructor, assigned=("__doc__",))
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        constructor(self, *args, **kwargs)

    this = Parameter("self", Parameter.POSITIONAL_OR_KEYWORD)
    vars(__init__)["__signature__"] = inspect.Signature([this, *parameters.values()])
    explained = ChainMap(*map(explanations, cls.__mro__))
    summary = _PARAM.sub("", inspect.cleandoc(cls.__doc__ or "")).rstrip()
    lines = [explained[name] for name in parameters if name in explained]
    kind.__init__, kind.__doc__ = __init__, "\n".join([summary, "", *lines])
    return cls


def borrow(source: Callable[..., Any], names: Iterable[str]) -> Callable[[Function], Function]:
    """For a function whose `**kwargs` are these keywords of `source`: show and explain them."""

    def spell_out_function(function: Any) -> Any:
        own, theirs = inspect.signature(function), inspect.signature(source).parameters
        *named, _ = own.parameters.values()
        function.__signature__ = own.replace(parameters=[*named, *map(theirs.__getitem__, names)])
        lines = [line for name, line in explanations(source).items() if name in names]
        function.__doc__ = "\n".join([inspect.getdoc(function) or "", *lines])
        return function

    return spell_out_function


def explanations(documented: Any) -> dict[str, str]:
    """The `:param` entries of its own docstring, by name."""
    return {
        match[1]: match[0] for match in _PARAM.finditer(inspect.cleandoc(documented.__doc__ or ""))
    }


def _merged(constructors: list[Any]) -> dict[str, Parameter]:
    if not constructors:
        return {}
    _, *own = inspect.signature(constructors[0]).parameters.values()
    kinds = {parameter.kind for parameter in own}
    named = {parameter.name: parameter for parameter in own if parameter.kind not in _VARIADIC}
    passed_on = _merged(constructors[1:]) if Parameter.VAR_KEYWORD in kinds else {}
    merged = {name: each for name, each in named.items() if each.kind != each.KEYWORD_ONLY}
    for name, parameter in passed_on.items():
        kind = parameter.kind if Parameter.VAR_POSITIONAL in kinds else Parameter.KEYWORD_ONLY
        merged.setdefault(name, named.get(name, parameter).replace(kind=kind))
    return merged | {name: each for name, each in named.items() if name not in merged}
