"""Measures the CPU time and peak memory of each cloneprune mode and command."""
