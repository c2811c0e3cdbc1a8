"""The benchmarks' figures as Markdown."""

import statistics
from typing import Any

from experiments.bench.whole_runs import NO_RANKER, ONE_PREFERENCE, SASREC
from experiments.documents import table


def _training(logs: Any) -> str:
    flags = ONE_PREFERENCE, SASREC, NO_RANKER
    rows = []
    for log, runs in logs.items():
        ours = runs["default"]["seconds"]
        others = (
            f"{run['seconds']:.0f} s ({ours / run['seconds']:.2f}x)" if run else "–"
            for run in map(runs.get, flags)
        )
        rows.append([log, _cost(runs["default"]), *others])
    return table(["Log", "Default", *(f"`{flag}`" for flag in flags)], rows)


def _ml_1m(figures: Any) -> str:
    scores = (f"{figures[split]:.4f}" for split in ("valid", "test"))
    return table(["`mrt train`", "Valid", "Test"], [[_cost(figures), *scores]])


def _time_to_accuracy(ours: Any, peer: Any) -> str:
    curve = peer["curve"]
    best = max(epoch["valid"] for epoch in curve)
    # The peer stops as soon as it is near its best, and each epoch counts as a median one.
    epochs = 1 + next(i for i, epoch in enumerate(curve) if epoch["valid"] >= 0.975 * best)
    seconds = peer["startup_seconds"] + epochs * statistics.median(e["seconds"] for e in curve)
    runs = {
        f"RecTools SASRec, {epochs} epochs": curve[epochs - 1] | {"seconds": seconds},
        "MrTransformer, default network and ranker, one epoch": ours["default"],
        "The same with `--noranker`": ours["no ranker"],
        "`fast.flags`: K = 1, no editing, no ranker": ours["fast"],
    }
    rows = (
        [
            name,
            *(f"{run[split]:.4f}" for split in ("valid", "test")),
            f"{run['seconds']:.1f}",
            f"{seconds / run['seconds']:.1f}x",
        ]
        for name, run in runs.items()
    )
    return table(["Model", "Valid", "Test", "Seconds", "Sooner"], rows)


def _serving(ours: Any, peer: Any) -> str:
    seconds, theirs = ours["python"]["recommend all"], peer["recommend_seconds"]
    memory = ours["http"]["memory_mb"]
    rows = [
        [
            "Top 10 for every user",
            f"{seconds:.2f} s; RecTools {theirs:.2f} s ({theirs / seconds:.1f}x)",
        ],
        ["One request to the SavedModel", _latency(ours["latency"])],
        ["`mrt serve`, one client", _http(ours["http"]["one_client"])],
        ["`mrt serve`, offered 300 requests a second", _http(ours["http"])],
        ["`mrt serve`, 16 clients that never pause", _http(ours["http"]["flat_out"])],
        ["`mrt serve`, during ten reloads", _http(ours["http"]["reloading"])],
        [
            "Its memory after the first and the last reload",
            f"{memory[1]:,.0f} and {memory[-1]:,.0f} MB",
        ],
        [
            "`evaluate`: valid and test, both ways, with popularity",
            f"{ours['python']['evaluate']:.1f} s",
        ],
    ]
    return table(["Toys", "Time"], rows)


def _http(figures: Any) -> str:
    latency = "median {p50_ms:.1f} ms, p99 {p99_ms:.1f} ms".format(**figures)
    return f"{figures['requests_per_second']:.0f} a second, {latency}, {figures['failed']} failed"


def _latency(figures: Any) -> str:
    return f"median {figures['median_ms']:.2f} ms, p99 {figures['p99_ms']:.2f} ms"


def _cost(figures: Any) -> str:
    return f"{figures['seconds']:.1f} s, {figures['peak_gb']:.1f} GB"


def _reading(figures: Any) -> str:
    names = {
        "help": "`mrt --help`",
        "inspect": "`mrt inspect` on Toys",
        "index": "Reading, indexing and splitting 10 million CSV events",
    }
    return table(["Work", "Cost"], ([name, _cost(figures[key])] for key, name in names.items()))


def _million(figures: Any) -> str:
    rows = [
        ["`mrt train`, default flags", _cost(figures)],
        [
            "Examples a second, validation included",
            f"{figures['rate']:,.0f}",
        ],
        ["One request to the SavedModel", _latency(figures["latency"])],
        ["Sampled test NDCG@10", f"{figures['metrics']['ndcg@10']:.3f}"],
    ]
    return table([f"{figures['items']:,} items, 5 million events", "Result"], rows)


def _scaling(logs: Any) -> str:
    first = next(iter(logs.values()))
    rows = [["Events", *(f"{log['events']:,}" for log in logs.values())]]
    for name in (name for name in first if name not in ("events", "python")):
        rows.append([f"`mrt` {name}", *(_cost(log[name]) for log in logs.values())])
    for name in first["python"]:
        rows.append([f"Python {name}", *(f"{log['python'][name]:.3f} s" for log in logs.values())])
    return table(["", *logs], rows)


_SECTIONS: dict[str, tuple[Any, ...]] = {
    "time-to-accuracy": (_time_to_accuracy, "time_to_accuracy", "rectools"),
    "serving": (_serving, "time_to_accuracy", "rectools"),
    "training": (_training, "training"),
    "ml-1m": (_ml_1m, "ml_1m"),
    "reading": (_reading, "reading"),
    "million": (_million, "million"),
    "scaling": (_scaling, "scaling"),
}


def sections(results: dict[str, Any]) -> dict[str, str]:
    return {
        name: render(*(results[task] for task in tasks))
        for name, (render, *tasks) in _SECTIONS.items()
        if set(tasks) <= set(results)
    }
