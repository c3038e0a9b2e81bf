"""Prints the public names of a module, and the ways to call its functions, one to a line.

usage: python python_names.py MODULE

A new optional parameter only adds lines. Any change that could break a caller removes a line.
"""

import importlib
import inspect
import sys
import typing
from inspect import Parameter

PROTOCOLS = ("__init__", "__enter__", "__exit__", "__len__", "__getitem__", "__reduce__")


def calls(name, function):
    """Yields the shortest call, each longer positional call, and a call with each keyword."""
    signature = inspect.signature(function)
    parameters = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    variadic = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
    required = [it for it in parameters if it.default is it.empty and it.kind not in variadic]
    yield f"{name}{inspect.Signature(required)}"
    for index, last in enumerate(parameters):
        before = parameters[:index] if last.kind < Parameter.KEYWORD_ONLY else []
        chosen = [each for each in parameters if each is last or each in before + required]
        yield f"{name}{inspect.Signature(chosen)}"


def members(name, cls):
    for base in cls.__mro__[1:-1]:
        if base.__module__ != "typing":
            yield f"{name} is a {base.__name__}"
    for field in getattr(cls, "__annotations__", {}):
        if not field.startswith("_"):
            yield f"{name}.{field}"
    for member in vars(cls):
        if member in PROTOCOLS or not member.startswith("_"):
            yield from describe(f"{name}.{member}", getattr(cls, member))


def describe(name, value):
    if inspect.isfunction(value):
        yield from calls(name, value)
        return
    yield name
    if inspect.isclass(value):
        yield from members(name, value)
    elif typing.get_origin(value) is typing.Literal:
        yield from (f"{name} allows {word!r}" for word in typing.get_args(value))


if __name__ == "__main__":
    module = importlib.import_module(sys.argv[1])
    for public in module.__all__:
        print(*describe(f"{module.__name__}.{public}", getattr(module, public)), sep="\n")
