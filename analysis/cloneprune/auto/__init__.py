"""Automatic multiversioning: which functions get a clone for which target."""
