"""Sorts, and the distances that nearest neighbours are sorted by."""
