"""The `cloneprune` command."""
