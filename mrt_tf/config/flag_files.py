"""Options, written as a file for `--flagfile`."""

import csv
import dataclasses
import io
from collections.abc import Iterator, Mapping
from typing import Any

from mrt_tf.config import Config
from mrt_tf.errors import InputError

_REPEATED = {field.name for field in dataclasses.fields(Config) if field.metadata.get("repeated")}


def flag_file(options: Mapping[str, Any]) -> str:
    flags = [flag for name, value in options.items() for flag in _flags(name, value)]
    for flag in flags:
        if flag.splitlines() != [flag.strip()]:
            raise InputError(f"A flag file cannot hold the line break or last space of {flag!r}.")
    return "".join(f"{flag}\n" for flag in flags)


def _flags(name: str, value: Any) -> Iterator[str]:
    if name in _REPEATED:
        yield from (f"--{name}={each.strip()}" for each in value)
    elif isinstance(value, bool):
        yield f"--{name}" if value else f"--no{name}"
    elif isinstance(value, tuple):
        csv.writer(text := io.StringIO(), lineterminator="").writerow(value)
        yield f"--{name}={text.getvalue()}"
    elif value is not None:
        yield f"--{name}={value}"
