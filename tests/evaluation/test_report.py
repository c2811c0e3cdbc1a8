import dataclasses
import re
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

from mrt_tf.evaluation.charts import comparison_chart
from mrt_tf.evaluation.report import Example, Ranked, Report, render_report, with_updates

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")

AWKWARD = r'<b>"Tom" & $\Jerry$</b>'


class Page(HTMLParser):
    """A page's tags, attributes and visible text."""

    def __init__(self, html):
        super().__init__()
        self.html, self.tags, self.attributes, self.pieces = html, [], [], []
        self.feed(html)
        self.text = " ".join(" ".join(self.pieces).split())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        if self.lasttag != "style":
            self.pieces.append(data)


def contest(model, rule, name="followers", cases=4, margin=0.05):
    figures = {"model": model, "rule": rule, "margin": margin, "lead_margin": margin}
    return figures | {"cases": cases, "rule_name": name}


def metrics_of(headline, split="test_refit", by_date=True, network=0.25, **more):
    return {
        "headline": {"split": split, "groups": {}, "rules": {}, "sources": {}} | headline | more,
        "network": {split: {"full": {"ndcg@10": network}}},
        "protocol": {"split": "from 2024-11-01", "by_date": by_date},
    }


RANKED = Ranked(
    users=np.arange(4),
    cases=np.arange(4),
    ranks={
        "mrtransformer": {"full": np.array([1, 3, 15, np.inf]), "sampled": np.ones(4)},
        "popularity": {"full": np.array([7, 30, 30, np.inf]), "sampled": np.full(4, 2)},
    },
)
REPORT = Report(
    architecture="mrtransformer",
    metrics=metrics_of(
        contest(0.375, 0.3),
        groups={"new_items": contest(0.5, 0, None, cases=1, margin=None)},
        rules={"all-time bestsellers": 0.1, "followers": 0.3},
        sources={"titles": -0.002, "trends": 0.04},
    ),
    data={"Users": "4"},
    notes=["Read as CSV."],
    settings={"hidden_size": 64},
    curves={
        "pretrain": [{"loss": 3.0, "coverage": 1.0}, {"loss": 2.0, "coverage": 0.5}],
        "finetune": [{"loss": 2.0}, {"loss": 1.0, "valid_ndcg@10": 0.3}],
    },
    splits=dict.fromkeys(["valid", "test", "test_refit"], RANKED),
    breakdowns={"By length": {"3–40": contest(0.2, 0.1, cases=1200)}},
    coverage={"mrtransformer": 0.625, "popularity": 0.05},
    examples=[Example(["Tent", "Capo"], ["Tarp"], np.array([[0.8, 0.1], [0.25, 0.6], [0, 0.3]]))],
)
TINY = Report(
    architecture="pop",
    metrics=metrics_of(contest(0, 0, None, cases=1, margin=None), "test", False, network=0),
    data={},
    notes=[],
    settings={},
    curves={"pretrain": []},
    splits={"test": Ranked(np.array([0]), np.array([0]), {"pop": {"full": np.array([np.inf])}})},
    breakdowns={},
    coverage={},
    examples=[Example(["Tent"], [], None), Example([], ["Tarp"], np.zeros((3, 0)))],
)


@pytest.fixture(scope="module")
def page():
    return Page(render_report(REPORT))


@pytest.mark.parametrize(
    "expected",
    [
        "mrtransformer The model scores NDCG@10 0.3750, 1.25 times the best simple rule (0.3000 "
        "for followers). Measured on test_refit (from 2024-11-01)",
        "would have got in production",
        "New items 1 case 0.5000 0.0000 every rule",
        "mrtransformer 0.3750 followers 0.3000 network alone 0.2500 all-time bestsellers 0.1000",
        "trends +0.0400 titles -0.0020",
        "Users 4 Read as CSV.",
        "pretrain: training loss",
        "finetune: validation",
        "Test, after refitting 4 cases",
        "Validation 4 cases",
        # Hits of 1, 1, 0, 0 and of 1, 0, 0, 0: 1.96 s / 2 with s = 0.577 and s = 0.5.
        "Recall@10 0.5000 ± 0.5658 0.2500 ± 0.4900 1.0000 ± 0.0000 1.0000 ± 0.0000",
        "NDCG@20 0.4375 ±",  # (1 + 1/2 + 1/4 + 0) / 4
        "By length 3–40 1,200 cases 0.2000 ± 0.0500 0.1000 followers",
        "mrtransformer 62.5% popularity 5.0%",
        "P1 P2 P3 Tent 80 25 Capo 10 60 30 Recommended, best first Tarp",
        "hidden_size 64",
    ],
)
def test_the_page_shows(page, expected):
    assert expected in page.text


def test_the_page_is_self_contained(page):
    assert page.tags.count("svg") == 3
    assert "script" not in page.tags
    links = [value for name, value in page.attributes if name.endswith(("href", "src"))]
    links += re.findall(r"url\((.*?)\)", page.html)
    assert all(link.startswith(("#", "data:")) for link in links)


def test_the_page_neither_depends_on_nor_changes_matplotlibs_settings(page):
    with matplotlib.rc_context({"lines.linewidth": 9, "font.size": 30}):
        assert render_report(REPORT) == page.html
        assert matplotlib.rcParams["font.size"] == 30


def test_a_log_with_one_test_event():
    text = Page(render_report(TINY)).text
    assert "Test 1 case " in text
    assert "Recall@5 0.0000 Recall@10" in text
    assert "Tent" in text
    for absent in ("nan", "Validation", "Learning curves", "P1", "None", "would have got"):
        assert absent not in text


def test_a_rule_that_wins_is_named_first():
    text = Page(
        render_report(dataclasses.replace(TINY, metrics=metrics_of(contest(0.28, 0.3))))
    ).text
    assert "pop A simple rule wins: NDCG@10 0.3000 for followers, and 0.2800 for the model." in text
    assert "The difference could be chance." in text


@pytest.mark.parametrize("released", [False, True], ids=["today's", "0.3.1's"])
def test_the_section_on_updates_is_added_replaced_and_removed(page, released):
    html = re.sub("<!--.*?-->", "", page.html) if released else page.html
    scores = {"model": 0.21, "followers": 0.12, "own items": 0.17}
    first = {"update": 1, "until": "2024-03-01", "cases": 700, "ndcg@10": scores}
    history = [first, first | {"update": 2, "ndcg@10": {}}, first | {"update": 3, "until": None}]
    updated = with_updates(with_updates(html, history[:1]), history)
    assert "Best rule 1 2024-03-01 700 0.2100 0.1700 3 700 0.2100 0.1700 " in Page(updated).text
    assert Page(updated).tags.count("svg") == 4
    assert Page(with_updates(updated, [])).text == page.text


def test_users_text_stays_text():
    shelved = Example([], ["Tarp"], None, [AWKWARD], [(AWKWARD, [AWKWARD, "Capo"])])
    report = dataclasses.replace(
        TINY,
        architecture=AWKWARD,
        data={AWKWARD: AWKWARD},
        notes=[AWKWARD],
        settings={"path": Path(AWKWARD)},
        curves={AWKWARD: [{AWKWARD: 1.0}]},
        coverage={AWKWARD: 1.0},
        examples=[Example([AWKWARD, "帐篷"], [AWKWARD], np.zeros((1, 2))), shelved],
    )
    page = Page(render_report(report))
    assert "b" not in page.tags
    assert f"{AWKWARD} 帐篷 Recommended, best first {AWKWARD}" in page.text
    assert f"{AWKWARD}: {AWKWARD} · Capo Recommended, best first Tarp {AWKWARD}" in page.text
    assert AWKWARD in Page(page.html[page.html.index("<svg") : page.html.index("</svg>")]).text


def test_comparison_chart():
    rows = [("sasrec", 0.31254, 0.01, 1234.5), (AWKWARD, 0.0, float("nan"), 0.0)]
    svg = ElementTree.fromstring(comparison_chart(rows, "NDCG@10"))
    texts = {text.strip() for text in svg.itertext()}
    assert {"sasrec", "0.3125", "1,234.5", AWKWARD, "NDCG@10, with 95% interval"} <= texts


def test_imports_stay_light():
    heavy = "{'tensorflow', 'scipy.stats', 'matplotlib.pyplot'}"
    code = f"import sys, mrt_tf.evaluation.report; print({heavy} & set(sys.modules))"
    output = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parents[2])
    assert output.strip() == b"set()"
