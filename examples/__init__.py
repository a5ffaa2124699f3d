"""Programs to copy. The benchmarks borrow from them."""
