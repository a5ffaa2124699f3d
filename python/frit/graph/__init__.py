"""Values, and the strict builder of graphs on which both front ends stand.

Each operator does what its C++ namesake in include/frit does. Nothing here records calls, or
imitates another library.
"""
