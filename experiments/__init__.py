"""Flag files, the paper's tables and the speed benchmarks. Not installed."""
