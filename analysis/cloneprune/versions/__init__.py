"""Verdicts on the versions that the source declares."""
