"""Each command: a few lines over the Python interface."""

import dataclasses
import json
import signal
import sys
from pathlib import Path
from typing import Any

import pandas as pd

from mrt_tf.cli.id_lists import resolve_ids
from mrt_tf.config import LogOptions
from mrt_tf.console import make_console, make_table, printable
from mrt_tf.data.corpus import Corpus
from mrt_tf.errors import InputError
from mrt_tf.evaluation.tables import print_metrics, print_scorecard
from mrt_tf.reading.events import read_events
from mrt_tf.recommender import Recommender, load
from mrt_tf.runs import comparison
from mrt_tf.runs.forgetting import Forgetter
from mrt_tf.runs.output import write_csv
from mrt_tf.runs.plan import Plan
from mrt_tf.runs.run import Run
from mrt_tf.runs.updates import Updater
from mrt_tf.runs.workflows import Workflow

# Each command takes its own flags (a `CommandOptions`) and the run options that were given.
Given = dict[str, Any]


def inspect(flags: Any, options: Given) -> None:
    reading = LogOptions(**options)
    events = read_events(flags.data, reading)
    record, text = dataclasses.asdict(events.summary), events.summary.describe()
    if reading.catalog:
        corpus = Corpus.from_events(events).with_catalog(reading.catalog, reading)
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
    updater = Updater(Path(flags.model), make_console(), flags.overwrite, force=flags.force)
    if not flags.undo:
        updater.update(flags.data, options)
    elif flags.data or options:
        raise InputError("--undo takes no log. Undo first, then update.")
    else:
        updater.undo()


def forget(flags: Any, options: Given) -> None:
    run = Run(Path(flags.model))
    # A forgetting that was killed may have left no events, and one that ended knows no such user.
    known = run.user_ids() if run.is_finished() else pd.Index([], dtype=str)
    users = resolve_ids("users", flags.users, known, role="user")
    Forgetter(run.path, make_console()).forget(users)


def evaluate(flags: Any, options: Given) -> None:
    metrics = load(flags.model).evaluate(flags.data, force=flags.force, **options)
    if flags.json:
        print(json.dumps(metrics, indent=2))
    else:
        (print_metrics if flags.data is None else print_scorecard)(metrics, make_console())


def recommend(flags: Any, options: Given) -> None:
    model = load(flags.model)
    histories = flags.data if flags.history is None else [_items(model, flags, "history")]
    options |= _filters(model, flags) | {"user": flags.user}
    if flags.output:
        model.recommend_to(flags.output, histories, **options)
        make_console(stderr=True).print(f"Wrote {flags.output}.")
    elif flags.data and not flags.json:
        write_csv(model.stream(histories, **options), sys.stdout.buffer)
    else:
        frame = model.recommend(histories, **options)
        _show(frame if flags.json or flags.user else frame.drop(columns="user"), flags)


def shelves(flags: Any, options: Given) -> None:
    model = load(flags.model)
    options |= _filters(model, flags) | {"user": flags.user}
    frame = model.shelves(_items(model, flags, "history"), **options)
    if flags.json or frame.empty:
        _show(frame, flags)
        return
    for (_, heading), rows in frame.groupby(["shelf", "heading"]):
        make_console().print(f"\n{printable(heading)}:")
        _show(rows.drop(columns=["shelf", "heading", "because"]), flags)


def explain(flags: Any, options: Given) -> None:
    model = load(flags.model)
    options |= _filters(model, flags) | {"user": flags.user}
    frame = model.explain(_items(model, flags, "history"), **options)
    if not flags.json:
        frame = frame.drop(columns=["preference", "because", "attention", "memory"])
        frame = frame.fillna({"cause": ""})
    _show(frame, flags)


def similar(flags: Any, options: Given) -> None:
    _show(load(flags.model).similar(flags.item, flags.k), flags)


def serve(flags: Any, options: Given) -> None:
    from mrt_tf.runs.server import Server  # aiohttp would slow every other command's start.

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Open requests are answered first.
    Server(flags.model, flags.host, flags.port).serve_forever()


def tune(flags: Any, options: Given) -> None:
    from mrt_tf.runs import tuning  # Optuna would slow every other command's start.

    tuning.tune(flags.data, flags.out, flags.minutes, flags.overwrite, **options)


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
    plain = {name: getattr(flags, name) for name in ("k", "now", "category", "max_per_category")}
    return plain | {name: _items(model, flags, name) for name in ("allow", "deny")}


def _items(model: Recommender, flags: Any, name: str) -> Any:
    entries = getattr(flags, name)
    return entries and resolve_ids(name, entries, model.items, role="item")
