"""Are preferences, shelves and explanations true? python -m experiments.explanations RUN

A run on the demo is checked against its planted interests. For a run on another log, add
`--catalog=FILE --name=NAME`: its preferences and shelves are checked against top-level categories.
"""

import argparse
import itertools
import json
from collections.abc import Iterator

import numpy as np
import pandas as pd

import mrt_tf
from experiments.documents import RESULTS, fill, table
from mrt_tf.config import LogOptions
from mrt_tf.data import demo
from mrt_tf.reading.catalog import read_catalog
from mrt_tf.runs.atomic import write_json

GROUPED_USERS, SHELVED_USERS, EXPLAINED_USERS = 1000, 200, 50
SHELF_LENGTH = 10
ROWS = {
    "preferences_together": ("Two items of one preference share a category", "{:.1%}"),
    "preferences_apart": ("Two items of different preferences do", "{:.1%}"),
    "preferences_ratio": ("The ratio of the two", "{:.2f}"),
    "shelves_together": ("Two items behind one shelf share a category", "{:.1%}"),
    "shelves_apart": ("Two items behind different shelves do", "{:.1%}"),
    "shelf_purity": ("A shelf's item is in the commonest category behind it", "{:.1%}"),
    "shelves_per_user": ("Shelves for a user", "{:.2f}"),
    "planted_interests_with_a_shelf": ("A planted interest of the history has a shelf", "{:.1%}"),
    "one_interest_1_shelves": ("A history of one interest gets one shelf", "{:.1%}"),
}

Histories = dict[str, list[str]]
Figures = dict[str, float]


def sample_histories(model: mrt_tf.Recommender) -> Histories:
    sequences = model.run.corpus.sequences
    users = np.random.default_rng(0).permutation(sequences.num_users)[:GROUPED_USERS]
    histories = np.split(sequences.items, sequences.offsets[1:-1])
    return {sequences.user_ids[u]: sequences.item_ids[histories[u] - 1].tolist() for u in users}


def first(histories: Histories, count: int) -> Iterator[tuple[str, list[str]]]:
    return itertools.islice(histories.items(), count)


def grouping(model: mrt_tf.Recommender, histories: Histories, category: pd.Series) -> Figures:
    """How often two items of a history share a category, when they are together and when apart."""
    shelver, pairs = model._predictor.shelver, []
    categories = dict(enumerate(category.reindex(model.items).fillna(""), 1))
    for history in histories.values():
        numbers = model.items.get_indexer(history).astype(np.int32) + 1
        interests = shelver.interests(numbers)
        groupings = {
            "preferences": zip(*shelver.preferences(numbers), strict=True),
            "shelves": ((item, n) for n, items in enumerate(interests) for item in items),
        }
        for name, owned in groupings.items():
            labelled = [(categories[item], owner) for item, owner in owned if categories[item]]
            for (one, its_owner), (other, owner) in itertools.combinations(labelled, 2):
                pairs.append(
                    (f"{name}_{'together' if owner == its_owner else 'apart'}", one == other)
                )
    shares = pd.DataFrame(pairs, columns=["kind", "same"]).groupby("kind").same.mean().to_dict()
    return shares | {
        f"{n}_ratio": shares[f"{n}_together"] / shares[f"{n}_apart"] for n in groupings
    }


def shelves(model: mrt_tf.Recommender, histories: Histories, category: pd.Series) -> Figures:
    """A shelf names the commonest category among the items behind it."""
    purities, counts = [], []
    for user, _ in first(histories, SHELVED_USERS):
        frame = model.shelves(user=user, k=SHELF_LENGTH)
        counts.append(frame["shelf"].nunique())
        for _, rows in frame.groupby("shelf"):
            named = category.reindex(rows["because"].iloc[0]).dropna().mode()
            purities += category.reindex(rows["item"]).isin(named[:1]).tolist()
    return {"shelf_purity": float(np.mean(purities)), "shelves_per_user": float(np.mean(counts))}


def planted(model: mrt_tf.Recommender, histories: Histories, category: pd.Series) -> Figures:
    """Every shopper has several interests, so a history with one is cut from each shopper's."""
    shelver, interests, alone, found = model._predictor.shelver, demo.interests(), [], []
    for user, history in first(histories, SHELVED_USERS):
        numbers, categories = model.items.get_indexer(history) + 1, category[history]
        main = categories[categories.isin(interests[user])].drop_duplicates(keep="last")
        alone.append(len(shelver.interests(numbers[categories == categories.mode()[0]])))
        named = {category[model.items[own - 1]].mode()[0] for own in shelver.interests(numbers)}
        found += main.isin(named).tolist()
    shares = {f"one_interest_{n}_shelves": float(np.mean(np.equal(alone, n))) for n in (1, 2, 3)}
    return shares | {"planted_interests_with_a_shelf": float(np.mean(found))}


def explanations(model: mrt_tf.Recommender, histories: Histories, category: pd.Series) -> Figures:
    """Asks `recommend` again without each item, and sees which removal costs most."""
    rows = []
    for _, history in first(histories, EXPLAINED_USERS):
        without = {item: [other for other in history if other != item] for item in history}
        again = model.recommend(without, k=len(model.items))
        scores, ranks = (
            again.pivot(index="user", columns="item", values=v) for v in ("score", "rank")
        )
        for row in model.explain(history).itertuples():
            named = {"cause": row.cause, "attended": row.because[0], "newest": history[-1]}
            score, rank = scores[row.item], ranks[row.item]
            for name, item in named.items():
                rows += [
                    (f"{name}_lowers_the_score_most", score.get(item, np.inf) < score.min() + 1e-3),
                    (f"{name}_lowers_the_rank_most", rank.get(item) == rank.max() > row.rank),
                    (f"{name}_in_the_same_category", category.get(item) == category[row.item]),
                ]
            rows.append(("no_cause", row.cause is None))
    return pd.DataFrame(rows, columns=["figure", "true"]).groupby("figure").true.mean().to_dict()


def top_categories(catalog: str) -> pd.Series:
    """Each item's first category, apart from any that nearly every item has."""
    labels = read_catalog(catalog, LogOptions())["categories"].explode().dropna()
    labels = labels.str.split(" > ").explode()
    is_root = labels.map(labels.value_counts()) > 0.9 * labels.index.nunique()
    return labels[~is_root].groupby(level=0).first()


def write_tables() -> None:
    files = sorted(RESULTS.glob("explanations-*.json"))
    logs = {path.stem.partition("-")[2]: json.loads(path.read_text()) for path in files}
    rows = [
        [label, *(form.format(each[key]) if key in each else "" for each in logs.values())]
        for key, (label, form) in ROWS.items()
    ]
    tests = ("lowers_the_score_most", "lowers_the_rank_most", "in_the_same_category")
    named = {"cause": "`cause`", "attended": "The first of `because`", "newest": "The newest"}
    causes = [[named[n], *(f"{logs['demo'][f'{n}_{test}']:.0%}" for test in tests)] for n in named]
    header = ["History item", *(test.replace("_", " ").capitalize() for test in tests)]
    fill("shelves.md", {"shelves": table(["", *logs], rows), "causes": table(header, causes)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--catalog")
    parser.add_argument("--name", default="demo")
    flags = parser.parse_args()
    if (flags.name == "demo") != (flags.catalog is None):
        parser.error("--catalog and --name go together.")
    model, measures = mrt_tf.load(flags.run), [grouping, shelves]
    if flags.catalog:
        category = top_categories(flags.catalog)
    else:
        category = demo.catalog().set_index("item").category
        measures += [planted, explanations]
    histories = sample_histories(model)
    figures: Figures = {}
    for measure in measures:
        figures |= measure(model, histories, category)
    write_json(RESULTS / f"explanations-{flags.name}.json", figures)
    write_tables()
    print(pd.Series(figures).to_string())


if __name__ == "__main__":
    main()
