"""The suites that only a GPU runs."""
