"""The programs' options as keywords. Their names, defaults and help come from the programs' own declarations."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from inspect import cleandoc
from typing import Any, TypeVar

from . import _native

Function = TypeVar("Function", bound=Callable[..., Any])


def _value(text: str) -> Any:
    if text.startswith("["):
        values = tuple(_value(item) for item in text[1:-1].split(","))
        return values[0] if len(values) == 1 else values
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            pass
    return text or None


def is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | os.PathLike)


def _text(value: Any) -> str:
    if is_list(value):
        return ",".join(map(_text, value))
    return os.fsdecode(value) if isinstance(value, bytes | os.PathLike) else str(value)


@dataclass(frozen=True)
class Option:
    flag: str
    group: str
    help: str
    default: Any
    is_flag: bool

    def words(self, value: Any) -> list[str]:
        """A mapping gives each cohort its own value."""
        if self.is_flag or value is None:
            return [self.flag] if value else []
        if isinstance(value, Mapping):
            return [f"{self.flag}={name}={_text(own)}" for name, own in value.items()]
        return [f"{self.flag}={text}"] if (text := _text(value)) else []


@cache
def options_of(program: str, command: str) -> dict[str, Option]:
    """By keyword. `lambda` is Python's own word, so that option takes its name in the paper."""
    return {
        "lambda2" if flag == "--lambda" else flag[2:].replace("-", "_"): Option(
            flag, group, about, False if is_flag else _value(initial), is_flag
        )
        for flag, group, about, initial, is_flag in _native.options(program, command)
    }


def words_of(program: str, command: str, keywords: Mapping[str, Any]) -> list[str]:
    known = options_of(program, command)
    if unknown := sorted(keywords.keys() - known.keys()):
        raise TypeError(f"{command} has no option {unknown[0]!r}, only {', '.join(known)}")
    return [word for name, value in keywords.items() for word in known[name].words(value)]


def described(text: str | None, options: Mapping[str, Option]) -> str:
    entries = [
        name + ("" if option.default is None else f" : default={option.default!r}") + f"\n    {option.help}"
        for name, option in options.items()
    ]
    return "\n".join([cleandoc(text or ""), "", "Other Parameters", "----------------", *entries])


def takes_options_of(program: str, command: str) -> Callable[[Function], Function]:
    """Lists a command's options in a function's docstring, but for those that its arguments stand for."""

    def describe(function: Function) -> Function:
        own = {"cohort", "annotation", "pathways", "model", "betas", *function.__annotations__}
        options = {name: option for name, option in options_of(program, command).items() if name not in own}
        function.__doc__ = described(function.__doc__, options)
        return function

    return describe
