"""Reading a file of ids, such as a list of items that are sold out."""

import os
import re
from collections.abc import Container
from pathlib import Path


def read_ids(path: str | os.PathLike, known: Container[str], role: str = "item") -> list[str]:
    """Returns the ids in a file. `known` tells an id with a space or comma from two ids."""
    ids = []
    for line in Path(path).read_text(encoding="utf-8-sig").splitlines():
        ids += [line] if line in known else re.findall(r'[^\s,;|"]+', line)
    return ids
