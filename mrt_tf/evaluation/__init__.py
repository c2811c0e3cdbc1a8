"""Measuring a model: ranks, metrics, paired tests and the report."""
