"""The paper's experiments, behind docs/results.md."""
