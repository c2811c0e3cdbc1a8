"""The baselines of the MrTransformer and CaFe papers. See docs/models.md."""
