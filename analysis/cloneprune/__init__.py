"""Finds and removes redundant GCC function clones, and multiversions unmodified code."""

__version__ = "0.3.0"
