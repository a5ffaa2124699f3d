"""Frit's benchmarks. Every figure to quote is a ratio of times that were taken in one run."""
