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
from mrt_tf.evaluation.report import Example, Report, render_report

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


def by_split(full, sampled):
    ranks = {"sampled": np.array(sampled, float), "full": np.array(full, float)}
    return dict.fromkeys(["valid", "test", "test_refit"], ranks)


REPORT = Report(
    architecture="mrtransformer",
    data={"Users": "4"},
    notes=["Read as CSV."],
    settings={"hidden_size": 64},
    curves={
        "pretrain": [{"loss": 3.0, "coverage": 1.0}, {"loss": 2.0, "coverage": 0.5}],
        "finetune": [{"loss": 2.0}, {"loss": 1.0, "valid_ndcg@10": 0.3}],
    },
    ranks=by_split(full=[1, 3, 15, np.inf], sampled=[1, 1, 1, 1]),
    popularity_ranks=by_split(full=[7, 30, 30, np.inf], sampled=[2, 2, 2, 2]),
    users=dict.fromkeys(["valid", "test", "test_refit"], np.arange(4)),
    history_lengths=np.array([3, 3, 3, 40]),
    target_counts=np.array([1200, 7, 7, 0]),
    coverage={"mrtransformer": 0.625, "popularity": 0.05},
    examples=[Example(["Tent", "Capo"], ["Tarp"], np.array([[0.8, 0.1], [0.25, 0.6], [0, 0.3]]))],
)
TINY = Report(
    architecture="pop",
    data={},
    notes=[],
    settings={},
    curves={},
    ranks={"test": {"full": np.array([np.inf])}},
    popularity_ranks={"test": {"full": np.array([np.inf])}},
    users={"test": np.array([0])},
    history_lengths=np.array([1]),
    target_counts=np.array([0]),
    coverage={},
    examples=[Example(["Tent"], [], None), Example([], ["Tarp"], np.zeros((3, 0)))],
)


@pytest.fixture(scope="module")
def page():
    return Page(render_report(REPORT))


@pytest.mark.parametrize(
    "expected",
    [
        "Users 4 Read as CSV.",
        "pretrain: training loss",
        "finetune: validation",
        "Test, after refitting 4 events",
        "Validation 4 events",
        # Hits of 1, 1, 0, 0 and of 1, 0, 0, 0: 1.96 s / 2 with s = 0.577 and s = 0.5.
        "Recall@10 0.5000 ± 0.5658 0.2500 ± 0.4900 1.0000 ± 0.0000 1.0000 ± 0.0000",
        "NDCG@20 0.4375 ±",  # (1 + 1/2 + 1/4 + 0) / 4
        "3 n = 3 40 n = 1",
        "0 n = 1 7 n = 2 1,200 n = 1",
        "mrtransformer 62.5% popularity 5.0%",
        "P1 P2 P3 Tent 80 25 Capo 10 60 30 Recommended, best first Tarp",
        "hidden_size 64",
    ],
)
def test_the_page_shows(page, expected):
    assert expected in page.text


def test_the_page_is_self_contained(page):
    assert page.tags.count("svg") == 5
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
    assert "Test 1 event " in text
    assert "Recall@5 0.0000 0.0000 Recall@10" in text
    assert "Tent" in text
    for absent in ("nan", "Validation", "Learning curves", "P1"):
        assert absent not in text


def test_empty_splits_and_stages_are_left_out():
    nothing = np.array([])
    empty = dataclasses.replace(
        TINY,
        curves={"pretrain": []},
        ranks={"test": {"full": nothing}},
        popularity_ranks={"test": {"full": nothing}},
        users={"test": nothing},
        history_lengths=nothing,
        target_counts=nothing,
    )
    text = Page(render_report(empty)).text
    assert "Metrics" not in text
    assert "Learning curves" not in text


def test_users_text_stays_text():
    report = dataclasses.replace(
        TINY,
        architecture=AWKWARD,
        data={AWKWARD: AWKWARD},
        notes=[AWKWARD],
        settings={"path": Path(AWKWARD)},
        curves={AWKWARD: [{AWKWARD: 1.0}]},
        coverage={AWKWARD: 1.0},
        examples=[Example([AWKWARD, "帐篷"], [AWKWARD], np.zeros((1, 2)))],
    )
    page = Page(render_report(report))
    assert "b" not in page.tags
    assert f"{AWKWARD} 帐篷 Recommended, best first {AWKWARD}" in page.text
    assert AWKWARD in Page(page.html[page.html.index("<svg") : page.html.index("</svg>")]).text


def test_comparison_chart():
    rows = [("sasrec", 0.31254, 0.01, 1234.5), (AWKWARD, 0.0, float("nan"), 0.0)]
    svg = ElementTree.fromstring(comparison_chart(rows, "NDCG@10"))
    texts = {text.strip() for text in svg.itertext()}
    assert {"sasrec", "0.3125", "1,234.5", AWKWARD, "NDCG@10, with 95% interval"} <= texts


def test_imports_stay_light():
    heavy = "{'tensorflow', 'scipy', 'matplotlib.pyplot'}"
    code = f"import sys, mrt_tf.evaluation.report; print({heavy} & set(sys.modules))"
    output = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parents[2])
    assert output.strip() == b"set()"
