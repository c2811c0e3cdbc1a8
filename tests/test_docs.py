"""The docs' examples run, and their generated tables are current."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

import mrt_tf
from experiments import flag_reference, tuning, updating
from experiments.reproduce import tables
from experiments.reproduce.variants import TABLES, variants
from mrt_tf import architectures, defaults
from mrt_tf.config import TrainingOptions
from tests.helpers import log_of, ring_histories

ROOT = Path(__file__).parent.parent


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def run_examples(page):
    names = {"__name__": "example"}
    for code in re.findall(r"```python\n(.*?)```", text_of(page), re.DOTALL):
        exec(code, names)
    return names


def test_the_python_and_serving_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_examples("docs/python.md")
    assert np.shape(names["scores"]) == (4, 7)
    assert len(pd.read_parquet("top.parquet")) == 1500 * 10
    metrics = names["model"].evaluate()
    assert metrics["test"]["full"]["ndcg@10"] > 5 * metrics["popularity"]["test"]["full"]["ndcg@10"]
    assert run_examples("docs/serving.md")["answer"]["items"].shape == (2, 5)


def test_the_example_model_trains(monkeypatch):
    example = run_examples("docs/models.md")["GatedMean"]
    monkeypatch.setattr(architectures.Architecture, "load", lambda _: example)
    model = mrt_tf.Recommender(architecture="sasrec", verbose=False).fit(log_of(ring_histories()))
    assert model.recommend([["i03", "i04"]], k=1).item[0] == "i05"


def test_generated_tables_are_current():
    pages = "".join(map(text_of, ROOT.glob("docs/*.md")))
    for experiment in (flag_reference, tables, tuning, updating):
        for name, section in experiment.sections().items():
            assert f"<!-- {name} -->\n{section}\n" in pages


def test_the_ablation_leads_from_the_papers_recipe_to_the_tuned_one():
    configs = {name: defaults.check(options) for name, options in variants("toys").items()}
    first = configs["paper-optimiser"]
    assert (first.learning_rate, first.num_preferences) == (1e-4, 11)
    # The paper's recipe may change how the network is optimised, and nothing else.
    changed = {name for name, _ in first.values().items() - configs["paper"].values().items()}
    assert "learning_rate" in changed and changed <= set(TrainingOptions.names())
    default, last_step = (configs[name].values().items() for name in TABLES["recipe"][:2])
    assert last_step - default == {("transition_memory", False), ("refit_on_validation", False)}


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for target in re.findall(r"\]\(([\w/.-]+)[)#]", text_of(page)):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
