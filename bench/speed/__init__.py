"""Measures the run time and code size of real programs under each multiversioning strategy."""
