"""A hash of a user's code, with the constants, functions and classes that it uses.

It reads the compiled code that is running, so it needs no source file. Comments, docstrings and
file names play no part in it.
"""

import dis
import hashlib
import importlib
import importlib.util
import os
import sys
import sysconfig
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import Enum
from functools import cached_property, lru_cache, partial
from numbers import Number
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

_PLAIN = (type(None), str, bytes, Number, range, slice, PurePath, np.dtype, np.generic)
_NOT_RULES = {"picture", "diagram", "render", "usage", "metadata", "_abc_impl"}
_MUTATORS = {"add", "append", "appendleft", "clear", "extend", "insert", "setdefault", "update"}
_VARIABLE_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF")
_MAX_DEPTH = 60  # of references, which keeps within Python's limit on recursion
_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep


def fingerprint(value: object, package: str = "") -> str:
    """A hash of `value` that is the same in every process. A library's code counts by its name.

    Args:
        value: A class, a function or data.
        package: An installed package whose code counts as the user's own does.
    """
    return _Reader(package).hash_of(value)


def own_modules(value: object) -> list[ModuleType]:
    """The user's modules that `value` draws on."""
    reader = _Reader("")
    reader.hash_of(value)
    return [sys.modules[name] for name in sorted(reader.modules) if name in sys.modules]


def is_library(module: str) -> bool:
    """Whether the module of that name is part of Python, of arena or of an installed package."""
    top = module.partition(".")[0]
    if top == "__main__":
        return False
    if top == "arena" or top in sys.builtin_module_names:
        return True
    file = getattr(sys.modules.get(module) or sys.modules.get(top), "__file__", None)
    return _is_installed(file) if file else top in sys.stdlib_module_names


def _is_installed(file: str) -> bool:
    in_packages = not {"site-packages", "dist-packages"}.isdisjoint(PurePath(file).parts)
    return in_packages or file.startswith(_STANDARD_LIBRARY)


class _Code(NamedTuple):
    """What a function's code, and any code within it, does and refers to.

    Attributes:
        text: Its instructions.
        variables: The global variables that it reads.
        attributes: All the names that it uses, which may be attributes of a module.
        imports: The modules that it imports, with a dot for each relative level.
        written: The variables that it writes to, and the attributes, each after a dot.
    """

    text: str
    variables: set[str]
    attributes: set[str]
    imports: set[str]
    written: set[str]


def _read_code(code: CodeType) -> _Code:
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    found = _Code("", set(), set(code.co_names), set(), _written(steps))
    lines = [str(code.co_varnames[: code.co_argcount])]
    for place, step in enumerate(steps):
        argument = step.argval
        if isinstance(argument, CodeType):
            inner = _read_code(argument)
            argument = inner.text
            for ours, theirs in zip(found[1:], inner[1:], strict=True):
                ours.update(theirs)
        elif isinstance(argument, frozenset):
            argument = sorted(map(repr, argument))
        elif step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            found.variables.add(argument)
        elif step.opname == "IMPORT_NAME":
            found.imports.add("." * steps[place - 2].argval + argument)
        lines.append(f"{step.opname} {argument!r}")
    return found._replace(text="\n".join(lines))


def _written(steps: list[dis.Instruction]) -> set[str]:
    """The names that the code assigns to or adds to, such as those of counters and caches."""
    written = {step.argval for step in steps if step.opname == "STORE_GLOBAL"}
    # In `a.b[key] = value`, the store starts at the same column as `a` and `a.b` do.
    targets: dict[object, str] = {}
    for step in steps:
        target = targets.get(_start(step), "")
        if target and (step.opname == "STORE_SUBSCR" or _is_mutator(step)):
            written.add(target)
        elif step.opname == "STORE_ATTR" and target not in ("", "self"):
            written.add(f".{step.argval}")
        elif step.opname in _VARIABLE_LOADS:
            targets[_start(step)] = step.argval
        elif step.opname.startswith("LOAD_FAST"):
            is_class = step.argval == "cls"
            targets[_start(step)] = "cls" if is_class else "self"
        elif step.opname == "LOAD_ATTR":
            targets[_start(step)] = f".{step.argval}"
    return written


def _is_mutator(step: dis.Instruction) -> bool:
    return step.opname in ("LOAD_ATTR", "LOAD_METHOD") and step.argval in _MUTATORS


def _start(step: dis.Instruction) -> object:
    return step.positions and (step.positions.lineno, step.positions.col_offset)


_code_of = lru_cache(maxsize=4096)(_read_code)


class _Reader:
    """Hashes a value and all that it refers to. `modules` gathers the user's modules on the way."""

    def __init__(self, package: str) -> None:
        self.modules: set[str] = set()
        self._package = package
        self._depth = 0
        self._written: set[str] = set()
        self._hashes: dict[int, tuple[object, str]] = {}

    def hash_of(self, value: object) -> str:
        """What the code itself writes to is left out, so the first reading only finds that."""
        self._hash(value)
        self._hashes.clear()
        return self._hash(value)

    def _hash(self, value: object) -> str:
        if isinstance(value, _PLAIN) and not isinstance(value, Enum):
            return repr(value)
        if self._depth == _MAX_DEPTH or value is os.environ:
            return type(value).__name__
        if id(value) not in self._hashes:
            self._hashes[id(value)] = (value, "itself")
            self._depth += 1
            text = "\n".join(self._parts(value))
            self._depth -= 1
            self._hashes[id(value)] = (value, hashlib.sha256(text.encode()).hexdigest())
        return self._hashes[id(value)][1]

    def _is_own(self, module: str | None) -> bool:
        name = module or "__main__"
        if name.partition(".")[0] != self._package and is_library(name):
            return False
        self.modules.add(name)
        return True

    def _parts(self, value: Any) -> Iterator[str]:
        if isinstance(value, type):
            yield from self._class_parts(value)
        elif isinstance(value, FunctionType):
            yield from self._function_parts(value)
        elif isinstance(value, ModuleType):
            yield value.__name__
        else:
            yield self._hash(type(value))
            yield from self._data_parts(value)

    def _data_parts(self, value: Any) -> Iterator[str]:
        if isinstance(value, Enum):
            yield from (value.name, self._hash(value.value))
        elif isinstance(value, defaultdict) and value.default_factory:
            yield self._hash(value.default_factory)
            default = self._hash(value.default_factory())  # which a mere lookup adds
            yield self._hash({key: one for key, one in value.items() if self._hash(one) != default})
        elif isinstance(value, Mapping):
            yield from sorted(f"{self._hash(key)} {self._hash(value[key])}" for key in list(value))
        elif isinstance(value, set | frozenset):
            yield from sorted(map(self._hash, value))
        elif isinstance(value, list | tuple | deque):
            yield from map(self._hash, value)
        elif isinstance(value, np.ndarray):
            yield f"{value.dtype} {value.shape}"
            if value.dtype.hasobject:
                yield self._hash(value.tolist())
            else:
                yield hashlib.sha256(value.tobytes()).hexdigest()
        else:
            yield from map(self._hash, self._contents(value))

    def _contents(self, value: Any) -> list[object]:
        """What a wrapper or an instance holds. Most of a library's objects count by type alone."""
        if isinstance(value, property):
            return [value.fget]
        if isinstance(value, cached_property):
            return [value.func]
        if isinstance(value, partial):
            return [value.func, value.args, value.keywords]
        if isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, staticmethod | classmethod):
            return [value.__func__]
        attributes = getattr(value, "__dict__", {})
        for wrapped in ("__wrapped__", "pyfunc"):  # as by lru_cache, numba and np.vectorize
            if wrapped in attributes:
                return [attributes[wrapped]]
        kind = type(value)
        is_record = isinstance(value, SimpleNamespace) or kind.__module__ == "argparse"
        if is_record or self._is_own(kind.__module__):
            slots = [getattr(value, name, None) for name in getattr(kind, "__slots__", ())]
            return [attributes, slots]
        if hasattr(kind, "__array__"):
            with suppress(TypeError, ValueError, RuntimeError):
                return [np.asarray(value)]
        return [getattr(value, "__name__", None)] if callable(value) else []

    def _class_parts(self, kind: type) -> Iterator[str]:
        if not self._is_own(kind.__module__):
            yield kind.__qualname__
            return
        yield from map(self._hash, kind.__bases__)
        for name, value in sorted(vars(kind).items()):
            is_bookkeeping = name.startswith("__") and not isinstance(value, FunctionType)
            is_state = f".{name}" in self._written and not callable(value)
            if not (is_bookkeeping or is_state or name in _NOT_RULES):
                yield f"{name} {self._hash(value)}"

    def _function_parts(self, function: FunctionType) -> Iterator[str]:
        if not self._is_own(function.__globals__.get("__name__")):
            yield function.__qualname__
            yield self._hash(getattr(function, "__wrapped__", None))
            return
        code = _code_of(function.__code__)
        self._written |= code.written
        yield code.text
        yield self._hash([function.__defaults__, function.__kwdefaults__])
        for name, value in sorted(vars(function).items()):
            if f".{name}" not in self._written:
                yield f"{name} {self._hash(value)}"
        scope = function.__globals__

        used = {name: scope[name] for name in code.variables if name in scope}
        cells = function.__closure__ or ()
        for name, cell in zip(function.__code__.co_freevars, cells, strict=True):
            with suppress(ValueError):  # it has no value yet
                used[name] = cell.cell_contents
        for name in code.imports:
            used[f"import {name}"] = self._imported(name, scope.get("__package__"))
        yield from self._variable_parts(used, code.attributes, ())

    def _variable_parts(
        self, used: Mapping[str, object], attributes: set[str], within: tuple[ModuleType, ...]
    ) -> Iterator[str]:
        """Of a user's module, only those `attributes` count that the code names."""
        for name, value in sorted(used.items()):
            if not isinstance(value, ModuleType):
                is_state = name in self._written and not callable(value)
                if not (is_state or name.startswith("__")):
                    yield f"{name} {self._hash(value)}"
            elif value not in within and self._is_own(value.__name__):
                named = {key: one for key, one in vars(value).items() if key in attributes}
                yield from self._variable_parts(named, attributes, (*within, value))

    def _imported(self, name: str, package: str | None) -> ModuleType | None:
        """The module that a function imports when it runs, unless that is a library."""
        with suppress(ImportError, ValueError):
            full_name = importlib.util.resolve_name(name, package)
            top = full_name.partition(".")[0]
            found = importlib.util.find_spec(top)
            is_own = found and found.has_location and not _is_installed(str(found.origin))
            if top != "arena" and (is_own or top == self._package):
                return importlib.import_module(full_name)
        return None
