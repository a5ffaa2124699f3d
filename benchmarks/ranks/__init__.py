"""Benchmarks that start several processes."""
