"""PyTorch modules that Frit compiles."""
