"""Selects clones by timing the real program (docs/tuning.md)."""
