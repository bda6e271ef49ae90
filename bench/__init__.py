"""Benchmarks of the run time of cloneprune's output, and of its compile-time overhead."""
