"""Hears what an env's `reset` and `step` return, whoever calls them."""

from collections.abc import Callable
from typing import Any


class Listener:
    """Stands in for one method of one object. Unlike a wrapper, no caller can go around it."""

    def __init__(self, method: Callable[..., Any], hear: Callable[[Any], None]) -> None:
        self._method, self.hear = method, hear

    @classmethod
    def install(cls, target: Any, name: str, hear: Callable[[Any], None]) -> None:
        vars(target)[name] = cls(getattr(target, name), hear)

    @classmethod
    def find(cls, target: Any, name: str, kind: type) -> Any:
        """The `kind` of object whose method hears that one already, or None."""
        method = vars(target).get(name)
        while isinstance(method, cls):
            if isinstance(hearer := getattr(method.hear, "__self__", None), kind):
                return hearer
            method = method._method
        return None

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        result = self._method(*args, **kwargs)
        self.hear(result)
        return result
