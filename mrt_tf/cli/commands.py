"""Each command: a few lines over the Python interface."""

import csv
import dataclasses
import json
import sys
from pathlib import Path
from typing import Any

import pandas as pd

from mrt_tf.config import LogOptions
from mrt_tf.console import make_console, make_table
from mrt_tf.data.corpus import Corpus
from mrt_tf.data.sequences import Sequences
from mrt_tf.errors import InputError
from mrt_tf.evaluation.tables import print_metrics
from mrt_tf.reading.events import read_events
from mrt_tf.recommender import Recommender, load
from mrt_tf.runs import comparison
from mrt_tf.runs.output import write_csv
from mrt_tf.runs.plan import Plan
from mrt_tf.runs.workflows import Workflow

# Each command takes its own flags (a `CommandOptions`) and the run options that were given.
Given = dict[str, Any]


def inspect(flags: Any, options: Given) -> None:
    reading = LogOptions(**options)
    events = read_events(flags.data, reading)
    record, text = dataclasses.asdict(events.summary), events.summary.describe()
    if reading.catalog:
        corpus = Corpus(Sequences.from_events(events)).with_catalog(reading.catalog, reading)
        record["items_in_catalog"] = corpus.listed_items()
        text += f"\nThe catalogue lists {corpus.listed_items():,} of these items."
    print(json.dumps(record, indent=2) if flags.json else text)


def pretrain(flags: Any, options: Given) -> None:
    _workflow(flags.out, flags).pretrain(Plan.read(flags.data, options))


def finetune(flags: Any, options: Given) -> None:
    _workflow(flags.out, flags).finetune(options, flags.init_from and Path(flags.init_from))


def train(flags: Any, options: Given) -> None:
    _workflow(flags.out, flags).train(Plan.read(flags.data, options))


def update(flags: Any, options: Given) -> None:
    _workflow(flags.model, flags).update(flags.data, options)


def evaluate(flags: Any, options: Given) -> None:
    metrics = load(flags.model).evaluate()
    if flags.json:
        print(json.dumps(metrics, indent=2))
    else:
        print_metrics(metrics, make_console())


def recommend(flags: Any, options: Given) -> None:
    model = load(flags.model)
    histories = flags.data or [_noting_unknown(model, "history", flags.history)]
    options |= _filters(model, flags)
    if flags.output:
        model.recommend_to(flags.output, histories, **options)
        make_console(stderr=True).print(f"Wrote {flags.output}.")
    elif flags.data and not flags.json:
        write_csv(model.stream(histories, **options), sys.stdout.buffer)
    else:
        frame = model.recommend(histories, **options)
        _show(frame if flags.json else frame.drop(columns="user"), flags)


def explain(flags: Any, options: Given) -> None:
    model = load(flags.model)
    history = _noting_unknown(model, "history", flags.history)
    frame = model.explain(history, **options, **_filters(model, flags))
    if not flags.json:
        weights = zip(frame.pop("because"), frame.pop("attention"), strict=True)
        frame["attended to"] = [
            [f"{item} ({weight:.0%})" for item, weight in zip(*pair, strict=True)]
            for pair in weights
        ]
    _show(frame, flags)


def similar(flags: Any, options: Given) -> None:
    _show(load(flags.model).similar(flags.item, flags.k), flags)


def compare(flags: Any, options: Given) -> int:
    table = comparison.compare(
        flags.data, flags.out, flags.architectures, flags.overwrite, **options
    )
    failed = table["error"] != ""
    if not flags.json:
        table = table[~failed].drop(columns="error")
        for name in table.filter(like="_margin"):
            metric = name.removesuffix("_margin")
            table[metric] = table[metric].map("{:.4f} ± ".format) + table.pop(name).map(
                "{:.4f}".format
            )
        table["seconds"] = table["seconds"].round().astype(int)
        table["p_value"] = ["best", *table["p_value"][1:].map("{:.2g}".format)]
    _show(table, flags)
    return int(failed.any())


def _workflow(folder: str, flags: Any) -> Workflow:
    return Workflow(Path(folder), make_console(), flags.overwrite)


def _show(frame: pd.DataFrame, flags: Any) -> None:
    if flags.json:
        print(frame.to_json(orient="records", indent=2))
    else:
        make_console().print(make_table(frame.columns, frame.itertuples(index=False)))


def _filters(model: Recommender, flags: Any) -> Given:
    return {"k": flags.k} | {
        name: _id_list(model, name, getattr(flags, name)) for name in ("allow", "deny")
    }


def _id_list(model: Recommender, flag: str, ids: tuple[str, ...]) -> tuple[str, ...]:
    """A single value that is no item names a file, so a mistyped path never passes for an id."""
    if len(ids) == 1 and ids[0] not in model.items:
        if not Path(ids[0]).is_file():
            raise InputError(f"--{flag}={ids[0]} is neither an item of the model nor a file.")
        try:
            lines = Path(ids[0]).read_text(encoding="utf-8-sig").splitlines()
        except UnicodeError:
            raise InputError(f"--{flag}={ids[0]} is not UTF-8 text.") from None
        path, ids = ids[0], tuple(row[0] for row in csv.reader(lines) if row)
        if (ids or flag == "allow") and (model.items.get_indexer(ids) < 0).all():
            raise InputError(
                f"--{flag}={path} names no item of the model. Put one id on each line."
            )
    return _noting_unknown(model, flag, ids)


def _noting_unknown(model: Recommender, flag: str, ids: tuple[str, ...]) -> tuple[str, ...]:
    """Also takes "a, b" for "a,b", unless the model has an id with that space."""
    ids = tuple(id if id in model.items else id.strip() for id in ids)
    if unknown := [id for id in ids if id not in model.items]:
        make_console(stderr=True).print(
            f"--{flag} has {len(unknown)} unknown id(s), such as {unknown[0]!r}."
        )
    return ids
