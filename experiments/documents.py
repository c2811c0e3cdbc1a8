"""Writing generated tables into the docs."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from mrt_tf.runs.atomic import write_text

ROOT = Path(__file__).parent.parent
RESULTS = ROOT / "experiments" / "results"
FLAGS = ROOT / "experiments" / "flags"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def fill(page: str, sections: dict[str, str]) -> None:
    """Replaces what stands between `<!-- NAME -->` and `<!-- end -->` in a page of the docs."""
    path = ROOT / "docs" / page

    def section(match: re.Match) -> str:
        name = match[1]
        return f"<!-- {name} -->\n{sections[name]}\n<!-- end -->" if name in sections else match[0]

    text = path.read_text(encoding="utf-8")
    write_text(path, re.sub(r"<!-- (\S+) -->\n.*?<!-- end -->", section, text, flags=re.DOTALL))
