"""`cloneprune inspect` and `cpu`: finds the clones in a binary from its symbols and code."""
