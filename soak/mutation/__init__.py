"""Checks that explicit function versions that differ by one mutation are never PRUNE."""
