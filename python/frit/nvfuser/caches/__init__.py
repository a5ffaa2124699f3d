"""The caches of definitions, and their file."""
