"""Declaring an option, and checking its value."""

import dataclasses
import difflib
import math
import numbers
import os
import typing
from collections.abc import Mapping
from typing import Any, TypeVar

from mrt_tf.errors import InputError

T = TypeVar("T", bound="Options")


def option(default: Any, help: str, **rules: Any) -> Any:
    """Declares an option. `rules` are `low`, `high` (both inclusive) and `choices`."""
    return dataclasses.field(default=default, metadata={"help": help, **rules})


def value_type(field: dataclasses.Field) -> type:
    """Returns an option's type: `str` for `str | None`, `tuple` for `tuple[str, ...]`."""
    if typing.get_origin(field.type) is tuple:
        return tuple
    return (typing.get_args(field.type) or (field.type,))[0]


def allowed_values(field: dataclasses.Field) -> str:
    """Describes an option's range in words, or returns "" if it has none."""
    rules = field.metadata
    if "choices" in rules:
        return f"one of {', '.join(rules['choices'])}"
    if "high" in rules:
        return f"from {rules['low']} to {rules['high']}"
    return f"at least {rules['low']}" if "low" in rules else ""


def _checked(field: dataclasses.Field, value: Any) -> Any:
    kind, rules = value_type(field), field.metadata
    if value is None and field.default is None:
        return None
    if kind is tuple:
        return tuple(map(str, value.split(",") if isinstance(value, str) else value))
    if kind is str:
        value = os.fspath(value) if isinstance(value, os.PathLike) else str(value)
        value = value.lower() if "choices" in rules else value
        valid = value in rules.get("choices", (value,))
    elif isinstance(value, {bool: bool, int: numbers.Integral, float: numbers.Real}[kind]):
        value = kind(value)
        valid = rules.get("low", 0) <= value <= rules.get("high", math.inf)
    else:
        raise InputError(f"--{field.name} takes a value of type {kind.__name__}; got {value!r}.")
    if not valid:
        raise InputError(f"--{field.name} must be {allowed_values(field)}; got {value!r}.")
    return value


@dataclasses.dataclass(frozen=True)
class Options:
    """A group of options that checks its values when it is made."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, _checked(field, getattr(self, field.name)))

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls)]

    @classmethod
    def parse(cls: type[T], values: Mapping[str, Any]) -> T:
        """Like the constructor, with a helpful error for a misspelt name."""
        for name in values.keys() - cls.names():
            guesses = difflib.get_close_matches(name, cls.names(), n=1)
            hint = f" Did you mean {guesses[0]}?" if guesses else ""
            raise InputError(f"There is no option {name!r} here.{hint}")
        return cls(**values)

    def values(self, group: type["Options"] | None = None) -> dict[str, Any]:
        """Returns the options by name: all of them, or those of one group."""
        return {name: getattr(self, name) for name in (group or self).names()}
