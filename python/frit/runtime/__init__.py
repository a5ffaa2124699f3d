"""Runs a finished graph on other libraries' arrays: programs, devices, command buffers, ranks."""
