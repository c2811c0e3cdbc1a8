"""Turns the paper's public datasets into plain logs, through TensorFlow Datasets."""

from data_prep.datasets import DATASETS
from data_prep.preparation import prepare

__all__ = ["DATASETS", "prepare"]
