"""`cloneprune optimize`: from a build command and a workload to a timed plan (docs/tuning.md)."""
