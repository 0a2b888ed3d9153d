"""Kinds of part that are added by adding a file: routes, losses and starts."""

import inspect
import pkgutil
from importlib import import_module
from typing import Any


def parts_in(package: str, kind: type) -> list[Any]:
    """One of each class of this kind that the package's modules define, in the order of the files' names."""
    names = sorted(found.name for found in pkgutil.iter_modules(import_module(package).__path__))
    modules = [import_module(f"{package}.{name}") for name in names]
    classes = [own for module in modules for own in vars(module).values() if _defines(module, own, kind)]
    return [own() for own in classes if not inspect.isabstract(own)]


def _defines(module: Any, member: Any, kind: type) -> bool:
    return isinstance(member, type) and issubclass(member, kind) and member.__module__ == module.__name__
