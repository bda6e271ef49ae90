"""Long-running checks that the plugin never breaks a build: `python -m soak`."""
