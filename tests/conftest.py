import os
from pathlib import Path

import pytest
from hypothesis import settings

from mrt_tf.runtime import start_tensorflow

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")
start_tensorflow()


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("MRT_DATA_DIR")
    if not folder or not Path(folder, "toys_pro.txt").exists():
        pytest.skip("MRT_DATA_DIR does not hold the public datasets")
    return Path(folder)
