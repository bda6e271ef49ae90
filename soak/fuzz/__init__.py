"""Checks that corrupted records and plans produce either a valid response or a diagnostic."""
