"""TensorFlow Datasets builders, with one config for each dataset.

Importing this module registers them, so that `tfds.load("mrt_histories/toys")` works.
"""

import contextlib
import io
import itertools
import json
from collections.abc import Iterator
from operator import itemgetter
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import tensorflow_datasets as tfds
from absl import logging

from data_prep.datasets import DATASETS
from data_prep.download import fetch

Examples = Iterator[tuple[int, dict[str, Any]]]


class MrtHistories(tfds.core.GeneratorBasedBuilder):
    """One example for each user: their items, oldest first."""

    VERSION = tfds.core.Version("1.0.0")
    BUILDER_CONFIGS: ClassVar = [tfds.core.BuilderConfig(name=name) for name in DATASETS]

    def _info(self) -> tfds.core.DatasetInfo:
        return tfds.core.DatasetInfo(
            builder=self,
            description="The event logs of the MrTransformer paper, as one history a user.",
            homepage="https://github.com/mamuyang/MrTransformer",
            features=tfds.features.FeaturesDict(
                {"user": np.int64, "items": tfds.features.Tensor(shape=(None,), dtype=np.int64)}
            ),
            disable_shuffling=True,
        )

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Examples]:
        source = DATASETS[self.builder_config.name].events
        return {"train": self._generate_examples(fetch(source, Path(dl_manager.download_dir)))}

    def _generate_examples(self, content: bytes) -> Examples:
        events = np.loadtxt(io.BytesIO(content), dtype=np.int64, ndmin=2).tolist()
        # The files have no times, only an order. Unshuffled examples are stored in key order.
        for position, (user, rows) in enumerate(itertools.groupby(events, key=itemgetter(0))):
            yield position, {"user": user, "items": [item for _, item in rows]}

    @staticmethod
    def to_table(batch: dict[str, Any]) -> pd.DataFrame:
        users = np.repeat(batch["user"].numpy(), batch["items"].row_lengths().numpy())
        return pd.DataFrame({"user": users, "item": batch["items"].values.numpy()})


class MrtCategories(tfds.core.GeneratorBasedBuilder):
    """One example for each item: its category."""

    VERSION = tfds.core.Version("1.0.0")
    BUILDER_CONFIGS: ClassVar = [
        tfds.core.BuilderConfig(name=name) for name in DATASETS if DATASETS[name].attributes
    ]

    def _info(self) -> tfds.core.DatasetInfo:
        return tfds.core.DatasetInfo(
            builder=self,
            description="One category for each item, chosen from S3-Rec's item attributes.",
            homepage="https://github.com/RUCAIBox/CIKM2020-S3Rec",
            features=tfds.features.FeaturesDict({"item": np.int64, "category": np.int64}),
            disable_shuffling=True,
        )

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Examples]:
        dataset = DATASETS[self.builder_config.name]
        assert dataset.attributes, "Only datasets with attributes have a config."
        attributes = json.loads(fetch(dataset.attributes, Path(dl_manager.download_dir)))
        return {"train": self._generate_examples(dataset.categorize(attributes))}

    def _generate_examples(self, categories: dict[str, int]) -> Examples:
        for item, category in categories.items():
            yield int(item), {"item": int(item), "category": category}

    @staticmethod
    def to_table(batch: dict[str, Any]) -> pd.DataFrame:
        return pd.DataFrame({"item": batch["item"].numpy(), "category": batch["category"].numpy()})


def build_table(builder_name: str, data_dir: Path, download_dir: Path) -> pd.DataFrame:
    """Prepares a dataset such as `"mrt_histories/toys"` quietly and returns it as a flat table."""
    # The formats that would spare starting TensorFlow do not serve: TFDS installs ArrayRecord
    # only on Linux, and its Parquet writer (4.9.10) silently drops examples.
    builder = tfds.builder(builder_name, data_dir=data_dir, file_format="tfrecord")
    with _quiet():
        builder.download_and_prepare(
            download_dir=download_dir,
            download_config=tfds.download.DownloadConfig(try_download_gcs=False),
        )
        examples = builder.as_dataset(split="train")
    return builder.to_table(examples.ragged_batch(len(examples)).get_single_element())


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Silences the progress bars, prints and logs of a job that takes a few seconds."""
    tfds.disable_progress_bar()
    verbosity = logging.get_verbosity()
    logging.set_verbosity(logging.WARNING)
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            yield
    finally:
        logging.set_verbosity(verbosity)
