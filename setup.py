from pathlib import Path

from setuptools import find_packages, setup

TENSORFLOW = ">=2.16.1,<2.23"

setup(
    name="mrt-tf",
    version="0.4.0",
    description="MrTransformer with preference editing: a next-item recommender on TensorFlow",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    python_requires=">=3.10",
    packages=find_packages(include=["mrt_tf", "mrt_tf.*"]),
    package_data={
        "mrt_tf": ["py.typed"],
        "mrt_tf.evaluation": ["*.jinja"],
        "mrt_tf.serving": ["page/*"],
    },
    install_requires=[
        f"tensorflow{TENSORFLOW}",
        "absl-py",
        "aiohttp>=3.10",
        "filelock>=3.13",
        "importlib_resources",  # TensorFlow Datasets needs it and does not say so.
        "jinja2",
        "keras>=3.12",
        "matplotlib>=3.7",
        "numpy>=1.26",
        "optuna>=4",
        "pandas>=2.2",
        "pyarrow>=17",
        "pydantic>=2.6",
        "python-calamine>=0.2.3",
        "rich",
        "scikit-learn>=1.4",
        "scipy",
        "tensorboard",
        "tensorflow-datasets",
    ],
    extras_require={
        "gpu": [f"tensorflow[and-cuda]{TENSORFLOW}"],
        "dev": [
            "hypothesis",
            "mypy",
            "openpyxl",
            "playwright",
            "polars",
            "pytest",
            "pytest-xdist",
            "ruff",
        ],
    },
    entry_points={"console_scripts": ["mrt = mrt_tf.cli.main:main"]},
)
