"""The rules for complex numbers and 8-bit floats, and which other rules take them."""
