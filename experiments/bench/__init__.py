"""The speed benchmarks behind docs/performance.md."""
