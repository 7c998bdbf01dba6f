"""Stepping into one method of one object, for frameworks that offer no callback there."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import MethodType
from typing import Any


@contextmanager
def intercepted(target: Any, name: str, around: Callable[..., Any]) -> Iterator[None]:
    """Within the block, ``target.name(...)`` calls ``around(original, ...)``."""
    own = vars(target).get(name)
    original = getattr(target, name)

    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        # Copying rebinds a method to the copy, which must act for itself and go unrecorded.
        if self is not target:
            return getattr(type(self), name)(self, *args, **kwargs)
        return around(original, *args, **kwargs)

    method.__name__ = name
    vars(target)[name] = MethodType(method, target)
    try:
        yield
    finally:
        if own is None:
            del vars(target)[name]
        else:
            vars(target)[name] = own
