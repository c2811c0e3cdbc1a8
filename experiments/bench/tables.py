"""The benchmarks' figures as Markdown."""

from typing import Any

from experiments.documents import table


def _time_to_accuracy(ours: Any, peer: Any) -> str:
    runs = {
        f"RecTools SASRec, {peer['epochs']} epochs": peer,
        "MrTransformer, `fast.flags`": ours["fast"],
        "MrTransformer, default recipe, 1 + 1 epochs": ours["default"],
    }
    rows = (
        [
            name,
            *(f"{run[split]:.4f}" for split in ("valid", "test")),
            f"{run['seconds']:.1f}",
            f"{peer['seconds'] / run['seconds']:.1f}x",
        ]
        for name, run in runs.items()
    )
    return table(["Model", "Valid", "Test", "Seconds", "Sooner"], rows)


def _steps(rates: Any) -> str:
    recbole = rates["recbole"]
    rows = [["RecBole SASRec (feed-forward width 256)", f"{recbole:,.0f}", "1.0x"]]
    for key, width in (("K=1", 64), ("K=3", 64), ("K=1 wide", 256), ("K=3 wide", 256)):
        name = f"MrTransformer, K = {key[2]}, feed-forward width {width}"
        rows.append([name, f"{rates[key]:,.0f}", f"{rates[key] / recbole:.1f}x"])
    stages = {"pretrain": "Pre-training, distinct pairs", "finetune": "Fine-tuning, examples"}
    ratios = (
        [name, f"{fast:,.0f}", f"{plain:,.0f}", f"{fast / plain:.1f}x"]
        for key, name in stages.items()
        for fast, plain in [(rates[key], rates[f"plain-{key}"])]
    )
    return "\n\n".join(
        [
            table(["Model", "Examples a second", "Ratio"], rows),
            table(["K = 11, a second", "This step", "A plain step", "Ratio"], ratios),
        ]
    )


def _serving(ours: Any, peer: Any) -> str:
    seconds, theirs = ours["python"]["recommend all"], peer["recommend_seconds"]
    rows = [
        [
            "Top 10 for every user",
            f"{seconds:.2f} s; RecTools {theirs:.2f} s ({theirs / seconds:.1f}x)",
        ],
        ["One request to the SavedModel", _latency(ours["latency"])],
        [
            "`evaluate`: valid and test, both ways, with popularity",
            f"{ours['python']['evaluate']:.1f} s",
        ],
    ]
    return table(["Toys", "Time"], rows)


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
    share = figures["rate"] / figures["toys_rate"]
    rows = [
        ["`mrt train`, default flags", _cost(figures)],
        [
            "Examples a second, validation included",
            f"{figures['rate']:,.0f} ({share:.0%} of Toys')",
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


def _memory(peaks: Any) -> str:
    return table(list(peaks), [[f"{peak:.1f} GB" for peak in peaks.values()]])


_SECTIONS: dict[str, tuple[Any, ...]] = {
    "time-to-accuracy": (_time_to_accuracy, "time_to_accuracy", "rectools"),
    "serving": (_serving, "time_to_accuracy", "rectools"),
    "steps": (_steps, "steps"),
    "reading": (_reading, "reading"),
    "million": (_million, "million"),
    "scaling": (_scaling, "scaling"),
    "memory": (_memory, "memory"),
}


def sections(results: dict[str, Any]) -> dict[str, str]:
    return {
        name: render(*(results[task] for task in tasks))
        for name, (render, *tasks) in _SECTIONS.items()
        if set(tasks) <= set(results)
    }
