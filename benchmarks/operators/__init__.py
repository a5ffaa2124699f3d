"""Operators that are neither streams nor GEMMs: sorts, and those on complex numbers."""
