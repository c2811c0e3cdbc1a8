"""One small shop, trained once, for the tests of requests and of a run's life."""

import shutil

import numpy as np
import pandas as pd
import pytest

import mrt_tf

START, DAY = 1_700_006_400, 86400


@pytest.fixture(scope="session")
def shop_log():
    """Items 10 to 17 and 0770828. The smaller its number, the better an item sells."""
    rows = [
        (f"user-{user:02}", str(10 + item), START + (user + item) * DAY, "like")
        for user in range(24)
        for item in range(3 + user // 4)
    ]
    rows += [("collector", "0770828", START, "like"), ("collector", "10", START + 1, "dislike")]
    rows += [("grump", item, START, "dislike") for item in ("10", "11")]
    return pd.DataFrame(rows, columns=["user", "item", "time", "event"])


@pytest.fixture(scope="session")
def shop_folder(shop_log, tmp_path_factory):
    catalog = pd.DataFrame({"item": np.arange(10, 19)}).assign(
        title=lambda rows: "Title " + rows.item.astype(str),
        category=["a", "a", "a|b", "a", "a", "b", "c", "", "c"],
    )
    model = mrt_tf.Recommender(
        verbose=False, architecture="pop", use_titles=True, event_types=["like"], catalog=catalog
    )
    return model.fit(shop_log, tmp_path_factory.mktemp("shop")).run.path


@pytest.fixture
def shop_copy(shop_folder, tmp_path):
    return mrt_tf.load(shutil.copytree(shop_folder, tmp_path / "run"))


@pytest.fixture
def quick_exports(monkeypatch):
    """A SavedModel takes seconds to write. This stands in for it with the ids of its items."""

    def write(signatures, path):
        path.mkdir()
        (path / "items").write_bytes(b" ".join(signatures.ids.numpy()[1:]))

    monkeypatch.setattr("mrt_tf.serving.signatures.Signatures.export", write)
