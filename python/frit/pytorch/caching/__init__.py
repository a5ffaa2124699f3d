"""Keeps compiled graphs in AOTAutograd's cache, so that a later process skips its tracing.

pickling   stores the Python that calls a graph's regions, with each region's own graph
entries    hands that to AOTAutograd, under a key that names this Frit and its settings
"""
